// Package uploads keeps the files that submitters send ahead of their jobs. Each
// submitter has a folder and a quota, and cannot tell what another has sent.
package uploads

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Options say where uploads are kept, and how many.
type Options struct {
	Dir     string
	MaxSize int64
	Quota   config.Uploads
	Now     func() time.Time
}

// Shelf is safe for concurrent use.
type Shelf struct {
	options Options
	mu      sync.Mutex
	folders map[string]*folder // by name
}

// folder is one submitter's uploads. Its count and bytes include those that are
// still arriving.
type folder struct {
	path  string
	files map[string]*file // by id
	count int
	bytes int64
}

// file is named ID.KIND, and was last modified when it was last sent.
type file struct {
	wire.Upload
	// holds counts the unfinished jobs that need it. used is true once a request has
	// let go of it, or may have under an earlier daemon.
	holds int
	used  bool
}

func (f *folder) pathOf(u wire.Upload) string { return filepath.Join(f.path, u.ID+"."+string(u.Kind)) }

// Open finds the uploads of an earlier run. Nothing expires before the first Sweep.
func Open(options Options) (*Shelf, error) {
	s := &Shelf{options: options, folders: map[string]*folder{}}
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	names, err := fs.Glob(os.DirFS(options.Dir), "*/*")
	for _, name := range names {
		err = errors.Join(err, s.load(filepath.Dir(name), filepath.Base(name)))
	}
	return s, err
}

func (s *Shelf) load(folderName, name string) error {
	f := s.folder(folderName)
	id, kind, whole := strings.Cut(name, ".")
	if !whole {
		return os.Remove(filepath.Join(f.path, name))
	}
	info, err := os.Stat(filepath.Join(f.path, name))
	if err != nil {
		return err
	}
	f.files[id] = &file{Upload: wire.Upload{ID: id, Kind: wire.UploadKind(kind), Size: info.Size(), Expires: info.ModTime().Add(s.options.Quota.Expiry)}, used: true}
	f.count, f.bytes = f.count+1, f.bytes+info.Size()
	return nil
}

func (s *Shelf) folderOf(submitter string) *folder {
	digest := sha256.Sum256([]byte(submitter))
	return s.folder(hex.EncodeToString(digest[:16]))
}

func (s *Shelf) folder(name string) *folder {
	if s.folders[name] == nil {
		s.folders[name] = &folder{path: filepath.Join(s.options.Dir, name), files: map[string]*file{}}
	}
	return s.folders[name]
}

// Held is an upload that stays until it is released.
type Held struct {
	Path string
	Kind wire.UploadKind
	// Release is called once. The upload may then go early, to make room.
	Release func()
}

// Hold keeps one of a submitter's uploads from expiring.
func (s *Shelf) Hold(submitter, id string) (*Held, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.folderOf(submitter)
	kept := f.files[id]
	if kept == nil {
		return nil, problem.Input("you have no upload %q", safetext.Clip(id, 64)).Hint("it may have expired; send it again")
	}
	kept.holds++
	return &Held{Path: f.pathOf(kept.Upload), Kind: kept.Kind, Release: func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		kept.holds, kept.used = kept.holds-1, true
	}}, nil
}

// Sweep removes the uploads that have expired and that no job needs.
func (s *Shelf) Sweep() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.options.Now()
	for _, f := range s.folders {
		for _, kept := range f.files {
			if kept.holds == 0 && now.After(kept.Expires) {
				err = errors.Join(err, f.remove(kept))
			}
		}
	}
	return err
}

func (f *folder) remove(kept *file) error {
	if err := os.Remove(f.pathOf(kept.Upload)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(f.files, kept.ID)
	f.count, f.bytes = f.count-1, f.bytes-kept.Size
	return nil
}

// Bytes returns the size of all uploads.
func (s *Shelf) Bytes() (total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.folders {
		total += f.bytes
	}
	return total
}
