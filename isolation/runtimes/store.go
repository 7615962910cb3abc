package runtimes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
)

// The names in a store. Nothing else there is ever touched.
const (
	runtimePrefix = "sha256-"  // a whole runtime; it gets and loses this name by one rename
	scratchPrefix = "scratch-" // work in progress, or garbage if nobody holds its lock
	sourcePrefix  = "source-"  // which runtime a Source gave, and the stat data then
	recordName    = "runtime.json"
	rootName      = "root"
)

// ErrNotFound marks a digest that the store lacks.
var ErrNotFound = errors.New("no such runtime")

// Options says where a Store is.
type Options struct {
	Dir string // made if missing, and made private
}

// A Store is a folder of runtimes. It holds nothing open, and is safe for
// concurrent use.
type Store struct{ dir string }

// Open returns the store in opts.Dir.
func Open(opts Options) (*Store, error) {
	if opts.Dir == "" {
		return nil, problem.Input("the store of runtimes needs a folder")
	}
	dir, err := filepath.Abs(opts.Dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err != nil {
		return nil, problem.Refused("open the store of runtimes: %w", err).Hint("set SEQUESTER_HOME to a folder that you own")
	}
	return &Store{dir}, nil
}

func (s *Store) folderOf(digest string) string {
	return filepath.Join(s.dir, runtimePrefix+strings.TrimPrefix(digest, digestPrefix))
}

// Get opens the runtime with the given digest. It hashes nothing.
func (s *Store) Get(digest string) (*Runtime, error) {
	if !IsDigest(digest) {
		return nil, problem.Input("%q is not a runtime's digest", digest).Hint("`sequester runtime list` shows them: sha256: and 64 hex digits")
	}
	folder, err := lock(s.folderOf(digest), flock.Shared)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Input("%w: %s", ErrNotFound, digest).Hint("add it with `sequester runtime add`")
	} else if err != nil {
		return nil, err
	}
	r, err := s.describe(digest)
	if err == nil {
		r.folder = folder
		r.Mounts, err = r.MountsAround()
	}
	if err != nil {
		_ = folder.Close()
		return nil, damaged(digest, err)
	}
	if now := time.Now(); now.Sub(r.Used) > time.Hour {
		_ = os.Chtimes(filepath.Join(folder.Name(), recordName), now, now) // At worst it is pruned early.
	}
	return r, nil
}

func damaged(digest string, err error) error {
	if errors.Is(err, later.ErrFormat) {
		return err
	}
	return problem.Refused("runtime %s is damaged: %w", digest, err).Hint("run `sequester runtime prune %s`, and add it again", digest)
}

func (s *Store) describe(digest string) (*Runtime, error) {
	name := filepath.Join(s.folderOf(digest), recordName)
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if err := later.Format(name, content, format); err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(content, &r); err != nil {
		return nil, err
	}
	return &Runtime{
		Name: r.Name, Version: r.Version, Digest: digest, Entry: r.Entry, Env: r.Env, Size: r.Size, Used: info.ModTime(),
		root: filepath.Join(s.folderOf(digest), rootName),
	}, nil
}

// lock opens and locks a folder. It fails with fs.ErrNotExist if the folder
// lost its name meanwhile.
func lock(dir string, how int) (*os.File, error) {
	folder, err := flock.File(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, how)
	if err != nil {
		return nil, err
	}
	held, _ := folder.Stat()
	if named, _ := os.Lstat(dir); !os.SameFile(held, named) {
		_ = folder.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, fs.ErrNotExist)
	}
	return folder, nil
}
