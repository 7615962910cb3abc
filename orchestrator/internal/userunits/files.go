package userunits

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

const recordVersion = 1

// Record is the unit files that were put in place for one bot. A file is ours only while
// it holds bytes that we wrote.
type Record struct {
	Version int `json:"version"`
	// Files has the SHA-256 of what was written, by path. There are two where a write that
	// replaces a file may not have happened.
	Files map[string][]string `json:"files"`

	path string
}

// ReadRecord returns an empty record if there is no file.
func ReadRecord(path string) (*Record, error) {
	r := &Record{Version: recordVersion, Files: map[string][]string{}, path: path}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r, nil
	case err != nil:
		return nil, problem.Refused("read what was installed: %w", err)
	case json.Unmarshal(data, r) != nil || r.Version != recordVersion || r.Files == nil:
		if err := later.Version(path, data, recordVersion); err != nil {
			return nil, err
		}
		return nil, problem.Refused("%s is damaged", path).Hint("disable and remove the bot's units yourself, and then this file")
	}
	return r, nil
}

// Paths returns the files, sorted.
func (r *Record) Paths() []string { return slices.Sorted(maps.Keys(r.Files)) }

// owns reports whether a file is there and holds what was written.
func (r *Record) owns(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := os.ReadFile(path)
	return err == nil && slices.Contains(r.Files[path], digest(data))
}

// Foreign reports whether something that is not ours is at path.
func (r *Record) Foreign(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !r.owns(path)
}

// Put writes a file, which must not be foreign.
func (r *Record) Put(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	r.Files[path] = append(r.Files[path], digest(data))
	if err := r.save(); err != nil {
		return err
	}
	if err := wholefile.ReplaceDurably(path, data, 0o600); err != nil {
		return err
	}
	r.Files[path] = []string{digest(data)}
	return r.save()
}

// Drop removes a file if it is ours, and forgets it in any case.
func (r *Record) Drop(path string) error {
	if r.owns(path) {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	delete(r.Files, path)
	return r.save()
}

func (r *Record) save() error {
	if len(r.Files) == 0 {
		return os.Remove(r.path)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return wholefile.ReplaceDurably(r.path, data, 0o600)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
