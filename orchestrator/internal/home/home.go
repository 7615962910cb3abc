// Package home knows where Sequester keeps its state and how to write there.
package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
)

// The folders in the state folder.
const (
	ledgerName    = "ledger"
	cacheName     = "cache"
	runtimesName  = "runtimes"
	jobsName      = "jobs"
	runningName   = "running"
	witnessName   = "witnesses"
	servedName    = "served"
	retiredName   = "retired"
	accessName    = "access"
	releasedName  = "released"
	authorityName = "authority"
	botsName      = "bots"
	terminalsName = "terminals"
)

// State is the absolute path of the state folder.
type State string

// FindState returns the state folder, which may not exist yet.
func FindState() (State, error) {
	dir, err := find("XDG_STATE_HOME", ".local/state")
	return State(dir), err
}

// ConfigDir returns the folder that holds config.yaml.
func ConfigDir() (string, error) { return find("XDG_CONFIG_HOME", ".config") }

func find(xdgVariable, fallback string) (string, error) {
	if dir := os.Getenv("SEQUESTER_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv(xdgVariable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "sequester"), nil
	}
	if dir := os.Getenv("HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, fallback, "sequester"), nil
	}
	return "", problem.Input("neither SEQUESTER_HOME nor HOME names a folder").Hint("set SEQUESTER_HOME to a folder of your own")
}

// Ledger is the folder of the store and its key.
func (s State) Ledger() string { return filepath.Join(string(s), ledgerName) }

// Cache is the folder of exported blobs. It can be deleted at any time.
func (s State) Cache() string { return filepath.Join(string(s), cacheName) }

// Runtimes is the folder of the outside Task Hosts' files.
func (s State) Runtimes() string { return filepath.Join(string(s), runtimesName) }

// Witnesses is the folder of the cosignatures.
func (s State) Witnesses() string { return filepath.Join(string(s), witnessName) }

// Served is the folder of the exports that auditors are served from.
func (s State) Served() string { return filepath.Join(string(s), servedName) }

// Access returns the folder of the daemon's tokens, which MakeAccess makes.
func (s State) Access() string { return filepath.Join(string(s), accessName) }

// MakeAccess is Make, with the folder of the tokens.
func (s State) MakeAccess() error {
	if err := s.Make(); err != nil {
		return err
	}
	return s.makeFolder(accessName)
}

// Authority returns the folder of the master key, and of what is encrypted under it.
func (s State) Authority() string { return filepath.Join(string(s), authorityName) }

// MakeAuthority is Make, with that folder.
func (s State) MakeAuthority() error {
	if err := s.Make(); err != nil {
		return err
	}
	return s.makeFolder(authorityName)
}

// Bots is the folder of what is rendered and recorded for each bot.
func (s State) Bots() string { return filepath.Join(string(s), botsName) }

// Terminals makes and returns the folder of the newest records that the terminals' owner
// has signed, and of the built-in relay's events.
func (s State) Terminals() (string, error) {
	return filepath.Join(string(s), terminalsName), s.makeFolder(terminalsName)
}

// DaemonLog is where a daemon that `wire` started writes its log.
func (s State) DaemonLog() string { return filepath.Join(string(s), "daemon.log") }

// Job is the folder of one job's evidence and receipt.
func (s State) Job(id string) string { return filepath.Join(string(s), jobsName, id) }

// Make creates the state's folders, closed to other users. Git is told to ignore
// each, lest a state folder inside a repository be committed or reviewed.
func (s State) Make() error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return s.unusable(err)
	}
	for _, name := range []string{ledgerName, cacheName, runtimesName, jobsName, runningName, witnessName, servedName} {
		if err := s.makeFolder(name); err != nil {
			return err
		}
	}
	return nil
}

func (s State) makeFolder(name string) error {
	dir := filepath.Join(string(s), name)
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return s.unusable(err)
	}
	return nil
}

func (s State) unusable(err error) error {
	return problem.Refused("use the state folder: %w", err).
		Hint("make %s writable and give it room, or set SEQUESTER_HOME to another folder", string(s))
}
