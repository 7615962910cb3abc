// Package core is the authority over everyday agents and devices.
//
// Each decision and each change is durable in the ledger before it is answered or takes
// effect. An actor's lock is held from reading its state until that is so. The ledger
// therefore has an actor's entries in the order of their effect, and no call that begins
// after a revocation has returned can rest on what it revoked.
package core

import (
	"context"
	"crypto/ed25519"
	"iter"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sequester/sequester/authority/internal/scopes"
	"github.com/sequester/sequester/authority/internal/shelf"
	"github.com/sequester/sequester/authority/internal/stories"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/vault"
)

// Options say where an Authority keeps its state. Now and Logger may be nil.
type Options struct {
	Log   actor.Log
	Vault *vault.Vault
	// Dir is the folder for memory and stories.
	Dir string
	// Policy is asked at every decision, and returns the same pointer until the policy
	// changes. While it fails, every call is denied.
	Policy func() (*actor.Policy, error)
	Now    func() time.Time
	Logger *slog.Logger
}

// Authority is safe for concurrent use. An error from any method means that nothing was
// allowed.
type Authority struct {
	options  Options
	memory   *shelf.Shelf
	stories  *stories.Book
	signer   ed25519.PrivateKey // of capabilities
	compiled atomic.Pointer[policy]

	// pairing admits one approval at a time, which keeps names and keys unique.
	pairing sync.Mutex
	// mu is never held while waiting for a member's lock or the ledger.
	mu       sync.RWMutex
	members  map[string]*member // by name, removed ones too
	byKey    map[actor.Key]*member
	pairings map[string]actor.Pairing // by code
	held     map[string]*heldCall     // by id

	// holding ends when no call may wait for the owner any longer.
	holding     context.Context
	stopHolding context.CancelFunc
}

// member is all that belongs to one name. It outlasts a removal, so that pairing again
// resets no spend.
type member struct {
	name      string
	pseudonym string

	// mu is held for writing by whatever changes the member, and for reading by other decisions.
	mu sync.RWMutex
	identity
	scopes       scopes.Set
	tallies      map[string]tally
	acts         map[string]act
	capabilities map[string]actor.Capability
	// lostSpend is the time of the last charge that a restored store does not hold.
	lostSpend time.Time
	// asking has the nonces of the requests being answered.
	asking sync.Map
	// provenToken is the digest of the last token whose signature was checked.
	provenToken atomic.Value
}

type identity struct {
	Kind    actor.Kind `json:"kind"`
	Key     actor.Key  `json:"key"`
	Paired  time.Time  `json:"paired"`
	Removed bool       `json:"removed,omitempty"`
}

// Open loads what the ledger holds under the vault's key.
func Open(options Options) (*Authority, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Logger == nil {
		options.Logger = slog.Default()
	}
	a := &Authority{
		options: options,
		memory:  shelf.New(filepath.Join(options.Dir, "memory"), options.Vault),
		stories: stories.New(filepath.Join(options.Dir, "stories"), options.Vault),
		signer:  ed25519.NewKeyFromSeed(options.Vault.Secret("capabilities")),
		members: map[string]*member{}, byKey: map[actor.Key]*member{},
		pairings: map[string]actor.Pairing{}, held: map[string]*heldCall{},
	}
	a.holding, a.stopHolding = context.WithCancel(context.Background())
	if err := a.load(); err != nil {
		return nil, err
	}
	return a, nil
}

// now has no monotonic reading, which would stand still while a laptop sleeps.
func (a *Authority) now() time.Time { return a.options.Now().UTC() }

func (a *Authority) newMember(name string) *member {
	return &member{
		name: name, pseudonym: a.options.Vault.Name("actor", name), identity: identity{Removed: true},
		tallies: map[string]tally{}, acts: map[string]act{}, capabilities: map[string]actor.Capability{},
	}
}

// Stories yields the entries in words, from a time on.
func (a *Authority) Stories(since time.Time) iter.Seq2[actor.Story, error] {
	return a.stories.Since(since)
}

// ForgetStories deletes those of the days before a time.
func (a *Authority) ForgetStories(before time.Time) error { return a.stories.Forget(before) }
