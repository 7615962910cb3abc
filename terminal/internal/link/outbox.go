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

	repeatsInARow int // How many acknowledgements running were of repeated frames.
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
	o.flying = append(o.flying, flight{packet: packet, sent: now})
	o.watchOldest()
	return o.sent(), packet
}

// watchOldest times the first repeat of the oldest frame.
func (o *outbox) watchOldest() {
	if len(o.flying) == 0 {
		o.repeatDue = time.Time{}
	} else if oldest := o.flying[0]; !oldest.repeated {
		o.repeatDue = oldest.sent.Add(o.patience)
		if len(o.flying) > 1 && o.patience < retryAfter {
			// The peer acknowledges a second frame at once.
			o.repeatDue = sooner(o.repeatDue, o.flying[1].sent.Add(o.patience-ackDelay))
		}
	}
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
	o.measure(now.Sub(landed[len(landed)-1].sent), landed[0].repeated)
	o.flying = slices.Delete(o.flying, 0, len(landed))
	o.acknowledged, o.retries = ack, 0
	o.watchOldest()
}

// measure learns from how long an acknowledgement took. After a repeat that tells
// only how long a round trip takes at most, which counts if repeats keep coming:
// the relay has then become slower, and is not losing frames.
func (o *outbox) measure(sample time.Duration, repeated bool) {
	if o.repeatsInARow++; !repeated {
		o.repeatsInARow = 0
	}
	if o.roundTrip == 0 || o.repeatsInARow >= window {
		o.roundTrip = sample
	} else if !repeated {
		o.roundTrip += (sample - o.roundTrip) / 8
	}
	o.patience = min(leastPatience+2*o.roundTrip, retryAfter)
}
