package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/terminal/internal/link"
	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/tty"
)

const (
	// heartbeat is how often the size is repeated, so that each end notices the other's loss.
	heartbeat = 5 * time.Second
	// grace is how long the agent's last frames, and its own word on expiry, are waited for.
	grace = 2 * time.Second
	// Typing waits in a queue, so that the escape is seen while the sandbox does not read.
	queuedReads, queuePatience = 1024, 10 * time.Second
)

// A stream joins the user's terminal to a link.
type stream struct {
	grant  protocol.Grant
	claim  string
	events <-chan nostr.Event
	link   *link.Link
	tty    *tty.TTY

	opened   chan struct{} // closed once the agent has taken this claim
	openOnce sync.Once
	in, out  atomic.Uint64

	over     chan struct{} // closed once the agent has announced the end
	overOnce sync.Once
	revoke   func(context.Context) error
}

// run returns why the terminal ended, once the user's is restored.
func (s *stream) run(signalled context.Context) (why error) {
	ctx, end := context.WithCancelCause(context.WithoutCancel(signalled))
	defer func() {
		end(nil)
		if err := s.tty.Restore(); err != nil {
			why = fmt.Errorf("%w; restore the terminal: %w", why, err)
		}
		s.sayGoodbye(why)
	}()
	defer context.AfterFunc(signalled, func() { end(interrupted) })()
	defer time.AfterFunc(time.Until(s.grant.ExpiresAt)+grace, func() { end(ending(protocol.Expired)) }).Stop()

	typed := make(chan []byte, queuedReads)
	for _, part := range []func() error{
		func() error { return s.listen(end) },
		func() error { return s.show(ctx) },
		func() error { return s.readKeys(typed) },
		func() error { return s.send(ctx, typed) },
	} {
		go func() {
			defer func() {
				if fault := recover(); fault != nil {
					end(fmt.Errorf("internal error (%T)", fault)) // Its value may hold terminal bytes.
				}
			}()
			end(part())
		}()
	}
	<-ctx.Done()
	if why = context.Cause(ctx); errors.Is(why, link.ErrLost) {
		return lost
	}
	return why
}

// sayGoodbye spares the agent the wait for a heartbeat, if it was this side that ended.
// The goodbye comes after all that was typed, which a program may be leaving unread. So if
// the agent does not announce the end, the request is taken back, which waits for nothing.
func (s *stream) sayGoodbye(why error) {
	if end, known := errors.AsType[ending](why); known && !slices.Contains([]ending{left, interrupted, unread}, end) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace/2)
	defer cancel()
	_ = s.link.Send(ctx, protocol.Packet{Type: protocol.Close})
	select {
	case <-s.over:
		return
	case <-ctx.Done():
	}
	select {
	case <-s.opened:
		ctx, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		_ = s.revoke(ctx) // Where the relay fails, the agent ends the terminal by itself.
	default: // The grant may be unspent, or another attach's.
	}
}

func (s *stream) open() { s.openOnce.Do(func() { close(s.opened) }) }

// listen goes on after the end, for the answer to the goodbye.
func (s *stream) listen(end func(error)) error {
	statuses := rate.NewLimiter(16, 16)
	for event := range s.events {
		if event.Kind == protocol.KindFrame {
			s.link.Deliver(event)
			continue
		}
		if !statuses.Allow() {
			continue
		}
		status, err := protocol.ReadStatus(event, time.Now())
		if err != nil || status.Grant.Event.ID != s.grant.Event.ID {
			continue
		}
		if status.Stage == protocol.Ended {
			s.overOnce.Do(func() { close(s.over) })
		}
		switch reason := ending(status.Reason); {
		case status.Stage == protocol.Accepted && status.Claim == s.claim:
			s.open()
		case status.Stage == protocol.Accepted:
			end(used)
		case reason == exited: // The last output may not be shown yet.
			time.AfterFunc(grace, func() { end(exited) })
		default:
			end(reason)
		}
	}
	return lost
}

func (s *stream) show(ctx context.Context) error {
	for {
		packet, err := s.link.Receive(ctx)
		if err != nil {
			return err
		}
		if packet.Type == protocol.Close {
			return ending(packet.Reason)
		}
		s.open()
		s.out.Add(uint64(len(packet.Data)))
		if err := s.tty.Show(packet.Data); err != nil {
			return fmt.Errorf("write to the terminal: %w", err)
		}
	}
}

func (s *stream) readKeys(typed chan<- []byte) error {
	for {
		keys, err := s.tty.Typed()
		if errors.Is(err, tty.ErrLeft) {
			return left
		} else if err != nil {
			return fmt.Errorf("read from the terminal: %w", err)
		}
		select {
		case typed <- keys:
		case <-time.After(queuePatience):
			return unread
		}
	}
}

func (s *stream) send(ctx context.Context, typed <-chan []byte) error {
	size := func(as protocol.PacketType) error {
		rows, cols := s.tty.Size(protocol.MaxSize)
		return s.link.Send(ctx, protocol.Packet{Type: as, Rows: rows, Cols: cols})
	}
	err := size(protocol.Open)
	if err != nil {
		return err
	}
	select {
	case <-s.opened:
	case <-ctx.Done():
	}
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for err == nil {
		select {
		case keys := <-typed:
			s.in.Add(uint64(len(keys)))
			err = s.link.Send(ctx, protocol.Packet{Type: protocol.Data, Data: keys})
		case <-s.tty.Resized:
			err = size(protocol.Resize)
		case <-beat.C:
			err = size(protocol.Resize)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}
