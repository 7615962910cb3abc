package link

import (
	"slices"
	"time"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// A frame is retried maxRetries times, retryAfter apart. Before those come a few
	// earlier repeats, timed by the round trip, so that a loss is not a second's pause.
	retryAfter    = time.Second
	maxRetries    = 5
	firstPatience = retryAfter / 4
	leastPatience = ackDelay + 10*time.Millisecond
)

// An outbox holds a window of packets that were sent, and another that wait their turn.
// Only the oldest is ever repeated, since the peer keeps those after a gap.
type outbox struct {
	acknowledged uint64
	flying       []flight
	queue        []protocol.Packet

	roundTrip time.Duration // Smoothed.
	patience  time.Duration // It doubles at each repeat, up to retryAfter.
	repeatDue time.Time
	retries   int
}

type flight struct {
	packet   protocol.Packet
	sent     time.Time
	repeated bool
}

func (o *outbox) sent() uint64 { return o.acknowledged + uint64(len(o.flying)) }

func (o *outbox) empty() bool { return len(o.flying) == 0 && len(o.queue) == 0 }

func (o *outbox) queuePacket(packet protocol.Packet) bool {
	if len(o.queue) == window {
		return false
	}
	o.queue = append(o.queue, packet)
	return true
}

// queueData returns how many bytes it had room for.
func (o *outbox) queueData(data []byte) (taken int) {
	for taken < len(data) {
		if n := len(o.queue); n == 0 || o.queue[n-1].Type != protocol.Data || len(o.queue[n-1].Data) == protocol.MaxData {
			if !o.queuePacket(protocol.Packet{Type: protocol.Data}) {
				break
			}
		}
		last := &o.queue[len(o.queue)-1]
		n := min(len(data)-taken, protocol.MaxData-len(last.Data))
		last.Data = append(last.Data, data[taken:taken+n]...)
		taken += n
	}
	return taken
}

// next returns the packet to send now, or a seq of 0.
func (o *outbox) next(now time.Time) (seq uint64, packet protocol.Packet) {
	if reached(o.repeatDue, now) {
		if o.patience == retryAfter {
			o.retries++
		}
		o.patience = min(2*o.patience, retryAfter)
		o.repeatDue = now.Add(o.patience)
		o.flying[0].repeated = true
		return o.acknowledged + 1, o.flying[0].packet
	}
	if len(o.queue) == 0 || len(o.flying) == window {
		return 0, protocol.Packet{}
	}
	packet = o.queue[0]
	o.queue = slices.Delete(o.queue, 0, 1)
	if o.flying = append(o.flying, flight{packet: packet, sent: now}); len(o.flying) == 1 {
		o.repeatDue = now.Add(o.patience)
	}
	return o.sent(), packet
}

func (o *outbox) exhausted(now time.Time) bool {
	return o.retries == maxRetries && reached(o.repeatDue, now)
}

// acknowledge takes the peer's word that it has all up to ack, which is at most sent.
func (o *outbox) acknowledge(ack uint64, bare bool, now time.Time) {
	if ack <= o.acknowledged {
		// A peer whose reader has paused answers each repeat so. It is not lost.
		if bare && ack == o.acknowledged {
			o.retries = 0
		}
		return
	}
	landed := o.flying[:ack-o.acknowledged]
	// After a repeat it is not known which copy was answered, so nothing is measured.
	if !landed[0].repeated {
		sample := now.Sub(landed[len(landed)-1].sent)
		if o.roundTrip == 0 {
			o.roundTrip = sample
		}
		o.roundTrip += (sample - o.roundTrip) / 8
		o.patience = min(leastPatience+2*o.roundTrip, retryAfter)
	}
	o.flying = slices.Delete(o.flying, 0, len(landed))
	o.acknowledged, o.retries, o.repeatDue = ack, 0, time.Time{}
	if len(o.flying) > 0 {
		o.repeatDue = now.Add(o.patience)
	}
}
