package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sequester/sequester/internal/fuse"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/head"
)

// A ledger's folder is its lock, so a succession has to move files and not the
// folder. The successor waits in a subfolder, whose name tells how far things have
// got. Once it is chosen, whoever next opens the ledger finishes the moves.
func (d folder) draft() folder    { return folder(d.file("successor.draft")) }
func (d folder) chosen() folder   { return folder(d.file("successor.chosen")) }
func (d folder) arriving() folder { return folder(d.file("successor.arriving")) }

// retireTo, in the successor's folder, holds the way from the ledger's folder to
// that for the old files. It is absent if there are none.
func (d folder) retireTo() string { return d.file("retire-to") }

// Succeed retires the ledger in opts.Dir, whether sound, sealed, damaged or
// absent, and opens a new one there, with a new key and first as its entry 0. The
// old files move to retiredDir, a new or empty folder on the same file system,
// where they can be opened but never again sign.
//
// A crash or an error leaves either the old ledger or the new one with its entry.
func Succeed(ctx context.Context, opts Options, retiredDir string, first []byte) (*Ledger, error) {
	return succeed(ctx, opts, folder(retiredDir), first, vfs.Default)
}

func succeed(ctx context.Context, opts Options, retired folder, first []byte, disk vfs.FS) (*Ledger, error) {
	if err := checkEntry(first); err != nil {
		return nil, err
	}
	if retired == "" {
		return nil, errors.New("no folder was named for the retired ledger")
	}
	lock, err := acquire(ctx, opts)
	if err != nil {
		return nil, err
	}
	l := newLedger(folder(opts.Dir), fuse.New(disk))
	if err := l.chooseSuccessor(ctx, retired, first); err != nil {
		return nil, errors.Join(err, lock.Release())
	}
	return l.start(lock)
}

func (l *Ledger) chooseSuccessor(ctx context.Context, retired folder, first []byte) error {
	d, disk := l.dir, l.disk
	if err := l.check(d.finishSuccession(disk)); err != nil {
		return err
	}
	if _, err := head.Read(disk, d.head()); isNewer(err) {
		return d.explain(err)
	}
	hasOld := d.occupied(disk)
	if hasOld {
		if err := retired.holdsOnly(disk, retired.retired()); err != nil {
			return err
		}
		if retired.inside(d) {
			return problem.Input("%s is inside the ledger's folder", retired).Hint("name a folder beside the ledger's")
		}
	}
	if err := l.check(disk.RemoveAll(string(d.draft()))); err != nil {
		return err
	}
	successor, err := open(ctx, Options{Dir: string(d.draft()), NoWait: true}, disk.Unwrap())
	if err != nil {
		return err
	}
	_, err = successor.Append(Batch{Entries: [][]byte{first}})
	if err := cmp.Or(err, successor.Close()); err != nil {
		return err
	}
	if hasOld {
		disk.Keep(d.prepareRetirement(disk, retired))
	}
	if errors.Is(disk.Err(), syscall.EXDEV) {
		return problem.Input("%s is not on the same file system as %s", retired, d).Hint("name a folder beside the ledger's")
	}
	return l.check(move(disk, string(d.draft()), string(d.chosen())))
}

// prepareRetirement makes the folder for the old files, and proves by moving its
// mark there that they can follow.
func (d folder) prepareRetirement(disk *fuse.FS, retired folder) error {
	if err := cmp.Or(disk.MkdirAll(string(retired), 0o700), disk.Err()); err != nil {
		return err
	}
	retired.hideFromGit(disk)
	writeFile(disk, d.draft().retired(), "")
	if err := cmp.Or(move(disk, d.draft().retired(), retired.retired()), retired.syncParents()); err != nil {
		return err
	}
	from, fromErr := resolve(d)
	to, toErr := resolve(retired)
	way, err := filepath.Rel(from, to)
	writeFile(disk, d.draft().retireTo(), way)
	return cmp.Or(fromErr, toErr, err)
}

// finishSuccession puts a chosen successor, if there is one, in the ledger's
// place. It can be cut short anywhere and run again.
func (d folder) finishSuccession(disk *fuse.FS) error {
	if exists(disk, string(d.chosen())) {
		if _, err := head.Read(disk, d.chosen().head()); isNewer(err) {
			return err
		}
		if err := d.retire(disk); err != nil {
			return err
		}
		disk.Keep(move(disk, string(d.chosen()), string(d.arriving())))
	}
	if exists(disk, string(d.arriving())) {
		disk.Keep(d.arriving().moveFiles(disk, d))
		disk.Keep(cmp.Or(disk.RemoveAll(string(d.arriving())), syncFolder(disk, string(d))))
	}
	return disk.Err()
}

// retire moves the old ledger's files to where its successor says.
func (d folder) retire(disk *fuse.FS) error {
	way, err := readFile(disk, d.chosen().retireTo())
	if errors.Is(err, fs.ErrNotExist) && !d.occupied(disk) {
		return nil
	}
	here, hereErr := resolve(d)
	if err := cmp.Or(err, hereErr); err != nil {
		return err
	}
	retired := folder(filepath.Join(here, way))
	disk.Keep(disk.MkdirAll(string(retired), 0o700))
	if !exists(disk, retired.retired()) {
		writeFile(disk, retired.retired(), "")
	}
	if err := cmp.Or(d.moveFiles(disk, retired), disk.Err()); err != nil {
		return err
	}
	// Opening copies the mark into the store, where it cannot be deleted by
	// mistake. A store that is damaged gets it when it first opens again.
	if old, err := open(context.Background(), Options{Dir: string(retired), NoWait: true}, disk.Unwrap()); err == nil {
		old.Close()
	}
	return nil
}

func (d folder) moveFiles(disk *fuse.FS, to folder) error {
	for _, path := range d.files() {
		if !present(disk, path) {
			continue
		}
		target := to.file(filepath.Base(path))
		if path != d.retired() && present(disk, target) {
			return fmt.Errorf("%w: %s", errInTheWay, target)
		}
		disk.Keep(move(disk, path, target))
	}
	return disk.Err()
}

// newest returns the path of a file of the ledger, for a reader who does not hold
// the lock and so cannot finish a succession.
func (d folder) newest(file func(folder) string) string {
	for _, successor := range []folder{d.chosen(), d.arriving()} {
		if exists(vfs.Default, file(successor)) {
			return file(successor)
		}
	}
	return file(d)
}

// inside reports whether d, which need not exist, is under parent.
func (d folder) inside(parent folder) bool {
	top, err := os.Stat(string(parent))
	path, _ := filepath.Abs(string(d))
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, top) {
			return true
		}
	}
	return false
}

func resolve(d folder) (string, error) {
	path, err := filepath.Abs(string(d))
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
