package link

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	sendTimeout = time.Second
	closeGrace  = 250 * time.Millisecond
)

// run sends every frame. Each is published apart, so that a relay which is slow to
// confirm one does not hold back the next.
func (l *Link) run() {
	defer close(l.stopped)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var publishing sync.WaitGroup
	pace := rate.NewLimiter(maxRate-window, window) // With its burst, maxRate in any second.
	for serial := uint64(0); ; serial++ {
		// Pacing comes before the choice of a frame, which so takes all that has gathered.
		if missing := 1 - pace.Tokens(); missing > 0 {
			time.Sleep(time.Duration(missing*float64(time.Second)/float64(pace.Limit())) + time.Microsecond)
		}
		frame, ok := l.nextFrame()
		if !ok {
			break
		}
		pace.Reserve()
		event, err := l.conversation.Seal(frame, serial, time.Now())
		publishing.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, sendTimeout)
			defer cancel()
			if err != nil || l.publish(ctx, event) != nil {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.drops[protocol.Unsent]++
			}
		})
	}
	defer time.AfterFunc(closeGrace, cancel).Stop()
	publishing.Wait()
}

// nextFrame waits until a frame is due, or none ever will be.
func (l *Link) nextFrame() (protocol.Frame, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		now := time.Now()
		if l.out.exhausted(now) {
			l.end(ErrLost)
		}
		if l.err != nil {
			owed := !l.in.ackDue.IsZero()
			return protocol.Frame{Ack: l.in.tell(), Packet: protocol.Packet{Type: protocol.Ack}}, owed
		}
		if seq, packet := l.out.next(now); seq != 0 {
			l.notify()
			return protocol.Frame{Seq: seq, Ack: l.in.tell(), Packet: packet}, true
		}
		if reached(l.in.ackDue, now) {
			return protocol.Frame{Ack: l.in.tell(), Packet: protocol.Packet{Type: protocol.Ack}}, true
		}
		l.sleep(sooner(l.in.ackDue, l.out.repeatDue))
	}
}

// sleep gives up the lock until the next change or the deadline.
func (l *Link) sleep(deadline time.Time) {
	changed := l.changed
	l.mu.Unlock()
	defer l.mu.Lock()
	var alarm <-chan time.Time
	if !deadline.IsZero() {
		alarm = time.After(time.Until(deadline))
	}
	select {
	case <-changed:
	case <-alarm:
	}
}

// In reached and sooner, the zero time is never.

func reached(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

func sooner(a, b time.Time) time.Time {
	if a.IsZero() || reached(b, a) {
		return b
	}
	return a
}
