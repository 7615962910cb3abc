package berths

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Why a terminal does not open. Only with ErrUsed is the grant spent.
var (
	ErrUsed = errors.New("the grant has been used")
	ErrBusy = errors.New("the sandbox has a terminal already")
	ErrGone = errors.New("the sandbox has ended")
)

// The reasons that this package records by itself.
const (
	SandboxEnded = "sandbox-ended"
	ShellFailed  = "failed"
)

// Berth is a listed place. It has one terminal at a time.
type Berth struct {
	Name     string
	Identity string

	place Place
	life  context.Context
	end   context.CancelFunc

	// mu is held while a terminal opens.
	mu   sync.Mutex
	last *Attached
}

// Use names a grant and its two parties, each in hex.
type Use struct{ Grant, Requester, Owner string }

// Done is closed when the agent's work ends.
func (b *Berth) Done() <-chan struct{} { return b.life.Done() }

// Open spends a grant, durably, and then starts the shell. ctx bounds only that start.
func (b *Berth) Open(ctx context.Context, use Use, rows, cols uint16) (*Attached, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.life.Err() != nil:
		return nil, ErrGone
	case b.last != nil && b.last.told.Grant == use.Grant:
		return nil, ErrUsed
	case b.last != nil && !b.last.ended.Load():
		return nil, ErrBusy
	}
	a := &Attached{
		recorder: b.place.Recorder,
		endBerth: b.end,
		told:     evidence.Terminal{Grant: use.Grant, Requester: use.Requester, Owner: use.Owner, Opened: time.Now().UTC().Truncate(time.Second)},
	}
	err := a.recorder.RecordTerminal(b.Identity, a.told)
	if errors.Is(err, ledger.ErrClaimed) {
		return nil, ErrUsed
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.life, cancel)()
	if a.pty, err = b.place.Shell(ctx, rows, cols); err != nil {
		return nil, errors.Join(err, a.recordEnd(ShellFailed))
	}
	b.last = a
	return a, nil
}

func (b *Berth) vacate() {
	b.end()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.last != nil {
		_ = b.last.Close(SandboxEnded) // Its holder gets the same error, and the sandbox ends anyway.
	}
}

// Attached is an open terminal. It counts its bytes, and keeps none.
type Attached struct {
	pty      PTY
	recorder Recorder
	endBerth func()
	told     evidence.Terminal
	in, out  atomic.Int64

	closing sync.Once
	failure error
	ended   atomic.Bool
}

// Read fails only after the berth is done, if it was the agent's end that ended the shell.
func (a *Attached) Read(p []byte) (int, error) {
	n, err := a.pty.Read(p)
	a.out.Add(int64(n))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		a.endBerth()
	}
	return n, err
}

func (a *Attached) Write(p []byte) (int, error) {
	n, err := a.pty.Write(p)
	a.in.Add(int64(n))
	return n, err
}

// Resize tells the shell its new size.
func (a *Attached) Resize(rows, cols uint16) error { return a.pty.Resize(rows, cols) }

// Bytes returns how many have been typed and shown.
func (a *Attached) Bytes() (in, out int64) { return a.in.Load(), a.out.Load() }

// Close ends the terminal's processes, and records the first reason that it is given,
// which is a word.
func (a *Attached) Close(reason string) error {
	a.closing.Do(func() {
		a.failure = errors.Join(a.pty.Close(), a.recordEnd(reason))
		a.ended.Store(true)
	})
	return a.failure
}

func (a *Attached) recordEnd(reason string) error {
	end := a.told
	end.Reason = reason
	end.BytesIn, end.BytesOut = a.Bytes()
	return a.recorder.RecordTerminalEnd(end)
}
