package orchestrator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// wiredPlace is the folder of one wired host's identity, choices, record and backups.
type wiredPlace string

func (p wiredPlace) identity() string { return filepath.Join(string(p), "identity.json") }
func (p wiredPlace) choices() string  { return filepath.Join(string(p), "choices.json") }

const wiredChoicesVersion = 1

// wiredChoices are kept so that a later run, or a check, needs no flags.
type wiredChoices struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	Folder  string `json:"folder"`
	Program string `json:"program"`
	// Provider is empty with NoBroker.
	Provider string `json:"provider,omitempty"`
	NoBroker bool   `json:"no_broker,omitempty"`
	// Outside is true of an authority that this user does not own.
	Outside bool `json:"outside,omitempty"`
}

// open reads what an earlier wiring left, if there was one.
func (w *wirer) open() (err error) {
	dir, err := home.ConfigDir()
	if err != nil {
		return err
	}
	dir = filepath.Join(dir, "wired")
	folder, err := adapters.WiredFolder(w.Host)
	if err != nil {
		return err
	}
	if !w.Check {
		if w.lock, err = lockHost(dir, w.Host); err != nil {
			return err
		}
	}
	w.holder = holderOf(dir, w.Host, folder)
	if w.Name, err = actor.ParseName(cmp.Or(w.Name, w.holder, w.Host)); err != nil {
		return err
	}
	w.place = wiredPlace(filepath.Join(dir, w.Name))
	if w.files, err = adapters.OpenWiring(w.Host, string(w.place)); err != nil {
		return err
	}
	w.choices = wiredChoices{Version: wiredChoicesVersion, Host: w.Host}
	switch data, err := os.ReadFile(w.place.choices()); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case json.Unmarshal(data, &w.choices) != nil || w.choices.Version != wiredChoicesVersion:
		if err := later.Version(w.place.choices(), data, wiredChoicesVersion); err != nil {
			return err
		}
		return problem.Input("%s is damaged", w.place.choices()).Hint("delete that file and wire again")
	case w.choices.Host != w.Host:
		return problem.Input("the name %s is that of a wired %.40s", w.Name, w.choices.Host).Hint("pass another --name")
	}
	switch w.identity, err = actorclient.Load(w.place.identity()); {
	case err == nil:
		w.stored = w.identity.Marshal()
	case errors.Is(err, fs.ErrNotExist):
		w.identity, err = actorclient.New(w.Name)
	case problem.IsInput(err):
		w.damaged, err = err, nil
	}
	return err
}

// lockHost keeps a second run from replacing the identity that the first is pairing.
func lockHost(dir, host string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := flock.File(filepath.Join(dir, "."+host+".lock"), os.O_RDWR|os.O_CREATE, flock.Exclusive|flock.NoWait)
	if errors.Is(err, flock.ErrHeld) {
		err = problem.Refused("another run is wiring or unwiring %s", host).Hint("let it end, and run this again")
	}
	return file, err
}

// holderOf returns the name under which a host's folder is wired, or "". A second actor
// there would take the first one's place, free of all that its owner has revoked or capped.
func holderOf(dir, host, folder string) string {
	places, _ := os.ReadDir(dir) // There may be none yet.
	for _, place := range places {
		var choices wiredChoices
		data, err := os.ReadFile(wiredPlace(filepath.Join(dir, place.Name())).choices())
		if err == nil && json.Unmarshal(data, &choices) == nil && choices.Host == host && sameFolder(choices.Folder, folder) {
			return place.Name()
		}
	}
	return ""
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(first, second)
}

// save leaves a file that says the same alone.
func (p wiredPlace) save(choices wiredChoices) error {
	data, err := json.MarshalIndent(choices, "", "  ")
	if old, _ := os.ReadFile(p.choices()); err != nil || bytes.Equal(old, data) {
		return err
	}
	if err := os.MkdirAll(string(p), 0o700); err != nil {
		return err
	}
	// A config folder is often in a repository of dotfiles, and this one has a private key.
	if err := wholefile.Replace(filepath.Join(string(p), ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	return wholefile.ReplaceDurably(p.choices(), data, 0o600)
}

// findProgram prefers the name by which this program was wired before, and then its name
// on PATH, which outlasts an upgrade.
func (c *wiredChoices) findProgram() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	running, err := os.Stat(self)
	if err != nil {
		return err
	}
	onPath, _ := exec.LookPath("sequester") // It need not be there.
	for _, name := range []string{c.Program, onPath, self} {
		if info, err := os.Stat(name); err == nil && filepath.IsAbs(name) && os.SameFile(info, running) {
			c.Program = name
			break
		}
	}
	return nil
}
