// Package shelf keeps memory: one encrypted file for each namespace, under a name that
// does not give the namespace away. It checks nobody's rights.
package shelf

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/vault"
	"github.com/sequester/sequester/internal/wholefile"
)

// maxNamespaces bounds the disk that writers under a wide grant can fill.
const maxNamespaces = 1024

// Shelf is safe for concurrent use by the one process that holds the ledger.
type Shelf struct {
	dir   string
	vault *vault.Vault

	mu    sync.Mutex
	names map[string]bool // nil until the folder has been read
}

// New reads nothing yet.
func New(dir string, v *vault.Vault) *Shelf { return &Shelf{dir: dir, vault: v} }

// Read returns an empty Memory for a namespace that was never written.
func (s *Shelf) Read(namespace string) (actor.Memory, error) {
	memory, err := s.readFile(s.fileOf(namespace))
	if errors.Is(err, fs.ErrNotExist) {
		return actor.Memory{Namespace: namespace}, nil
	}
	return memory, err
}

// Names returns the namespaces in order.
func (s *Shelf) Names() ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.index()
	return slices.Sorted(maps.Keys(s.names)), err
}

// Write replaces a namespace's text, or with extend adds lines to it. Empty text removes
// the namespace. Once the text is known to fit, announce is called, and must succeed.
func (s *Shelf) Write(memory actor.Memory, extend bool, announce func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.index(); err != nil {
		return err
	}
	if extend {
		before, err := s.Read(memory.Namespace)
		if err != nil {
			return err
		}
		if before.Content != "" && !strings.HasSuffix(before.Content, "\n") {
			before.Content += "\n"
		}
		memory.Content = before.Content + memory.Content
	}
	switch {
	case len(memory.Content) > actor.MaxMemory:
		return TooLong()
	case memory.Content != "" && !s.names[memory.Namespace] && len(s.names) >= maxNamespaces:
		return problem.Input("there is no room for another namespace").Hint("write to one that exists, or have the owner delete some")
	}
	if err := announce(); err != nil {
		return err
	}

	name := s.fileOf(memory.Namespace)
	if memory.Content == "" {
		return s.remove(memory.Namespace, name)
	}
	encoded, err := json.Marshal(memory)
	if err == nil {
		err = wholefile.ReplaceDurably(filepath.Join(s.dir, name), s.vault.Seal("memory/"+name, encoded), 0o600)
	}
	if err != nil {
		return s.unusable(err)
	}
	s.names[memory.Namespace] = true
	return nil
}

// TooLong is the refusal of more text than a namespace holds.
func TooLong() error {
	return problem.Input("a namespace holds at most %d bytes", actor.MaxMemory).Hint("shorten the text, or use another namespace")
}

func (s *Shelf) remove(namespace, name string) error {
	err := os.Remove(filepath.Join(s.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		delete(s.names, namespace)
		err = wholefile.SyncDir(s.dir)
	}
	return s.unusable(err)
}

func (s *Shelf) fileOf(namespace string) string { return s.vault.Name("memory", namespace) }

func (s *Shelf) index() error {
	if s.names != nil {
		return nil
	}
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s.unusable(err)
	}
	names := map[string]bool{}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") { // A crash left it.
			continue
		}
		memory, err := s.readFile(file.Name())
		if err != nil {
			return err
		}
		names[memory.Namespace] = true
	}
	s.names = names
	return nil
}

func (s *Shelf) readFile(name string) (memory actor.Memory, err error) {
	path := filepath.Join(s.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return memory, s.unusable(err)
	}
	if data, err = s.vault.Unseal("memory/"+name, data); err == nil {
		err = json.Unmarshal(data, &memory)
	}
	if err != nil {
		return memory, problem.Refused("read the memory in %s: %w", path, err).Hint("put the file back from a copy, or remove it")
	}
	return memory, nil
}

func (s *Shelf) unusable(err error) error {
	if err == nil {
		return nil
	}
	return problem.Refused("use the memory: %w", err).Hint("make %s writable and give it room", s.dir)
}
