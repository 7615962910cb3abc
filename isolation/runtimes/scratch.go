package runtimes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/isolation/runtimes/internal/tree"
)

// A scratch is a locked folder in which a runtime is made, out of anyone's sight.
type scratch struct {
	store  *Store
	folder *os.File
}

func (s *Store) scratchName() string { return filepath.Join(s.dir, scratchPrefix+rand.Text()) }

func (s *Store) newScratch() (*scratch, error) {
	s.sweep()
	for {
		dir := s.scratchName()
		if err := os.Mkdir(dir, 0o700); err != nil {
			return nil, err
		}
		// Another process may sweep it before it is locked.
		if folder, err := lock(dir, flock.Shared); !errors.Is(err, fs.ErrNotExist) {
			return &scratch{s, folder}, err
		}
	}
}

// sweep removes what killed processes left. A sweep that fails costs only disk.
func (s *Store) sweep() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		if folder, err := lock(filepath.Join(s.dir, entry.Name()), flock.Exclusive|flock.NoWait); err == nil {
			(&scratch{s, folder}).discard()
		}
	}
}

func (w *scratch) path(names ...string) string {
	return filepath.Join(w.folder.Name(), filepath.Join(names...))
}

func (w *scratch) discard() {
	_ = os.RemoveAll(w.path())
	_ = w.folder.Close()
}

const draftName = "draft"

// write makes a whole runtime in the scratch folder, and returns its digest.
func (w *scratch) write(ctx context.Context, r record, files *tree.Tree) (string, error) {
	if err := r.validate(files); err != nil {
		return "", err
	}
	if err := os.Mkdir(w.path(draftName), 0o700); err != nil {
		return "", err
	}
	if err := files.Write(ctx, w.path(draftName, rootName)); err != nil {
		return "", err
	}
	digest, size := r.digest(files)
	r.Format, r.Size = format, size
	encoded, err := json.Marshal(r)
	if err != nil {
		return "", err
	}
	return digest, os.WriteFile(w.path(draftName, recordName), encoded, 0o600)
}

// publish gives the draft its name once it is durable, unless the store has
// that runtime already, and opens it.
func (w *scratch) publish(digest string) (*Runtime, error) {
	if r, err := w.store.Get(digest); !errors.Is(err, ErrNotFound) {
		return r, err
	}
	// The lock follows the folder to its new name, and keeps Prune off until Get.
	draft, err := lock(w.path(draftName), flock.Shared)
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	if err := flush(draft); err != nil {
		return nil, err
	}
	for {
		err := os.Rename(draft.Name(), w.store.folderOf(digest))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		// A rival's copy may be pruned between the two calls.
		if r, missing := w.store.Get(digest); err == nil || !errors.Is(missing, ErrNotFound) {
			return r, missing
		}
	}
}

// flush makes all under a folder durable: one by one if there is little, since
// flushing the file system waits for other programs' writes too.
func flush(folder *os.File) error {
	const few = 64
	var names []string
	err := filepath.WalkDir(folder.Name(), func(name string, entry fs.DirEntry, err error) error {
		if len(names) > few {
			return filepath.SkipAll
		}
		if err == nil && entry.Type() != fs.ModeSymlink {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(names) > few {
		return flushFileSystem(folder)
	}
	for _, name := range names {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
