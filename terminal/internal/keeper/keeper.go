// Package keeper is the agent's side of a terminal. It dials out to a relay that it
// does not trust, and opens a shell only while the owner's grant holds.
//
// What it learns by subscription or survey serves to list requests and to route
// frames, and can close a terminal. Only a fresh read opens one, or keeps it open.
package keeper

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

// The errors of Sandbox.Open that a requester is told.
var (
	ErrUsed error = used
	ErrBusy error = busy
	ErrGone error = sandboxEnded
)

// A reason says in one word why a terminal ended or did not open, where no
// protocol.Refusal does.
type reason string

const (
	used         reason = "used"
	busy         reason = "busy"
	sandboxEnded reason = "sandbox-ended"
	unread       reason = "relay" // A fresh read failed, was slow, or lacked a record.
	failed       reason = "failed"
	exited       reason = "exited"
	closed       reason = "closed" // by the requester
	lost         reason = "lost"
	stopped      reason = "stopped" // The daemon did.
)

func (r reason) Error() string { return string(r) }

// wordFor returns all of an error that may leave this machine.
func wordFor(err error) string {
	if refusal, ok := errors.AsType[protocol.Refusal](err); ok {
		return string(refusal)
	}
	if r, ok := errors.AsType[reason](err); ok {
		return string(r)
	}
	return string(failed)
}

// Relay is a connection, such as a *dial.Conn, whose events match their filters and are not verified.
type Relay interface {
	Publish(context.Context, nostr.Event) error
	Query(context.Context, ...nostr.Filter) ([]nostr.Event, error)
	Subscribe(context.Context, ...nostr.Filter) <-chan nostr.Event
}

// Sandbox is one that a terminal can enter, until Done is closed.
type Sandbox struct {
	Name, Identity string
	Done           <-chan struct{}
	// Open spends a grant, durably, and then starts a shell. ctx bounds only that start.
	Open func(ctx context.Context, use Use, rows, cols uint16) (Shell, error)
}

// Use names a grant and its two parties, each in hex.
type Use struct{ Grant, Requester, Owner string }

// Shell is the outer side of a PTY. Its errors must quote none of its bytes.
type Shell interface {
	io.ReadWriter
	Resize(rows, cols uint16) error
	Bytes() (in, out int64)
	// Close ends its processes, and any Read or Write. The first reason counts.
	Close(reason string) error
}

// Options are all needed.
type Options struct {
	Key   protocol.Key
	Owner protocol.PublicKey
	Relay Relay
	// Sandboxes lists those that live. changed is closed when the list is out of date.
	Sandboxes func() (live []Sandbox, changed <-chan struct{})
	// File keeps the newest roster and delegations that have been seen.
	File string
	Log  *slog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	options Options
	agent   protocol.PublicKey
	channel string
	memory  *memory
	drops   drops
	// behind asks for a survey, and newGuests for a look at who is listened to.
	behind, newGuests chan struct{}
	work              sync.WaitGroup

	mu       sync.Mutex
	threads  map[string]*thread          // by their roots' ids
	requests map[string]protocol.Request // by id
	passes   map[string]*pass            // by their grants' ids
	fault    error                       // of the last survey
}

// New reads the keeper's file. It contacts nobody.
func New(options Options) (k *Keeper, err error) {
	agent := options.Key.Public()
	k = &Keeper{
		options: options, agent: agent, channel: protocol.Channel(agent),
		behind: make(chan struct{}, 1), newGuests: make(chan struct{}, 1),
		threads: map[string]*thread{}, requests: map[string]protocol.Request{}, passes: map[string]*pass{},
	}
	k.memory, err = recall(options.File, options.Owner, k.channel)
	return k, err
}

// Run outlasts any failure of the relay. It returns once ctx has ended, and every terminal with it.
func (k *Keeper) Run(ctx context.Context) {
	life, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(stopped)
	defer context.AfterFunc(ctx, func() { stop(stopped) })()

	owners := k.options.Relay.Subscribe(life, append(k.rosterAndDelegations(), k.sessionsOf(string(k.options.Owner)))...)
	k.work.Go(func() { k.followRecords(owners) })
	k.work.Go(func() { k.followGuests(life) })
	k.work.Go(func() { k.keepSurveying(life) })
	k.followSandboxes(life)
	k.work.Wait()
}
