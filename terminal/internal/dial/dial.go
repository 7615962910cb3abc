// Package dial connects to any NIP-01 relay, and trusts it with nothing: what a
// relay sends costs bounded memory and time, and reaches no log. Events come in
// the relay's order and match the filters that asked for them, but they are NOT
// verified, so that a caller can apply a rate limit before any cryptography.
//
// go-nostr's own client cannot serve here. It reads and inflates messages of any
// size, logs whole events that match no filter, starts a goroutine for each
// event, and clears its connection while its writer may be using it.
package dial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/terminal/internal/wire"
)

const (
	// patience bounds every wait for the relay. A caller's context may be shorter.
	patience = 5 * time.Second
	// A query whose answer is larger than either of these fails.
	maxAnswerEvents, maxAnswerBytes = 2048, 4 << 20
	// backlog is how many events wait for a subscriber. Further ones are dropped.
	backlog = 256
	// The pause before subscribing again doubles from the first of these to the second.
	minPause, maxPause = 100 * time.Millisecond, 3 * time.Second
)

var errClosed = errors.New("the connection was closed")

// Conn is a connection to a relay, made again whenever it is needed and lost.
// It is safe for concurrent use.
type Conn struct {
	url, host string
	client    *http.Client
	life      context.Context
	end       context.CancelCauseFunc
	drops     atomic.Uint64

	turn    chan struct{} // a lock on current, for which a context can stop waiting
	current *socket
}

// New returns a Conn that connects on first use. If caFile is not empty, its
// certificates are trusted in place of the system's.
func New(url, caFile string) (*Conn, error) {
	u, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	client, err := httpClient(u, caFile)
	if err != nil {
		return nil, err
	}
	c := &Conn{url: u.String(), host: u.Host, client: client, turn: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Relay is like New, but connects at once. The Conn outlives ctx.
func Relay(ctx context.Context, url, caFile string) (*Conn, error) {
	c, err := New(url, caFile)
	if err != nil {
		return nil, err
	}
	if err := c.use(ctx, func(context.Context, *socket) error { return nil }); err != nil {
		c.Close()
		return nil, problem.Refused("%w", err).Hint("check the relay's address, and that it is running")
	}
	return c, nil
}

// Close ends the connection and its subscriptions.
func (c *Conn) Close() {
	c.end(errClosed)
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if c.current != nil {
		c.current.leave()
	}
}

// Drops counts the messages that were oversized, malformed, unlike their
// filters, or too many for a subscriber.
func (c *Conn) Drops() uint64 { return c.drops.Load() }

// Publish returns once the relay has accepted the event. An ephemeral event is
// only written, since not every relay answers one.
func (c *Conn) Publish(ctx context.Context, event nostr.Event) error {
	message := wire.Message{Label: wire.Event, Event: event}
	return c.use(ctx, func(ctx context.Context, s *socket) error {
		if wire.Ephemeral(event.Kind) {
			return s.send(ctx, message)
		}
		call := s.expect(event.ID, nil, nil)
		defer s.forget(call)
		if _, err := s.post(message); err != nil {
			return err
		}
		return s.await(ctx, call)
	})
}

// Query returns the stored events that match any of the filters. It fails
// unless the relay says that it has sent them all.
func (c *Conn) Query(ctx context.Context, filters ...nostr.Filter) ([]nostr.Event, error) {
	var events []nostr.Event
	err := c.use(ctx, func(ctx context.Context, s *socket) error {
		total := 0
		call, err := s.request(filters, func(event nostr.Event, size int) error {
			if total += size; total > maxAnswerBytes || len(events) == maxAnswerEvents {
				return errors.New("its answer is too large")
			}
			events = append(events, event)
			return nil
		})
		if err != nil {
			return err
		}
		defer s.forget(call)
		return s.await(ctx, call)
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// Subscribe delivers stored and new events until ctx ends or c is closed, and
// then closes the channel. It returns once the relay has confirmed the
// subscription or the first try has failed, and keeps subscribing again after
// any failure. So a stored event may come twice, and an ephemeral one never.
func (c *Conn) Subscribe(ctx context.Context, filters ...nostr.Filter) <-chan nostr.Event {
	events := make(chan nostr.Event, backlog)
	var take taker = func(event nostr.Event, _ int) error {
		select {
		case events <- event:
		default:
			c.drops.Add(1)
		}
		return nil
	}
	tried, markTried := context.WithCancel(context.Background())
	go func() {
		defer close(events)
		for pause := minPause; ; pause = min(2*pause, maxPause) {
			began := time.Now()
			c.follow(ctx, filters, take, markTried)
			if time.Since(began) > maxPause {
				pause = minPause
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			case <-c.life.Done():
				return
			}
		}
	}()
	<-tried.Done()
	return events
}

// follow holds one subscription for as long as it lasts.
func (c *Conn) follow(ctx context.Context, filters nostr.Filters, take taker, tried func()) {
	var on *socket
	var held *call
	err := c.use(ctx, func(ctx context.Context, s *socket) (err error) {
		if held, err = s.request(filters, take); err != nil {
			return err
		}
		on = s
		return s.await(ctx, held)
	})
	tried()
	if on == nil {
		return
	}
	defer on.forget(held)
	for err == nil {
		err = on.await(ctx, held)
	}
}

// use runs one exchange on a live socket, within patience.
func (c *Conn) use(ctx context.Context, exchange func(context.Context, *socket) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	s, err := c.connect(ctx)
	if err == nil {
		err = exchange(ctx, s)
	}
	if err != nil {
		return fmt.Errorf("the relay at %s: %w", c.host, err)
	}
	return nil
}

func (c *Conn) connect(ctx context.Context) (*socket, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := cmp.Or(context.Cause(c.life), ctx.Err()); err != nil {
		return nil, err
	}
	if c.current == nil || c.current.life.Err() != nil {
		ws, _, err := websocket.Dial(ctx, c.url, &websocket.DialOptions{HTTPClient: c.client}) //nolint:bodyclose // Dial closes it.
		if err != nil {
			return nil, fmt.Errorf("connect: %s", quoted(err.Error()))
		}
		c.current = newSocket(ws, &c.drops)
	}
	return c.current, nil
}

// quoted makes a relay's words fit for an error.
func quoted(text string) string { return safetext.Line(safetext.Clip(text, 300)) }
