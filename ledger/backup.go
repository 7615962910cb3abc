package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sequester/sequester/internal/fuse"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/dirlock"
	"github.com/sequester/sequester/ledger/internal/head"
	"github.com/sequester/sequester/ledger/internal/signing"
	"github.com/sequester/sequester/ledger/internal/store"
)

// Backup copies the ledger as it is now into dir, which must be new or empty,
// while appends go on. The copy is a whole ledger folder with the private key,
// checked entry by entry, and sealed. A failure to write it does not stop l.
func (l *Ledger) Backup(ctx context.Context, dir string) (size uint64, err error) {
	to := folder(dir)
	vacant := func() error { return to.vacantForBackup(l.disk) }
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, problem.Input("cannot make the folder for the backup: %w", err).Hint("name a new or empty folder that this user can write")
	}
	lock, err := acquireVacant(ctx, Options{Dir: dir, NoWait: true}, vacant)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, lock.Release()) }()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.alive, func() { cancel(errClosed) })()
	var failed error
	size, err = read(l, func(s *store.Store) (uint64, error) {
		l.mu.RLock()
		from := original{snapshot: s.Snapshot(), key: l.key, disk: l.disk}
		l.mu.RUnlock()
		defer from.snapshot.Close()

		var unreadable error
		if unreadable = s.Tree(from.snapshot.State).Verify(ctx); unreadable == nil {
			unreadable, failed = from.copyTo(ctx, l.disk.Unwrap(), to, store.Sealed)
		}
		if unreadable != nil && errors.Is(unreadable, context.Cause(ctx)) {
			unreadable, failed = nil, unreadable
		}
		return from.snapshot.State.Size, unreadable
	})
	if err := cmp.Or(err, failed); err != nil {
		return 0, err
	}
	return size, nil
}

// Restore copies a backup to opts.Dir, which must hold no ledger, and checks the
// whole of both. It writes nothing to backup. The result is sealed, even if the
// backup is a plain copy of a ledger folder.
func Restore(ctx context.Context, backup string, opts Options) (size uint64, err error) {
	return restore(ctx, folder(backup), opts, vfs.Default)
}

func restore(ctx context.Context, backup folder, opts Options, disk vfs.FS) (size uint64, err error) {
	to := folder(opts.Dir)
	vacant := func() error { return to.vacantForRestore(disk) }
	if err := vacant(); err != nil {
		return 0, err
	}
	reading, err := dirlock.Try(string(backup))
	if err != nil {
		return 0, backup.explainBackup(err)
	}
	defer func() { err = errors.Join(err, reading.Release()) }()

	from := original{disk: fuse.New(disk)}
	s, err := from.inspect(ctx, backup)
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), backup.explainBackup(err))
	}
	defer s.Close()
	from.snapshot = s.Snapshot()
	defer from.snapshot.Close()

	writing, err := acquireVacant(ctx, opts, vacant)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, writing.Release()) }()
	seal := store.Sealed
	if present(disk, backup.retired()) {
		seal = store.Retired
	}
	unreadable, failed := from.copyTo(ctx, disk, to, seal)
	if unreadable != nil || failed != nil {
		return 0, cmp.Or(context.Cause(ctx), failed, backup.explainBackup(unreadable))
	}
	return s.State().Size, nil
}

// acquireVacant asks before it waits, so as not to wait in vain, and again once
// the answer can no longer change.
func acquireVacant(ctx context.Context, opts Options, vacant func() error) (*dirlock.Lock, error) {
	if err := vacant(); err != nil {
		return nil, err
	}
	lock, err := acquire(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err := vacant(); err != nil {
		return nil, errors.Join(err, lock.Release())
	}
	return lock, nil
}

func (d folder) vacantForBackup(disk vfs.FS) error {
	var leftovers []string
	if exists(disk, d.copying()) {
		leftovers = d.copyFiles()
	}
	return d.holdsOnly(disk, leftovers...)
}

func (d folder) vacantForRestore(disk vfs.FS) error {
	succeeding := exists(disk, string(d.chosen())) || exists(disk, string(d.arriving()))
	if d == "" || !succeeding && (exists(disk, d.copying()) || !d.occupied(disk)) {
		return nil
	}
	return problem.Refused("%s already holds a ledger, and a restore never overwrites one", d).
		Hint("if that ledger is damaged or unwanted, move the whole folder aside and restore again")
}

// original is a ledger that is being copied.
type original struct {
	snapshot *store.Snapshot
	key      *signing.Key
	disk     *fuse.FS
}

// inspect opens the store of a backup for reading, and checks all of it.
func (o *original) inspect(ctx context.Context, backup folder) (*store.Store, error) {
	if !backup.occupied(o.disk) {
		return nil, fs.ErrNotExist
	}
	checks, err := backup.checks(o.disk)
	if err != nil {
		return nil, err
	}
	o.key, checks.Scrub = checks.Key, true
	return store.Inspect(ctx, o.disk, backup.store(), checks)
}

// copyTo fills a folder that the caller has locked, or leaves it empty. It tells
// a failure to read the original from one to make the copy.
//
// The file "copying" is the first to come and the last to go, and the key comes
// after the seal. So what a crash leaves cannot be opened, let alone sign.
func (o original) copyTo(ctx context.Context, raw vfs.FS, to folder, seal store.Seal) (unreadable, failed error) {
	disk := fuse.New(raw)
	if _, err := head.Read(disk, to.head()); isNewer(err) {
		return nil, to.explain(err)
	}
	to.discardCopy(disk)
	to.hideFromGit(disk)
	writeFile(disk, to.copying(), "")
	if disk.Err() == nil {
		unreadable = cmp.Or(o.snapshot.CopyTo(ctx, disk, to.store()), o.disk.Err())
	}
	if unreadable == nil && disk.Err() == nil {
		disk.Keep(o.finishCopy(ctx, disk, to, seal))
	}
	if unreadable == nil && disk.Err() == nil {
		return nil, nil
	}
	to.discardCopy(fuse.New(raw))
	return unreadable, cmp.Or(context.Cause(ctx), to.explainCopy(disk.Err()))
}

func (o original) finishCopy(ctx context.Context, disk *fuse.FS, to folder, seal store.Seal) error {
	s, err := store.Open(ctx, disk, to.store(), store.Options{Key: o.key, Acknowledged: o.snapshot.State.Head, Scrub: true})
	if err != nil {
		return err
	}
	w := s.Begin()
	w.Seal(seal)
	if err := cmp.Or(w.Commit(), s.Close()); err != nil {
		return err
	}
	writeFile(disk, to.head(), string(s.State().Marshal()))
	if err := disk.Err(); err != nil {
		return err
	}
	if err := o.key.Save(to.key()); err != nil {
		return err
	}
	if err := cmp.Or(syncFolder(disk, string(to)), to.syncParents()); err != nil {
		return err
	}
	return cmp.Or(disk.Remove(to.copying()), syncFolder(disk, string(to)))
}

// copyFiles lists what an unfinished copy can have, its key first and its mark last.
func (d folder) copyFiles() []string { return []string{d.key(), d.head(), d.store(), d.copying()} }

// discardCopy removes an unfinished copy. Failures go to the fuse.
func (d folder) discardCopy(disk *fuse.FS) {
	if !exists(disk, d.copying()) {
		return
	}
	for _, path := range d.copyFiles() {
		disk.Keep(cmp.Or(disk.RemoveAll(path), syncFolder(disk, string(d))))
	}
}
