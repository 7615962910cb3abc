package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/fuse"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/head"
	"github.com/sequester/sequester/ledger/internal/signing"
	"github.com/sequester/sequester/ledger/internal/store"
)

// folder names the files of a ledger.
type folder string

func (d folder) file(name string) string { return filepath.Join(string(d), name) }

func (d folder) key() string     { return d.file("signing.key") }
func (d folder) newKey() string  { return d.file("signing.key.new") }
func (d folder) head() string    { return d.file("head") }
func (d folder) store() string   { return d.file("store") }
func (d folder) suspect() string { return d.file("suspect") }
func (d folder) copying() string { return d.file("copying") }
func (d folder) retired() string { return d.file("retired") }

// files lists all that belongs to one ledger.
func (d folder) files() []string {
	return []string{d.store(), d.head(), d.key(), d.newKey(), d.suspect(), d.retired(), d.copying()}
}

// occupied reports whether the folder holds any part of a ledger.
func (d folder) occupied(disk vfs.FS) bool {
	return slices.ContainsFunc(d.files(), func(path string) bool { return present(disk, path) })
}

// holdsOnly refuses a folder that has more than the given files, and those that
// even a new folder or disk may have.
func (d folder) holdsOnly(disk vfs.FS, allowed ...string) error {
	names, err := disk.List(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return problem.Input("cannot use %s: %w", d, err).Hint("name a new or empty folder")
	}
	for _, name := range names {
		if name != ".gitignore" && name != "lost+found" && !slices.Contains(allowed, d.file(name)) {
			return problem.Input("%s is not empty", d).Hint("name a new or empty folder; nothing is ever overwritten")
		}
	}
	return nil
}

// hideFromGit keeps a private key from being committed with a folder around it.
func (d folder) hideFromGit(disk *fuse.FS) {
	path := d.file(".gitignore")
	if info, err := disk.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		writeFile(disk, path, "*\n")
	}
}

// markSuspect makes every Open read the whole store, until one finds it intact.
// If even this cannot be written, the damage is found again when it is next read.
func (d folder) markSuspect() { _ = os.WriteFile(d.suspect(), nil, 0o600) }

func missing(what string) error {
	return store.DamageError{Cause: errors.New(what + " is missing")}
}

var errNoKey = missing("the signing key")

// checks reads the key and head, against which the store has to be checked. With
// errNoKey it still gives the head, if there is one.
func (d folder) checks(disk vfs.FS) (checks store.Options, err error) {
	var headErr error
	if checks.Acknowledged, headErr = head.Read(disk, d.head()); isNewer(headErr) {
		return checks, headErr
	}
	if exists(disk, d.copying()) {
		return checks, errUnfinishedCopy
	}
	switch checks.Key, err = signing.Load(d.key()); {
	case errors.Is(err, fs.ErrNotExist):
		return checks, errNoKey
	case err != nil:
		return checks, err
	case errors.Is(headErr, fs.ErrNotExist):
		return checks, missing("the head file")
	case headErr != nil:
		return checks, headErr
	case !present(disk, d.store()):
		return checks, missing("the store")
	}
	return checks, nil
}

// load opens the key, head and store, which are valid only together.
func (l *Ledger) load() error {
	if err := l.dir.finishSuccession(l.disk); err != nil {
		return err
	}
	retired := present(l.disk, l.dir.retired())
	checks, err := l.dir.checks(l.disk)
	if errors.Is(err, errNoKey) && !retired {
		untouched := !present(l.disk, l.dir.head()) && !present(l.disk, l.dir.store())
		unfinished := present(vfs.Default, l.dir.newKey()) && checks.Acknowledged.Commit <= 1
		if untouched || unfinished {
			return l.create()
		}
	}
	if err != nil {
		return err
	}

	l.key, checks.Scrub = checks.Key, present(vfs.Default, l.dir.suspect())
	if l.store, err = store.Open(l.alive, l.disk, l.dir.store(), checks); err != nil {
		return err
	}
	if checks.Scrub {
		if err := os.Remove(l.dir.suspect()); err != nil {
			return err
		}
	}
	if retired && l.store.State().Seal != store.Retired {
		w := l.store.Begin()
		w.Seal(store.Retired)
		if err := w.Commit(); err != nil {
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
