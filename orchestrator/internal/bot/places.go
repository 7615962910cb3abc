package bot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// The folders in a work folder.
const (
	HomeName = "home"
	WorkName = "work"
)

// Places are the paths of one bot. They need not exist.
type Places struct {
	Declaration string `json:"declaration"`
	// Folder is the work folder. It holds Home, the sandbox's HOME, and Work, its /work.
	Folder string `json:"work_folder"`
	Home   string `json:"home"`
	Work   string `json:"work"`
	// State is out of the bot's reach, and holds Rendered and Lock.
	State    string `json:"state"`
	Rendered string `json:"rendered"`
	Lock     string `json:"lock"`
}

// site is where this user's things are. home and data are empty without a HOME.
type site struct {
	home, config, data string
	state              home.State
}

func findSite() (s site, err error) {
	if s.config, err = home.ConfigDir(); err != nil {
		return s, err
	}
	if dir := os.Getenv("HOME"); filepath.IsAbs(dir) {
		s.home, s.data = filepath.Clean(dir), filepath.Join(dir, ".local", "share")
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		s.data = filepath.Clean(dir)
	}
	s.state, err = home.FindState()
	return s, err
}

func (s site) declarations() string { return filepath.Join(s.config, "bots") }

func (s site) states() string { return s.state.Bots() }

func (s site) defaultFolder(name string) string {
	if s.data == "" {
		return ""
	}
	return filepath.Join(s.data, "sequester", "bots", name)
}

func (s site) places(name, folder string) Places {
	state := filepath.Join(s.states(), name)
	p := Places{
		Declaration: filepath.Join(s.declarations(), name+".yaml"),
		State:       state, Rendered: filepath.Join(state, "rendered"), Lock: filepath.Join(state, "lock"),
	}
	if found, _ := s.files(); len(found[name]) > 0 { // What cannot be listed cannot be read, which says why.
		p.Declaration = found[name][0]
	}
	if folder != "" {
		p.Folder, p.Home, p.Work = folder, filepath.Join(folder, HomeName), filepath.Join(folder, WorkName)
	}
	return p
}

// files lists the declarations by their bots' names. It takes .yml and other letter case
// too, and passes over what editors and file managers leave.
func (s site) files() (map[string][]string, error) {
	entries, err := os.ReadDir(s.declarations())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Input("look for declarations: %w", err).Hint("make the folder readable")
	}
	found := map[string][]string{}
	for _, entry := range entries {
		lower := strings.ToLower(entry.Name())
		if ext := filepath.Ext(lower); (ext == ".yaml" || ext == ".yml") && lower[0] != '.' {
			name := strings.TrimSuffix(lower, ext)
			found[name] = append(found[name], filepath.Join(s.declarations(), entry.Name()))
		}
	}
	return found, nil
}

// Places returns the bot's paths.
func (d *Declaration) Places() Places { return d.site.places(d.Name, d.WorkFolder) }

// PlacesOf is Places for a bot whose declaration may be broken or gone. The work folder is
// the one that was provisioned, or else the usual one.
func PlacesOf(name string) (Places, error) {
	name, err := ParseName(name)
	if err != nil {
		return Places{}, err
	}
	s, err := findSite()
	if err != nil {
		return Places{}, err
	}
	if record, _ := s.record(name); record != nil {
		return s.places(name, record.Declaration.WorkFolder), nil
	}
	return s.places(name, s.defaultFolder(name)), nil
}

// MakeState makes the bot's folder in the state folder.
func (d *Declaration) MakeState() error {
	if err := d.site.state.Make(); err != nil {
		return err
	}
	return os.MkdirAll(d.Places().State, 0o700)
}

// ErrHeld means that the bot is running, or that a command is at work on its folder.
var ErrHeld = errors.New("is running, or another command is at work on it")

// Hold keeps every other holder from the bot's work folder, until release is called or the
// process ends. It does not wait.
func Hold(d *Declaration) (release func(), err error) {
	if err := d.MakeState(); err != nil {
		return nil, err
	}
	file, err := flock.File(d.Places().Lock, os.O_RDONLY|os.O_CREATE, flock.Exclusive|flock.NoWait)
	switch {
	case errors.Is(err, flock.ErrHeld):
		return nil, problem.Refused("%s %w", d.Name, ErrHeld).Hint("stop it first: end `sequester bot up`, or run `systemctl --user stop '%s*'`", UnitPrefix(d.Name))
	case err != nil:
		return nil, err
	}
	return func() { _ = flock.Release(file) }, nil
}
