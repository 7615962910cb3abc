// Package userunits loads units into the user's own systemd, through systemctl, and keeps
// track of which files are its own.
package userunits

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// lingerFolder is where logind keeps a file for each user whose manager outlasts a logout.
const lingerFolder = "/var/lib/systemd/linger"

// Folder is where the user's units are.
func Folder() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", problem.Refused("find the folder of user units: %w", err).Hint("set HOME")
	}
	return filepath.Join(dir, "systemd", "user"), nil
}

// Reach fails unless the user's manager answers.
func Reach(ctx context.Context) error {
	if _, err := systemctl(ctx, "show", "--property=Version"); err != nil {
		return problem.Refused("this user has no service manager: %w", err).
			Hint("log in as this user, since su and sudo start none; or set XDG_RUNTIME_DIR=/run/user/%d if it lingers", os.Getuid()).
			Hint("without systemd, use `sequester bot up`")
	}
	return nil
}

// CheckLingering fails if the user's services would stop at logout.
func CheckLingering() error {
	me, err := user.Current()
	if err != nil {
		return problem.Refused("find this user's name: %w", err).Hint("set USER")
	}
	if _, err := os.Stat(filepath.Join(lingerFolder, me.Username)); err != nil {
		return problem.Refused("the services of %s would stop at logout, and not start at boot", me.Username).
			Hint("run `loginctl enable-linger %s`", safetext.ShellWord(me.Username))
	}
	return nil
}

// Do runs one of systemctl's verbs, and waits for its jobs.
func Do(ctx context.Context, verb string, units ...string) error {
	_, err := systemctl(ctx, append([]string{verb, "--"}, units...)...)
	return err
}

// Enabled reports whether the unit in a file starts with the manager.
func Enabled(path string) bool {
	_, err := os.Lstat(wantedAs(path))
	return err == nil
}

func wantedAs(path string) string {
	return filepath.Join(filepath.Dir(path), "default.target.wants", filepath.Base(path))
}

// Unload stops and disables the unit in a file, which may have been deleted.
func Unload(ctx context.Context, path string) error {
	units, err := Show(ctx, filepath.Base(path))
	if err != nil {
		return err
	}
	if unit := units[0]; unit.State != wire.ServiceStopped {
		if err := Do(ctx, "stop", unit.Name); err != nil {
			return err
		}
		_ = Do(ctx, "reset-failed", unit.Name) // The manager forgets at once a unit that has not failed.
	}
	// `disable` wants the file, and would also remove links that others have made to it.
	if err := os.Remove(wantedAs(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "systemctl", append([]string{"--user", "--no-pager", "--no-ask-password"}, args...)...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(complaint.String()), "\n")
		return "", problem.Refused("systemctl --user %s: %s", args[0], safetext.Clip(cmp.Or(first, err.Error()), 500))
	}
	return string(out), nil
}

// Unit is what the manager says of one.
type Unit struct {
	Name string
	// Path is its file, and is empty if the manager knows of none.
	Path  string
	State wire.ServiceState
	PID   int
	// Detail says why it is not running.
	Detail string
}

// Show returns each of the named units, in order.
func Show(ctx context.Context, names ...string) ([]Unit, error) {
	const properties = "--property=FragmentPath,ActiveState,SubState,MainPID,Result,StatusText"
	out, err := systemctl(ctx, append([]string{"show", properties, "--"}, names...)...)
	if err != nil {
		return nil, err
	}
	return parseUnits(out, names)
}

func parseUnits(shown string, names []string) ([]Unit, error) {
	blocks := strings.Split(strings.TrimSpace(shown), "\n\n")
	if len(blocks) != len(names) {
		return nil, errors.New("systemctl --user show: the answer is not one for each unit")
	}
	units := make([]Unit, len(names))
	for i, block := range blocks {
		property := map[string]string{}
		for line := range strings.SplitSeq(block, "\n") {
			key, value, _ := strings.Cut(line, "=")
			property[key] = value
		}
		u := Unit{Name: names[i], Path: property["FragmentPath"], State: stateOf(property["ActiveState"], property["SubState"])}
		u.PID, _ = strconv.Atoi(property["MainPID"]) // Only a service has one.
		if u.State == wire.ServiceFailed || u.State == wire.ServiceWaiting {
			u.Detail = cmp.Or(property["StatusText"], "its result was "+property["Result"])
		}
		units[i] = u
	}
	return units, nil
}

func stateOf(active, sub string) wire.ServiceState {
	switch {
	case strings.HasPrefix(sub, "auto-restart"):
		return wire.ServiceWaiting
	case active == "active", active == "reloading":
		return wire.ServiceRunning
	case active == "activating":
		return wire.ServiceStarting
	case active == "deactivating":
		return wire.ServiceStopping
	case active == "failed":
		return wire.ServiceFailed
	}
	return wire.ServiceStopped
}
