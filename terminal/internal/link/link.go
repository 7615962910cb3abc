// Package link makes a reliable, ordered stream of packets out of encrypted frames
// that a relay may drop, repeat, reorder or forge. Its memory is bounded, and nothing
// that is delivered to it can end it: only Close can, or a peer that stays silent.
package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// window is how many frames may be unacknowledged. Full ones make 64 KiB.
	window = 4
	// maxRate is the most frames in any second, with acknowledgements and repeats.
	maxRate = 64
)

// The two ways in which a link ends.
var (
	ErrLost   = errors.New("the other end of the terminal does not answer")
	ErrClosed = errors.New("the terminal is closed")
)

// Options say who speaks with whom, and how.
type Options struct {
	Key   protocol.Key
	Peer  protocol.PublicKey
	Scope protocol.Scope
	Grant string // The grant's id.
	Claim string // The attach's, from protocol.NewClaim.

	// Send publishes an event. It is called concurrently, and must return once its
	// context ends. An error counts as a lost frame.
	Send func(context.Context, nostr.Event) error
}

// A Link is one end of a stream. Its methods may be called concurrently.
type Link struct {
	conversation *protocol.Conversation
	publish      func(context.Context, nostr.Event) error
	admission    *admission
	done         chan struct{} // Closed when err is set.
	stopped      chan struct{} // Closed when no goroutine is left.

	mu      sync.Mutex
	changed chan struct{} // Closed and replaced at each change below.
	out     outbox
	in      inbox
	drops   map[protocol.Cause]uint64
	err     error
}

// New starts a link, which must be closed.
func New(o Options) (*Link, error) {
	conversation, err := protocol.NewConversation(o.Key, o.Peer, o.Scope, o.Grant, o.Claim)
	if err != nil {
		return nil, err
	}
	l := &Link{
		conversation: conversation, publish: o.Send, admission: newAdmission(conversation),
		done: make(chan struct{}), stopped: make(chan struct{}), changed: make(chan struct{}),
		out: outbox{patience: firstPatience}, drops: map[protocol.Cause]uint64{},
	}
	go l.run()
	return l, nil
}

// Deliver takes any event from the relay, or drops and counts it. It waits for
// neither the network nor the reader.
func (l *Link) Deliver(event nostr.Event) {
	frame, err := l.admission.admit(event, time.Now())
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		err = l.take(frame, time.Now())
	}
	if err != nil {
		l.drops[protocol.CauseOf(err)]++
	}
}

func (l *Link) take(frame protocol.Frame, now time.Time) error {
	if l.err != nil {
		return protocol.Stale
	}
	if frame.Ack > l.out.sent() || frame.Seq > l.in.received+window {
		return protocol.OutOfWindow
	}
	defer l.notify()
	l.out.acknowledge(frame.Ack, frame.Seq == 0, now)
	if frame.Seq == 0 {
		return nil // It is never answered, so acknowledgements cannot loop.
	}
	return l.in.put(frame.Seq, frame.Packet, now)
}

// Send queues a packet, waiting while the queue is full. Data is a stream of bytes: it
// may have any length, and is copied, split and joined. After an error, a part of it
// may have been queued.
func (l *Link) Send(ctx context.Context, packet protocol.Packet) error {
	if packet.Type == protocol.Data {
		rest := packet.Data
		return l.await(ctx, func() bool {
			if l.err != nil {
				return false
			}
			if taken := l.out.queueData(rest); taken > 0 {
				rest = rest[taken:]
				l.notify()
			}
			return len(rest) == 0
		})
	}
	if packet.Type == protocol.Ack || packet.Check() != nil {
		return fmt.Errorf("cannot send the %v", packet)
	}
	return l.await(ctx, func() bool {
		queued := l.err == nil && l.out.queuePacket(packet)
		if queued {
			l.notify()
		}
		return queued
	})
}

// Receive returns the peer's next packet, which is never an Ack. What arrived before
// the link was lost can still be read, but nothing can after Close.
func (l *Link) Receive(ctx context.Context) (packet protocol.Packet, err error) {
	err = l.await(ctx, func() (found bool) {
		if packet, found = l.in.take(time.Now()); found {
			l.notify()
		}
		return found
	})
	return packet, err
}

// Flush waits until the peer has acknowledged all that was sent.
func (l *Link) Flush(ctx context.Context) error { return l.await(ctx, l.out.empty) }

// Close ends the link within a quarter of a second. It sends an acknowledgement that
// is still owed, and nothing else: to say goodbye, Send a Close packet and Flush.
func (l *Link) Close() {
	l.mu.Lock()
	l.end(ErrClosed)
	l.in.discard()
	l.mu.Unlock()
	<-l.stopped
}

// Done is closed when the link has ended.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err returns ErrLost or ErrClosed once the link has ended.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Drops counts the events dropped so far.
func (l *Link) Drops() map[protocol.Cause]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.drops)
}

// await calls try, under the lock, at each change until it succeeds.
func (l *Link) await(ctx context.Context, try func() bool) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		succeeded := try()
		changed, err := l.changed, l.err
		l.mu.Unlock()
		if succeeded {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *Link) notify() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Link) end(err error) {
	if l.err == nil {
		l.err = err
		close(l.done)
		l.notify()
	}
}
