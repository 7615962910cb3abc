package jet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sequester/sequester/internal/problem"
)

// A request is sent again after a wait that doubles between these.
const (
	firstResend = 500 * time.Millisecond
	lastResend  = 2 * time.Second
)

// SpokeOptions are a worker's.
type SpokeOptions struct {
	Options
	Daemon string // its public key
}

// Spoke is a worker's side. It is safe for concurrent use.
type Spoke struct {
	*link
	calls     sync.Map // *call, by the subject of its reply
	consumers sync.Map // jetstream.Consumer, by lane
}

// Dial connects to NATS. The daemon need not be running.
func Dial(ctx context.Context, options SpokeOptions) (*Spoke, error) {
	if err := CheckKey(options.Daemon); err != nil {
		return nil, fmt.Errorf("the daemon's key: %w", err)
	}
	l, err := connect(ctx, options.Options, names(options.Daemon))
	if err != nil {
		return nil, err
	}
	s := &Spoke{link: l}
	if _, err = l.conn.Subscribe(l.replies(l.id.key)+"*", s.receive); err == nil {
		err = l.conn.Publish(l.ask(l.id.key), nil) // It is no frame, and only tries the permission.
	}
	if err == nil {
		err = l.settle()
	}
	if err != nil {
		l.conn.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the connection, and with it every Ask.
func (s *Spoke) Close() { s.close() }

// call is a request that waits for its reply.
type call struct {
	expected envelope
	id       callID
	assembly // only for receive, which never runs twice at once

	done     chan outcome
	arriving atomic.Bool           // a frame has come since the last look
	obstacle atomic.Pointer[error] // the latest hint at why no reply has come
}

type outcome struct {
	reply []byte
	err   error
}

// Ask sends request, again and again, until the daemon's reply to any of the tries has come
// or ctx ends. Nothing unsigned can end it sooner. The daemon may see the request many
// times, even after Ask has returned. The caller must not change request afterwards.
func (s *Spoke) Ask(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) > MaxMessage {
		return nil, fmt.Errorf("a request of %d bytes: %w", len(request), ErrTooLarge)
	}
	c := &call{done: make(chan outcome, 1)}
	_, _ = rand.Read(c.id[:]) // It never fails.
	m := envelope{from: s.id.key, to: string(s.names)}.enclose(c.id, request)
	c.expected = envelope{from: m.to, to: m.from, request: &m.head.Digest}
	inbox := s.reply(s.id.key, c.id)
	s.calls.Store(inbox, c)
	defer s.calls.Delete(inbox)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.repeat(ctx, c, m, inbox) // A write to a server that hangs heeds no context.
	select {
	case o := <-c.done:
		return o.reply, o.err
	case <-ctx.Done():
		if obstacle := c.obstacle.Load(); obstacle != nil {
			return nil, fmt.Errorf("no reply from the daemon: %w (%w)", *obstacle, context.Cause(ctx))
		}
		return nil, fmt.Errorf("no reply from the daemon: %w", context.Cause(ctx))
	}
}

func (s *Spoke) repeat(ctx context.Context, c *call, m message, inbox string) {
	transit := time.Duration(len(m.body)>>20) * 250 * time.Millisecond
	for wait := firstResend; ; wait = min(2*wait, lastResend) {
		if !c.arriving.Swap(false) {
			switch err := s.send(ctx, m, s.ask(s.id.key), inbox); {
			case errors.Is(err, nats.ErrConnectionClosed):
				c.finish(nil, errors.Join(err, s.conn.LastError()))
				return
			case err != nil && ctx.Err() == nil:
				c.obstacle.Store(new(errDisconnected()))
			}
		}
		if !pause(ctx, wait+transit) {
			return
		}
	}
}

func (s *Spoke) receive(msg *nats.Msg) {
	waiting, ok := s.calls.Load(msg.Subject)
	if !ok {
		return
	}
	c := waiting.(*call)
	switch f, isFrame := parseFrame(msg.Data); {
	case msg.Header.Get(notEnrolled) != "":
		err := error(problem.Refused("the daemon seems not to know this worker").Hint("enrol the key %s there", s.id.key))
		c.obstacle.Store(&err)
		s.warn("not enrolled", err)
	case msg.Header.Get("Status") == "503":
		c.obstacle.Store(new(error(problem.Refused("no daemon listens").Hint("start the daemon whose key is %s", string(s.names)))))
	case !isFrame || f.Call != c.id || !c.expected.holds(f):
		s.warn("dropped a forged reply", errors.New("it is not the daemon's answer to this request"))
	case f.Size == oversized:
		c.finish(nil, fmt.Errorf("the daemon's reply: %w", ErrTooLarge))
	default:
		c.arriving.Store(true)
		if reply, whole := c.add(f); whole {
			c.finish(reply, nil)
		}
	}
}

// finish lets the first outcome stand.
func (c *call) finish(reply []byte, err error) {
	select {
	case c.done <- outcome{reply, err}:
	default:
	}
}
