package keeper

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

// Status is what a keeper knows. It has no terminal's bytes, and spells keys as npubs.
type Status struct {
	// Fault says why no terminal can open now.
	Fault     error
	Sandboxes []string
	Pending   []Pending
	Live      []Live
	Drops     map[string]uint64
}

// Pending is a request that may be put to the owner, and has had no terminal.
type Pending struct {
	Session, Sandbox, Requester string
	Expires                     time.Time
	Approved                    bool
}

// Live is an open terminal.
type Live struct {
	Session, Sandbox, Requester string
	Opened, Expires             time.Time
	BytesIn, BytesOut           int64
}

// Status asks nothing of the relay.
func (k *Keeper) Status() Status {
	k.forget()
	k.mu.Lock()
	status := Status{Fault: k.fault, Drops: k.drops.counts()}
	threads, requests := maps.Clone(k.threads), maps.Clone(k.requests)
	var grants []protocol.Grant
	for _, p := range k.passes {
		grants = append(grants, p.grant)
		if s := p.session; s != nil && s.shell != nil {
			in, out := s.shell.Bytes()
			status.Live = append(status.Live, Live{s.grant.Session, s.thread.Name, s.grant.Requester.Npub(), s.opened, s.grant.ExpiresAt, in, out})
			if l := s.link.Load(); l != nil {
				for cause, n := range l.Drops() {
					status.Drops[string(cause)] += n
				}
			}
		}
	}
	k.mu.Unlock()

	for _, t := range threads {
		status.Sandboxes = append(status.Sandboxes, t.Name)
	}
	for _, request := range requests {
		if t := threads[request.Scope.Thread]; t != nil {
			approved := slices.ContainsFunc(grants, func(g protocol.Grant) bool {
				return g.RequestID == request.Event.ID && k.memory.authorize(t.root.Scope, request, g) == nil
			})
			status.Pending = append(status.Pending, Pending{request.Session, t.Name, request.Requester.Npub(), request.ExpiresAt, approved})
		}
	}
	slices.Sort(status.Sandboxes)
	slices.SortFunc(status.Pending, func(a, b Pending) int { return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.Session, b.Session)) })
	slices.SortFunc(status.Live, func(a, b Live) int { return cmp.Compare(a.Sandbox, b.Sandbox) })
	return status
}

// End bars a session, known yet or not, whatever the relay says. If its terminal was open,
// End returns true once its processes are gone.
func (k *Keeper) End(ctx context.Context, id string) (wasLive bool, err error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return false, problem.Input("%.64q is not a session's id", id).Hint("`sequester terminal list` shows them")
	}
	var ending []*session
	k.mu.Lock()
	for _, p := range k.passes {
		if s := p.session; s != nil && s.grant.Session == parsed.String() {
			s.end(protocol.Revoked)
			ending, wasLive = append(ending, s), wasLive || s.shell != nil
		}
	}
	k.memory.bar(parsed.String(), time.Now())
	k.mu.Unlock()
	for _, s := range ending {
		select {
		case <-s.done:
			if s.unclean != nil {
				return false, fmt.Errorf("the session is barred, but its terminal did not close cleanly: %w", s.unclean)
			}
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	return wasLive, nil
}

// drops counts the events that were dropped.
type drops struct {
	mu      sync.Mutex
	byCause map[string]uint64
}

// note counts err, unless it is nil, and returns it.
func (d *drops) note(err error) error {
	if err != nil {
		d.add(protocol.CauseOf(err), 1)
	}
	return err
}

func (d *drops) add(cause protocol.Cause, n uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byCause == nil {
		d.byCause = map[string]uint64{}
	}
	d.byCause[string(cause)] += n
}

func (d *drops) addAll(counts map[protocol.Cause]uint64) {
	for cause, n := range counts {
		d.add(cause, n)
	}
}

func (d *drops) counts() map[string]uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	counts := map[string]uint64{}
	maps.Copy(counts, d.byCause)
	return counts
}
