package link

import (
	"slices"
	"time"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

// ackDelay is how long an acknowledgement waits for a packet to ride on, such as a
// key's echo. No packet waits for it.
const ackDelay = 40 * time.Millisecond

// An inbox holds a window of packets for the reader, and another that are not yet
// acknowledged, because they follow a gap or the reader is behind.
type inbox struct {
	ready    []protocol.Packet
	held     [window]*protocol.Packet // By seq, modulo the window.
	received uint64                   // All up to here is ready or read.
	told     uint64                   // The last acknowledgement sent.
	ackDue   time.Time
}

// put takes a packet whose seq is at most a window past received.
func (in *inbox) put(seq uint64, packet protocol.Packet, now time.Time) error {
	if seq <= in.received || in.held[seq%window] != nil {
		in.ackDue = now // The peer has not heard.
		return protocol.Repeated
	}
	in.held[seq%window] = &packet
	in.advance(now)
	return nil
}

func (in *inbox) take(now time.Time) (protocol.Packet, bool) {
	if len(in.ready) == 0 {
		return protocol.Packet{}, false
	}
	packet := in.ready[0]
	in.ready = slices.Delete(in.ready, 0, 1)
	in.advance(now)
	return packet, true
}

func (in *inbox) advance(now time.Time) {
	for len(in.ready) < window {
		slot := &in.held[(in.received+1)%window]
		if *slot == nil {
			return
		}
		in.ready, *slot = append(in.ready, **slot), nil
		in.received++
		if in.received-in.told >= window/2 {
			in.ackDue = now // The peer's window must not run dry.
		} else {
			in.ackDue = sooner(in.ackDue, now.Add(ackDelay))
		}
	}
}

// tell returns the acknowledgement for a frame that is about to be sent.
func (in *inbox) tell() uint64 {
	in.told, in.ackDue = in.received, time.Time{}
	return in.received
}

func (in *inbox) discard() { in.ready, in.held = nil, [window]*protocol.Packet{} }
