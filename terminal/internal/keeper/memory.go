package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	fileFormat = "sequester/terminal-records/v1"
	// grudge is how long a revocation or a bar is kept. What it names cannot outlast it.
	grudge = 2 * protocol.MaxLifetime
	// maxRevocations bounds those of one member. The owner's have no bound.
	maxRevocations = 256
)

// memory has all that was ever seen to limit a grant, so that a relay gains nothing by
// taking it back. Revocations and bars need no file: each grant is for one thread, and no
// thread outlasts its keeper.
type memory struct {
	path, channel string
	owner         protocol.PublicKey

	mu          sync.Mutex
	roster      protocol.Roster
	delegations map[protocol.PublicKey]protocol.Delegation
	revocations map[string]revocation // by id
	bars        map[string]time.Time  // when each session was barred
	unsaved     bool
	changed     chan struct{}
}

type revocation struct {
	protocol.Revocation
	seen time.Time
}

type memoryFile struct {
	Format string        `json:"format"`
	Events []nostr.Event `json:"events"`
}

func recall(path string, owner protocol.PublicKey, channel string) (*memory, error) {
	m := &memory{
		path: path, channel: channel, owner: owner, changed: make(chan struct{}),
		delegations: map[protocol.PublicKey]protocol.Delegation{}, revocations: map[string]revocation{}, bars: map[string]time.Time{},
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return nil, problem.Refused("read the terminals' records: %w", err)
	}
	if err := later.Format(path, text, fileFormat); err != nil {
		return nil, err
	}
	var kept memoryFile
	unsound := func(event nostr.Event) bool { return m.learn(event, event.CreatedAt.Time()) != nil }
	if json.Unmarshal(text, &kept) != nil || kept.Format != fileFormat || slices.ContainsFunc(kept.Events, unsound) {
		return nil, problem.Refused("%s is damaged, or is not in the format %s", path, fileFormat).
			Hint("restore it, or move it away if you trust the relay to have the newest members and delegations")
	}
	m.unsaved = false
	return m, nil
}

// learn takes a roster, delegation or revocation. Its error wraps a protocol.Cause, and
// is nil only for what is now the newest of its kind.
func (m *memory) learn(event nostr.Event, now time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case event.Kind == protocol.KindRevocation:
		return m.learnRevocation(event, now)
	case protocol.PublicKey(event.PubKey) != m.owner:
		return protocol.Misaddressed
	case event.Kind == protocol.KindRoster:
		return m.learnRoster(event, now)
	}
	return m.learnDelegation(event, now)
}

func (m *memory) learnRoster(event nostr.Event, now time.Time) error {
	if same(event, m.roster.Event) {
		return nil
	}
	roster, err := protocol.ReadRoster(event, now)
	if err == nil {
		err = m.replaces(roster.Channel, event, m.roster.Event)
	}
	if err == nil {
		m.roster, m.unsaved = roster, true
		m.announce()
	}
	return err
}

func (m *memory) learnDelegation(event nostr.Event, now time.Time) error {
	for _, known := range m.delegations {
		if same(event, known.Event) {
			return nil
		}
	}
	d, err := protocol.ReadDelegation(event, now)
	if err == nil {
		err = m.replaces(d.Channel, event, m.delegations[d.Gateway].Event)
	}
	if err == nil {
		m.delegations[d.Gateway], m.unsaved = d, true
		m.announce()
	}
	return err
}

func (m *memory) replaces(channel string, event, known nostr.Event) error {
	switch {
	case channel != m.channel:
		return protocol.Misaddressed
	case !protocol.Newer(event, known):
		return protocol.Stale
	}
	return nil
}

func (m *memory) learnRevocation(event nostr.Event, now time.Time) error {
	if same(event, m.revocations[event.ID].Event) {
		return nil
	}
	held := 0
	for id, r := range m.revocations {
		if now.Sub(r.seen) > grudge {
			delete(m.revocations, id)
		} else if r.Event.PubKey == event.PubKey {
			held++
		}
	}
	if held >= maxRevocations && protocol.PublicKey(event.PubKey) != m.owner {
		return protocol.OverRate
	}
	r, err := protocol.ReadRevocation(event)
	if err == nil {
		m.revocations[event.ID] = revocation{r, now}
		m.announce()
	}
	return err
}

// same spares an event a second check.
func same(event, verified nostr.Event) bool {
	return verified.ID != "" && event.ID == verified.ID && event.Sig == verified.Sig && event.GetID() == verified.ID
}

func (m *memory) bar(session string, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.bars, func(_ string, at time.Time) bool { return now.Sub(at) > grudge })
	m.bars[session] = now
	m.announce()
}

func (m *memory) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// change returns a channel that is closed when something more is learnt.
func (m *memory) change() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

// save returns nil once the roster and the delegations would outlast a crash.
func (m *memory) save() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.unsaved {
		return nil
	}
	kept := memoryFile{Format: fileFormat}
	if m.roster.Event.ID != "" {
		kept.Events = append(kept.Events, m.roster.Event)
	}
	for _, gateway := range slices.Sorted(maps.Keys(m.delegations)) {
		kept.Events = append(kept.Events, m.delegations[gateway].Event)
	}
	text, err := json.Marshal(kept)
	if err == nil {
		err = wholefile.ReplaceDurably(m.path, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("keep the terminals' records: %w", err)
	}
	m.unsaved = false
	return nil
}

func (m *memory) members() []protocol.PublicKey {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.roster.Members
}

// mayAsk judges a request for a sandbox of this scope.
func (m *memory) mayAsk(scope protocol.Scope, request protocol.Request) error {
	standing, err := m.standing(scope, request)
	if err != nil {
		return err
	}
	return standing.MayAsk(request, time.Now())
}

// authorize judges a grant for a sandbox of this scope.
func (m *memory) authorize(scope protocol.Scope, request protocol.Request, grant protocol.Grant) error {
	standing, err := m.standing(scope, request)
	if err != nil {
		return err
	}
	return standing.Authorize(request, grant, time.Now())
}

func (m *memory) standing(scope protocol.Scope, request protocol.Request) (protocol.Standing, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := protocol.Standing{Owner: m.owner, Scope: scope, Roster: m.roster, Delegations: slices.Collect(maps.Values(m.delegations))}
	if _, barred := m.bars[request.Session]; barred {
		return s, protocol.Revoked
	}
	for _, r := range m.revocations {
		s.Revocations = append(s.Revocations, r.Revocation)
	}
	return s, nil
}

// revoked reports whether the owner or the requester took back a grant or its request,
// which a relay then no longer serves.
func (m *memory) revoked(grant protocol.Grant) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.revocations {
		signer := protocol.PublicKey(r.Event.PubKey)
		if (r.Target == grant.Event.ID || r.Target == grant.RequestID) && (signer == m.owner || signer == grant.Requester) {
			return true
		}
	}
	return false
}
