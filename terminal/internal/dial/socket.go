package dial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/wire"
)

const (
	pingEvery = 10 * time.Second
	// farewell is how long a relay gets to read the last messages of a client that leaves.
	farewell = 250 * time.Millisecond
)

var errLost = errors.New("the connection was lost")

// A socket is one WebSocket connection, with the calls that wait on it.
type socket struct {
	ws    *websocket.Conn
	life  context.Context
	end   context.CancelFunc
	drops *atomic.Uint64
	// Writes have a goroutine of their own, since a context that ends during one closes ws.
	outbox chan outgoing

	mu    sync.Mutex
	calls map[*call]struct{}
}

type outgoing struct {
	text    []byte
	written chan struct{}
}

// A taker gets an event and its size, and must not block. An error ends the call.
type taker func(event nostr.Event, size int) error

// A call is a published event or a subscription.
type call struct {
	id      string
	filters nostr.Filters
	take    taker // nil for a published event
	// answers has room for one nil (accepted, or the end of stored events) and one error.
	answers   chan error
	confirmed bool
}

func newSocket(ws *websocket.Conn, drops *atomic.Uint64) *socket {
	s := &socket{ws: ws, drops: drops, outbox: make(chan outgoing, 256), calls: map[*call]struct{}{}}
	s.life, s.end = context.WithCancel(context.Background())
	for _, loop := range []func(){s.read, s.write, s.ping} {
		go func() {
			loop()
			s.end()
			_ = ws.CloseNow()
		}()
	}
	return s
}

// leave says goodbye, as a bare close could reset the connection and lose what was last written.
func (s *socket) leave() {
	go func() {
		_ = s.ws.Close(websocket.StatusNormalClosure, "")
		s.end()
	}()
	select {
	case <-s.life.Done():
	case <-time.After(farewell):
		s.end()
	}
}

func (s *socket) read() {
	for {
		text, err := wire.Read(s.life, s.ws)
		if err != nil && !errors.Is(err, wire.ErrOversized) {
			return
		}
		if message, err := wire.Parse(text); err == nil {
			s.dispatch(message, len(text))
		} else {
			s.drops.Add(1)
		}
	}
}

func (s *socket) dispatch(m wire.Message, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Some relays refuse an event without naming it. Every waiting event then
	// counts as refused, and the connection starts afresh.
	unnamed := m.Label == wire.OK && m.ID == "" && !m.Accepted
	if unnamed {
		defer s.end()
	}
	for c := range s.calls {
		if (c.id != m.ID && !unnamed) || (c.take == nil) != (m.Label == wire.OK) {
			continue
		}
		var failure error
		switch {
		case m.Label == wire.Event && c.filters.Match(&m.Event):
			failure = c.take(m.Event, size)
		case m.Label == wire.Event:
			s.drops.Add(1)
		case m.Label == wire.End, m.Label == wire.OK && (m.Accepted || strings.HasPrefix(m.Reason, "duplicate:")):
			if !c.confirmed {
				c.confirmed = true
				c.answers <- nil
			}
		case m.Label == wire.OK, m.Label == wire.Closed:
			failure = fmt.Errorf("refused: %s", quoted(m.Reason))
		}
		if failure != nil {
			c.answers <- failure
			delete(s.calls, c)
		}
	}
}

func (s *socket) write() {
	for {
		select {
		case out := <-s.outbox:
			ctx, cancel := context.WithTimeout(s.life, patience)
			err := s.ws.Write(ctx, websocket.MessageText, out.text)
			cancel()
			if err != nil {
				return
			}
			close(out.written)
		case <-s.life.Done():
			return
		}
	}
}

// ping finds a connection that died in silence.
func (s *socket) ping() {
	for {
		select {
		case <-time.After(pingEvery):
			ctx, cancel := context.WithTimeout(s.life, patience)
			err := s.ws.Ping(ctx)
			cancel()
			if err != nil {
				return
			}
		case <-s.life.Done():
			return
		}
	}
}

// post queues a message. A relay that has let the queue fill is given up.
func (s *socket) post(m wire.Message) (written <-chan struct{}, err error) {
	text, err := m.Text()
	if err != nil {
		return nil, err
	}
	out := outgoing{text, make(chan struct{})}
	select {
	case s.outbox <- out:
	default:
		s.end()
	}
	return out.written, nil
}

// send returns once the message is written.
func (s *socket) send(ctx context.Context, m wire.Message) error {
	written, err := s.post(m)
	if err != nil {
		return err
	}
	select {
	case <-written:
		return nil
	case <-s.life.Done():
		return errLost
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *socket) expect(id string, filters nostr.Filters, take taker) *call {
	c := &call{id: id, filters: filters, take: take, answers: make(chan error, 2)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[c] = struct{}{}
	return c
}

// request subscribes under an id that cannot be guessed, so no answer is older than its question.
func (s *socket) request(filters nostr.Filters, take taker) (*call, error) {
	c := s.expect(rand.Text(), filters, take)
	if _, err := s.post(wire.Message{Label: wire.Request, ID: c.id, Filters: filters}); err != nil {
		s.forget(c)
		return nil, err
	}
	return c, nil
}

// forget ends a call. Its taker is not called afterwards.
func (s *socket) forget(c *call) {
	s.mu.Lock()
	delete(s.calls, c)
	s.mu.Unlock()
	if c.take != nil {
		_, _ = s.post(wire.Message{Label: wire.Close, ID: c.id})
	}
}

// await returns a call's next answer.
func (s *socket) await(ctx context.Context, c *call) error {
	select {
	case err := <-c.answers:
		return err
	case <-s.life.Done():
		if len(c.answers) > 0 {
			return <-c.answers
		}
		return errLost
	case <-ctx.Done():
		return fmt.Errorf("no answer: %w", ctx.Err())
	}
}
