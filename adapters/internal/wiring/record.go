package wiring

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

const (
	recordVersion = 1
	recordName    = "record.json"
)

// record is what wiring did to one host's files. It never holds a provider's key.
type record struct {
	Version int          `json:"version"`
	Files   []fileRecord `json:"files"`
}

type fileRecord struct {
	Path   string `json:"path"`
	Format string `json:"format"`
	// Created is true if there was no such file, and Folders are those made for it.
	Created bool     `json:"created,omitempty"`
	Folders []string `json:"folders,omitempty"`
	// Made are the tables and lists that were made to hold a change.
	Made    []document.Path `json:"made,omitempty"`
	Changes []change        `json:"changes"`
}

// change is a value that was set or deleted, or an item that was added to a list.
type change struct {
	At   document.Path `json:"at"`
	Item bool          `json:"item,omitempty"`
	// Wrote is nil for a deletion, and Was is nil if there was nothing before.
	Wrote *held `json:"wrote,omitempty"`
	Was   *held `json:"was,omitempty"`
	// Filler is as in Item.
	Filler any `json:"filler,omitempty"`

	// wanted is true once a step of this run has asked for it.
	wanted bool
}

// held tells a null from no value.
type held struct {
	Value any `json:"value"`
}

func holding(value any, found bool) *held {
	if !found {
		return nil
	}
	return &held{value}
}

func (h *held) equal(other *held) bool {
	if h == nil || other == nil {
		return h == other
	}
	return document.Equal(h.Value, other.Value)
}

func loadRecord(dir string) (record, error) {
	path := filepath.Join(dir, recordName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{Version: recordVersion}, nil
	} else if err != nil {
		return record{}, err
	}
	if err := later.Version(path, data, recordVersion); err != nil {
		return record{}, err
	}
	var r record
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil || r.Version != recordVersion || !r.sound() {
		return record{}, problem.Input("%s is damaged", path).
			Hint("restore the host's files from the backups beside it and delete it")
	}
	return r, nil
}

func (r record) sound() bool {
	for _, f := range r.Files {
		for _, c := range f.Changes {
			if len(c.At) == 0 || c.Item && c.Wrote == nil {
				return false
			}
		}
		for _, made := range f.Made {
			if len(made) == 0 {
				return false
			}
		}
	}
	return true
}

// save leaves a file that says the same alone.
func (r record) save(dir string) error {
	path := filepath.Join(dir, recordName)
	if len(r.Files) == 0 {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return wholefile.ReplaceDurably(path, data, 0o600)
}
