package relay

import (
	"strings"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// maxSkew is how many seconds an event may be early, and a frame late.
	// A revocation is exempt, since a wrong clock must not keep a terminal open.
	maxSkew = 60
	// maxStored and maxTags bound any stored event but a roster.
	maxStored, maxTags = 8 << 10, 16

	duplicate = "duplicate: the relay has had this event"
)

// publish takes an event, or says in NIP-01's words why not. All that can be
// judged without cryptography is judged first.
func (r *Relay) publish(from *peer, event *nostr.Event) (refusal string, checked bool) {
	// What is taken must fit in a message to any subscriber, however its id is escaped.
	text, err := delivery{strings.Repeat("\x00", maxSubscriptionID), event}.message().Text()
	if err != nil || !modest(event, len(text)) {
		r.count(&r.drops.Oversized)
		return "invalid: the event is too large", false
	}
	r.mu.Lock()
	refusal = r.screen(event)
	r.mu.Unlock()
	if refusal != "" {
		return refusal, false
	}
	if protocol.Verify(*event) != nil {
		r.count(&r.drops.Forged)
		return "invalid: bad id or signature", true
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal := r.screen(event); refusal != "" { // The lock was let go.
		return refusal, true
	}
	if event.Kind == protocol.KindFrame {
		r.frames.add(event.ID)
	} else if err := r.store.add(event, r.now()); err != nil {
		r.drops.Refused++
		return "error: " + err.Error(), true
	}
	from.writer = author(event)
	for _, p := range r.peers {
		p.offer(event)
	}
	return "", true
}

func modest(event *nostr.Event, size int) bool {
	if event.Kind == protocol.KindRoster {
		return len(event.Tags) <= protocol.MaxMembers+maxTags
	}
	return len(event.Tags) <= maxTags && (size <= maxStored || event.Kind == protocol.KindFrame)
}

// screen judges what an event claims, under the relay's lock.
func (r *Relay) screen(event *nostr.Event) (refusal string) {
	now, frame := r.now(), event.Kind == protocol.KindFrame
	counter := &r.drops.Stale
	switch {
	case !r.store.mayWrite(author(event)):
		counter, refusal = &r.drops.Refused, "restricted: the author is not on the owner's roster"
	case !r.store.takes(event):
		counter, refusal = &r.drops.Refused, "blocked: the relay takes no such event from this author"
	case event.CreatedAt > now+maxSkew && event.Kind != protocol.KindRevocation, frame && event.CreatedAt < now-maxSkew:
		refusal = "invalid: the event's time is too far from the relay's"
	case expired(event, now):
		refusal = "invalid: the event has expired"
	case frame && r.frames.has(event.ID), !frame && r.store.events.has(event.ID):
		refusal = duplicate
	case !frame && r.store.events.overrule(event):
		refusal = "invalid: the event has been replaced or deleted"
	default:
		return ""
	}
	*counter++
	return refusal
}

// recent remembers the ids of the last few thousand frames, so that a reader
// cannot use up a terminal's rate limit by publishing them again.
type recent struct{ newer, older map[string]bool }

func (r *recent) has(id string) bool { return r.newer[id] || r.older[id] }

func (r *recent) add(id string) {
	if r.newer == nil || len(r.newer) == 8192 {
		r.newer, r.older = map[string]bool{}, r.newer
	}
	r.newer[id] = true
}
