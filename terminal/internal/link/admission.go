package link

import (
	"strings"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

// horizon is how many of the peer's tickets are known on each side of its newest.
// A peer's retries end long before it has lost that many events in a row.
const horizon = 128

// An admission decides, before any cryptography, which events are worth it.
//
// One budget for all would let anyone who copies the peer's key and tags use it up. So
// each frame shows a ticket that only the two ends can foresee, and the peer's budget
// pays only for the first showing of each. Whoever copies a ticket has seen its frame,
// which in the ordinary course has by then arrived and spent it. A relay can put copies
// first, and these fall to a spare budget; by draining that too, it achieves no more
// than by dropping the frame.
//
// The draft has no tickets. A peer that has shown none is served from the spare budget.
type admission struct {
	conversation *protocol.Conversation

	mu          sync.Mutex
	peer, spare *rate.Limiter
	tickets     map[string]ticket
	issued      [2 * horizon]string // By serial, modulo its length.
	serials     uint64              // How many were issued.
	ticketed    bool                // The peer has shown one.

	// The ids of the peer's events, for as long as they could pass as fresh.
	seen, seenBefore map[string]bool
	seenSince        time.Time
}

type ticket struct {
	serial uint64
	shown  bool
}

func newAdmission(conversation *protocol.Conversation) *admission {
	a := &admission{
		conversation: conversation, tickets: map[string]ticket{},
		peer: rate.NewLimiter(maxRate, maxRate), spare: rate.NewLimiter(maxRate, maxRate),
	}
	a.issue(horizon)
	return a
}

func (a *admission) admit(event nostr.Event, now time.Time) (protocol.Frame, error) {
	if err := a.conversation.Screen(event, now); err != nil {
		return protocol.Frame{}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen[event.ID] || a.seenBefore[event.ID] {
		return protocol.Frame{}, protocol.Repeated
	}
	name, budget := protocol.TicketOf(event), a.spare
	t, known := a.tickets[name]
	if !known && a.ticketed {
		return protocol.Frame{}, protocol.Forged
	} else if known && !t.shown {
		budget = a.peer
	}
	if !budget.AllowN(now, 1) {
		return protocol.Frame{}, protocol.OverRate
	}
	if known {
		a.tickets[name] = ticket{t.serial, true}
	}

	frame, err := a.conversation.Open(event, now)
	if err != nil {
		return protocol.Frame{}, err
	}
	a.remember(event.ID, now)
	if known {
		a.ticketed = true
		delete(a.tickets, name)
		a.issue(t.serial + 1 + horizon)
	}
	return frame, nil
}

// issue learns the tickets below a serial, and forgets as many old ones.
func (a *admission) issue(below uint64) {
	for ; a.serials < below; a.serials++ {
		slot := &a.issued[a.serials%uint64(len(a.issued))]
		delete(a.tickets, *slot)
		*slot = a.conversation.PeerTicket(a.serials)
		a.tickets[*slot] = ticket{serial: a.serials}
	}
}

func (a *admission) remember(id string, now time.Time) {
	if now.Sub(a.seenSince) > protocol.MaxFrameAge+time.Second {
		a.seen, a.seenBefore, a.seenSince = map[string]bool{}, a.seen, now
	}
	a.seen[strings.Clone(id)] = true // The id may be a slice of a whole message.
}
