package orchestrator

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/userunits"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// BotInstallation tells what InstallBot or UninstallBot did.
type BotInstallation struct {
	Name string `json:"bot"`
	// Units are the files that were written, or removed.
	Units      []string `json:"units"`
	WorkFolder string   `json:"work_folder"`
	// Status is nil unless the services were started.
	Status *BotStatus `json:"status,omitempty"`
}

// installer puts one bot's rendered units in the user's folder of units.
type installer struct {
	*bot.Declaration
	folder   string
	rendered map[string][]byte // by unit
	units    botUnits
	// shared has the daemon's unit, which outlasts each bot.
	shared *userunits.Record
	// theirDaemon is set if the user has a unit of their own for the daemon.
	theirDaemon bool
}

// InstallBot loads a bot's services into the user's systemd, and starts them anew. With
// stageOnly it just writes the units, and so asks nothing of this machine.
func InstallBot(ctx context.Context, name string, stageOnly bool) (*BotInstallation, error) {
	if runtime.GOOS != "linux" {
		return nil, problem.Refused("%s has no sandbox that could enforce a bot's boundary", runtime.GOOS).Hint("install the bot on Linux, which may be a virtual machine")
	}
	in, err := newInstaller(name)
	if err != nil {
		return nil, err
	}
	if !stageOnly {
		if err := in.checkMachine(ctx); err != nil {
			return nil, err
		}
	}
	done := &BotInstallation{Name: in.Name, WorkFolder: in.WorkFolder}
	if done.Units, err = in.stage(ctx); err != nil || stageOnly {
		return done, err
	}
	if err := in.load(ctx); err != nil {
		return nil, problem.Refused("%w", err).Hint("the units stay: cure that and install again, or run `sequester bot uninstall %s`", in.Name)
	}
	done.Status, err = InspectBot(ctx, in.Name)
	return done, err
}

func newInstaller(name string) (in *installer, err error) {
	in = &installer{}
	if in.Declaration, err = provisionedBot(name); err != nil {
		return nil, err
	}
	if err := in.readRendered(); err != nil {
		return nil, err
	}
	if in.folder, err = userunits.Folder(); err != nil {
		return nil, err
	}
	if in.units, err = findUnits(in.Name); err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	if in.shared, err = userunits.ReadRecord(filepath.Join(state.Bots(), installedName)); err != nil {
		return nil, err
	}
	in.theirDaemon = in.shared.Foreign(in.path(bot.DaemonUnit))
	for _, s := range in.Services() {
		if in.units.Foreign(in.path(s.Unit)) {
			return nil, errForeignUnit(in.path(s.Unit))
		}
	}
	return in, nil
}

func errForeignUnit(path string) error {
	return problem.Refused("%s is not as `bot install` wrote it, and is left alone", path).
		Hint("if it is not needed, run `systemctl --user disable --now %s`, and remove the file", safetext.ShellWord(filepath.Base(path))).
		Hint("to change a unit, use `systemctl --user edit`")
}

func (in *installer) path(unit string) string { return filepath.Join(in.folder, unit) }

// readRendered takes the units from memory, once it has seen that the operator could read the same on disk.
func (in *installer) readRendered() error {
	program, err := bot.Program()
	if err != nil {
		return err
	}
	files, err := in.Render(program)
	if err != nil {
		return err
	}
	differences, err := in.Compare(files)
	if err != nil {
		return err
	}
	if len(differences) > 0 {
		return problem.Refused("the rendered files of %s do not follow from its declaration: %s is %s", in.Name, differences[0].Path, differences[0].How).
			Hint("run `sequester bot render %s`, which replaces any edits; `--check` lists them", in.Name)
	}
	in.rendered = map[string][]byte{}
	for _, file := range files {
		if folder, unit := filepath.Split(file.Path); folder == "systemd/" {
			in.rendered[unit] = file.Data
		}
	}
	return nil
}

// checkMachine refuses one on which the bot would not stay up, or not stay in.
func (in *installer) checkMachine(ctx context.Context) error {
	if _, err := readyBot(in.Name, ""); err != nil {
		return err
	}
	if err := userunits.Reach(ctx); err != nil {
		return err
	}
	if err := userunits.CheckLingering(); err != nil {
		return err
	}
	if kind, _, _, err := findManager(ctx, in.Name); err != nil {
		return err
	} else if kind == managedByUp {
		return errRunByUp(in.Name)
	}
	names := []string{bot.DaemonUnit}
	for _, s := range in.Services() {
		names = append(names, s.Unit)
	}
	if err := userunits.Do(ctx, "daemon-reload"); err != nil {
		return err
	}
	units, err := userunits.Show(ctx, names...)
	if err != nil {
		return err
	}
	for _, unit := range units[1:] {
		if in.isElsewhere(unit) {
			return errForeignUnit(unit.Path)
		}
	}
	if err := in.checkDaemon(ctx, units[0]); err != nil {
		return err
	}
	proof, err := VerifyBot(ctx, in.Name, nil)
	if err != nil {
		return err
	}
	return proof.Err()
}

// isElsewhere reports whether the manager has a unit from another of its folders.
func (in *installer) isElsewhere(unit userunits.Unit) bool {
	theirs, err := os.Stat(unit.Path)
	ours, _ := os.Stat(in.path(unit.Name))
	return err == nil && !os.SameFile(theirs, ours)
}

func (in *installer) checkDaemon(ctx context.Context, unit userunits.Unit) error {
	active := unit.State == wire.ServiceRunning
	// The package gives every user such a unit, which is theirs only once they run it.
	unused := !active && slices.Contains([]string{"/usr/lib/systemd/user", "/lib/systemd/user"}, filepath.Dir(unit.Path))
	in.theirDaemon = in.theirDaemon || in.isElsewhere(unit) && !unused
	c, err := localDaemon(ctx)
	switch {
	case c != nil && !active:
		return problem.Refused("the daemon at %s is no service of this user's, and would not outlast a logout or a reboot", c).
			Hint("stop it and install again, which starts it as %s", bot.DaemonUnit)
	case c == nil && err == nil && active:
		return errOtherDaemon()
	}
	return err
}

func errOtherDaemon() error {
	return problem.Refused("%s serves another state folder than this bot's", bot.DaemonUnit).
		Hint("set SEQUESTER_HOME as that unit has it, or use `sequester bot up`")
}

// stage writes the units, and removes those of services that are no longer declared.
func (in *installer) stage(ctx context.Context) (written []string, err error) {
	var paths []string
	for _, s := range in.Services() {
		paths = append(paths, in.path(s.Unit))
	}
	if _, err := in.units.remove(ctx, func(path string) bool { return !slices.Contains(paths, path) }); err != nil {
		return nil, err
	}
	put := func(record *userunits.Record, path string) error {
		written = append(written, path)
		return record.Put(path, in.rendered[filepath.Base(path)])
	}
	if !in.theirDaemon {
		err = put(in.shared, in.path(bot.DaemonUnit))
	}
	for _, path := range paths {
		if err == nil {
			err = put(in.units.Record, path)
		}
	}
	return written, err
}

func (in *installer) load(ctx context.Context) error {
	var names []string
	if !in.theirDaemon {
		names = append(names, bot.DaemonUnit)
	}
	for _, s := range in.Services() {
		names = append(names, s.Unit)
	}
	if err := userunits.Do(ctx, "enable", names...); err != nil { // It reloads too.
		return err
	}
	if err := startUnit(ctx, bot.DaemonUnit); err != nil {
		return err
	}
	if c, err := localDaemon(ctx); c == nil {
		return cmp.Or(err, errOtherDaemon())
	}
	return in.units.Restart(ctx, serviceNames(in.Services()))
}
