// Package ledger is Sequester's record: an append-only Merkle log with signed
// checkpoints, and beside it the values and single-use keys that must change in
// step with the log.
//
// Nothing is acknowledged or shown before it is durable. After a failed write,
// or on finding damage, a Ledger refuses every further call. Package
// [github.com/sequester/sequester/ledger/receipt] verifies its receipts.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sequester/sequester/internal/fuse"
	"github.com/sequester/sequester/ledger/internal/dirlock"
	"github.com/sequester/sequester/ledger/internal/head"
	"github.com/sequester/sequester/ledger/internal/signing"
	"github.com/sequester/sequester/ledger/internal/store"
)

// Options say where a ledger is, and what to do if another process has it open.
type Options struct {
	// Dir is a folder for the ledger alone. It is made if need be.
	Dir string
	// OnWait is called once, before Open starts to wait for another process.
	OnWait func()
	// NoWait makes Open fail with ErrBusy where it would wait.
	NoWait bool
}

// Ledger is an open ledger. It is safe for concurrent use.
type Ledger struct {
	dir      folder
	disk     *fuse.FS // holds the failure that stopped the ledger
	key      *signing.Key
	headFile vfs.File
	state    atomic.Pointer[store.State] // as of the last acknowledged write

	// users is held for reading by all but the sequencer while they use the
	// store, and for writing only to close it. It is taken before mu.
	users sync.RWMutex
	store *store.Store // nil once stopped
	// mu is held for writing until a write is acknowledged, because Pebble shows
	// a write to readers before it has synced it. Only values need it for
	// reading: the log below an acknowledged size never changes.
	mu sync.RWMutex
	// catchingUp admits one CatchUp at a time.
	catchingUp sync.Mutex

	requests chan *request
	alive    context.Context // ends when the ledger begins to stop
	end      context.CancelFunc
	stopped  chan struct{}
	close    func() error
}

// Open takes ownership of the ledger in opts.Dir, making it and its key on first
// use. It refuses a store that lacks anything ever acknowledged under that key.
// ctx limits only the wait for another process.
func Open(ctx context.Context, opts Options) (*Ledger, error) { return open(ctx, opts, vfs.Default) }

func open(ctx context.Context, opts Options, disk vfs.FS) (*Ledger, error) {
	lock, err := acquire(ctx, opts)
	if err != nil {
		return nil, err
	}
	return newLedger(folder(opts.Dir), fuse.New(disk)).start(lock)
}

func newLedger(dir folder, disk *fuse.FS) *Ledger {
	l := &Ledger{dir: dir, disk: disk, requests: make(chan *request), stopped: make(chan struct{})}
	l.alive, l.end = context.WithCancel(context.Background())
	return l
}

// start loads the ledger and takes over the lock on its folder.
func (l *Ledger) start(lock *dirlock.Lock) (*Ledger, error) {
	if err := l.check(l.load()); err != nil {
		l.stop()
		return nil, errors.Join(err, lock.Release())
	}
	l.close = sync.OnceValue(func() error {
		l.end()
		<-l.stopped
		return errors.Join(l.check(nil), lock.Release())
	})
	go l.sequence()
	return l, nil
}

func acquire(ctx context.Context, opts Options) (*dirlock.Lock, error) {
	dir := folder(opts.Dir)
	if dir == "" {
		return nil, errors.New("no folder was named for the ledger")
	}
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, dir.explain(err)
	}
	lock, err := dirlock.Try(opts.Dir)
	if !errors.Is(err, dirlock.ErrHeld) {
		return lock, dir.explain(err)
	}
	if opts.NoWait {
		return nil, errBusy(dir)
	}
	if opts.OnWait != nil {
		opts.OnWait()
	}
	if lock, err = dirlock.Wait(ctx, opts.Dir); err != nil {
		return nil, fmt.Errorf("waiting for the ledger in %s: %w", dir, err)
	}
	return lock, nil
}

// ReadKey returns the public key of the ledger in dir without waiting for its
// owner. Before the ledger's first use the error matches fs.ErrNotExist.
func ReadKey(dir string) (vkey string, err error) {
	key, err := signing.Load(folder(dir).newest(folder.key))
	if errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	if err != nil {
		return "", folder(dir).explain(err)
	}
	return key.Public(), nil
}

// ReadSize returns the size of the ledger in dir without waiting for its owner.
// Before the ledger's first use the error matches fs.ErrNotExist.
func ReadSize(dir string) (uint64, error) {
	if _, err := ReadKey(dir); err != nil {
		return 0, err
	}
	// The owner rewrites the head in place, so a read can catch half of each.
	const tries = 10
	for try := 1; ; try++ {
		h, err := head.Read(vfs.Default, folder(dir).newest(folder.head))
		if errors.Is(err, os.ErrNotExist) {
			err = missing("the head file")
		}
		if !errors.Is(err, head.ErrMalformed) || try == tries {
			return h.Size, folder(dir).explain(err)
		}
		time.Sleep(time.Millisecond)
	}
}

// Key returns the public key that verifies this ledger's receipts.
func (l *Ledger) Key() string { return l.key.Public() }

// Size returns the number of entries that are durable and under a checkpoint.
func (l *Ledger) Size() uint64 { return l.state.Load().Size }

// Close finishes the write in progress and lets the next process in. It returns
// the failure that stopped the ledger, if one did. It may be called again.
func (l *Ledger) Close() error { return l.close() }

// check makes err, if it is the first, the failure that stops the ledger, and
// returns that failure. It must follow every use of the disk, since the fuse
// hides failed writes from whoever made them.
func (l *Ledger) check(err error) error {
	l.disk.Keep(err)
	return l.dir.explain(l.disk.Err())
}

// acknowledge records that the store's state may now be known outside. The head
// is synced only on closing: a killed process loses no page, and a power cut
// can only leave the head behind the store, which Open accepts.
func (l *Ledger) acknowledge() error {
	state := l.store.State()
	_, err := l.headFile.WriteAt(state.Marshal(), 0)
	if err := cmp.Or(l.disk.Err(), err); err != nil {
		return err
	}
	l.state.Store(state)
	return nil
}

// stop closes whatever is open. Its failures go to the fuse.
func (l *Ledger) stop() {
	l.end()
	l.users.Lock()
	defer l.users.Unlock()
	if l.headFile != nil {
		_ = l.check(errors.Join(l.headFile.SyncData(), l.headFile.Close()))
	}
	if l.store == nil {
		return
	}
	_ = l.check(l.store.Close())
	l.store = nil
	if _, ok := errors.AsType[store.DamageError](l.disk.Err()); ok {
		l.dir.markSuspect()
	}
}
