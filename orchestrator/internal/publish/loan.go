// Package publish shows a ledger to auditors without keeping it from reviews.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sequester/sequester/ledger"
)

const (
	// turn is the longest that a Loan keeps the ledger, but for the read in progress.
	turn = 200 * time.Millisecond
	// gap is left between two turns. A process that waits asks several times in it.
	gap = 20 * time.Millisecond
	// linger is how long the ledger is kept for a next read.
	linger = 10 * time.Millisecond
)

// ErrReplaced means that the folder now holds a ledger with another key.
var ErrReplaced = errors.New("the ledger was replaced by one with another key")

// A Loan is a tiles.Source that has the ledger open only while it is being read,
// and in short turns. It is safe for concurrent use.
type Loan struct {
	dir, key string
	opener   Opener

	mu       sync.Mutex
	open     *ledger.Ledger // nil between turns
	since    time.Time      // when the turn began, or the last one ended
	idle     *time.Timer
	closeErr error
}

// An Opener waits for the ledger in dir, for as long as it sees fit.
type Opener func(ctx context.Context, dir string) (*ledger.Ledger, error)

// Borrow returns a Loan of the ledger in dir, whose public key is key.
func Borrow(dir, key string, opener Opener) *Loan { return &Loan{dir: dir, key: key, opener: opener} }

// ReadFile waits for the ledger if need be.
func (l *Loan) ReadFile(ctx context.Context, path string) (data []byte, err error) {
	err = l.With(ctx, func(open *ledger.Ledger) error {
		data, err = open.ReadFile(ctx, path)
		return err
	})
	return data, err
}

// With calls read, which must be brief, with the open ledger.
func (l *Loan) With(ctx context.Context, read func(*ledger.Ledger) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open != nil && time.Since(l.since) > turn {
		l.giveBack()
	}
	if l.open == nil {
		if err := l.take(ctx); err != nil {
			return err
		}
	}
	l.idle.Stop()
	defer l.idle.Reset(linger)
	return read(l.open)
}

func (l *Loan) take(ctx context.Context) error {
	time.Sleep(gap - time.Since(l.since))
	// Opening a folder that has lost its ledger would make a new one.
	if _, err := ledger.ReadKey(l.dir); err != nil {
		return fmt.Errorf("the ledger is gone: %v", err) //nolint:errorlint // To a Reader, fs.ErrNotExist means a missing tile.
	}
	open, err := l.opener(ctx, l.dir)
	if err != nil {
		return err
	}
	if open.Key() != l.key {
		return errors.Join(ErrReplaced, open.Close())
	}
	l.open, l.since = open, time.Now()
	l.idle = time.AfterFunc(linger, func() { _ = l.Close() }) // The last Close reports it.
	return nil
}

func (l *Loan) giveBack() {
	if l.open != nil {
		l.idle.Stop()
		l.closeErr = cmp.Or(l.open.Close(), l.closeErr)
		l.open, l.since = nil, time.Now()
	}
}

// Close gives the ledger back at once, and reports if that ever failed.
func (l *Loan) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.giveBack()
	return l.closeErr
}
