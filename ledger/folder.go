package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/ledger/internal/head"
	"github.com/sequester/sequester/ledger/internal/signing"
	"github.com/sequester/sequester/ledger/internal/store"
)

// folder names the files of a ledger.
type folder string

func (d folder) key() string     { return filepath.Join(string(d), "signing.key") }
func (d folder) newKey() string  { return filepath.Join(string(d), "signing.key.new") }
func (d folder) head() string    { return filepath.Join(string(d), "head") }
func (d folder) store() string   { return filepath.Join(string(d), "store") }
func (d folder) suspect() string { return filepath.Join(string(d), "suspect") }

// markSuspect makes every Open read the whole store, until one finds it intact.
// If even this cannot be written, the damage is found again when it is next read.
func (d folder) markSuspect() { _ = os.WriteFile(d.suspect(), nil, 0o600) }

// present errs on the side of yes, which is the cautious side for every caller
// that could overwrite the file.
func present(disk vfs.FS, path string) bool {
	_, err := disk.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func missing(what string) error {
	return store.DamageError{Cause: errors.New(what + " is missing")}
}

// load opens the key, head and store, which are valid only together.
func (l *Ledger) load() error {
	acknowledged, headErr := head.Read(l.disk, l.dir.head())
	if _, newer := errors.AsType[head.NewerError](headErr); newer {
		return headErr
	}
	var err error
	switch l.key, err = signing.Load(l.dir.key()); {
	case errors.Is(err, fs.ErrNotExist):
		untouched := !present(l.disk, l.dir.head()) && !present(l.disk, l.dir.store())
		unfinished := present(vfs.Default, l.dir.newKey()) && acknowledged.Commit <= 1
		if untouched || unfinished {
			return l.create()
		}
		return missing("the signing key")
	case err != nil:
		return err
	case errors.Is(headErr, fs.ErrNotExist):
		return missing("the head file")
	case headErr != nil:
		return headErr
	case !present(l.disk, l.dir.store()):
		return missing("the store")
	}

	suspect := present(vfs.Default, l.dir.suspect())
	l.store, err = store.Open(l.alive, l.disk, l.dir.store(), store.Options{Key: l.key, Acknowledged: acknowledged, Scrub: suspect})
	if err != nil {
		return err
	}
	if suspect {
		if err := os.Remove(l.dir.suspect()); err != nil {
			return err
		}
	}
	return l.openHead()
}

// openHead also acknowledges a write that a crash left stored but unreported,
// since from now on it can be read.
func (l *Ledger) openHead() (err error) {
	if l.headFile, err = l.disk.OpenReadWrite(l.dir.head(), vfs.WriteCategoryUnspecified); err != nil {
		return err
	}
	return l.acknowledge()
}

// create makes a ledger. The key gets its name last, so a crash leaves either a
// whole ledger or a key that nobody has seen, which the next try throws away.
func (l *Ledger) create() (err error) {
	if present(vfs.Default, l.dir.newKey()) {
		if err := l.discardUnfinished(); err != nil {
			return err
		}
	}
	if l.key, err = signing.Create(l.dir.newKey()); err != nil {
		return err
	}
	if err := syncFolder(vfs.Default, string(l.dir)); err != nil {
		return err
	}
	if l.store, err = store.Create(l.disk, l.dir.store(), l.key); err != nil {
		return err
	}
	if err := l.openHead(); err != nil {
		return err
	}
	if err := errors.Join(l.headFile.Sync(), syncFolder(l.disk, string(l.dir)), l.disk.Err()); err != nil {
		return err
	}
	if err := l.dir.syncParents(); err != nil {
		return err
	}
	if err := os.Rename(l.dir.newKey(), l.dir.key()); err != nil {
		return err
	}
	return syncFolder(vfs.Default, string(l.dir))
}

// syncParents makes the way to a new ledger durable. It stops at the first
// folder that this user cannot write, above which nothing can be new.
func (d folder) syncParents() error {
	path, err := filepath.Abs(string(d))
	for err == nil && path != filepath.Dir(path) {
		if path = filepath.Dir(path); unix.Access(path, unix.R_OK|unix.W_OK) != nil {
			break
		}
		if err = syncFolder(vfs.Default, path); errors.Is(err, unix.EINVAL) {
			return nil // another file system, and one without folder syncs
		}
	}
	return err
}

// discardUnfinished removes the new key last, since it is what tells the other
// files from those of a ledger that has lost its key.
func (l *Ledger) discardUnfinished() error {
	err := errors.Join(l.disk.RemoveAll(l.dir.store()), l.disk.Remove(l.dir.head()), syncFolder(l.disk, string(l.dir)), l.disk.Err())
	if err != nil {
		return err
	}
	return os.Remove(l.dir.newKey())
}

func syncFolder(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
