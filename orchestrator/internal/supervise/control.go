package supervise

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/unixsocket"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// A chain's socket takes one order for each connection, and gives one reply, both in JSON.
// Only its folder says who may use it.
type (
	order struct {
		// Restart is empty in a question.
		Restart []string `json:"restart,omitempty"`
	}
	reply struct {
		Services []wire.BotService `json:"services"`
		Failure  string            `json:"failure,omitempty"`
		Hints    []string          `json:"hints,omitempty"`
	}
)

const (
	maxMessageBytes = 1 << 20
	messageTime     = 10 * time.Second
)

// ErrNotUp means that no chain listens on a socket.
var ErrNotUp = errors.New("`bot up` is not running it")

// Listen lets a Remote reach the chain, until the returned function is called. That
// waits for the replies in hand, so call it once Run has returned.
func (c *Chain) Listen(path string) (stop func(), err error) {
	bound, err := edge.ListenUnix(path, "SEQUESTER_HOME", edge.Limits{})
	if err != nil {
		return nil, err
	}
	listener := bound.Listener // It needs none of the limits that are for strangers.
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { c.obey(conn) })
		}
	})
	return func() {
		_ = listener.Close()
		serving.Wait()
	}, nil
}

func (c *Chain) obey(conn net.Conn) {
	defer conn.Close()
	var o order
	_ = conn.SetReadDeadline(time.Now().Add(messageTime))
	if json.NewDecoder(io.LimitReader(conn, maxMessageBytes)).Decode(&o) != nil {
		return
	}
	var r reply
	if len(o.Restart) > 0 {
		if err := c.Restart(o.Restart); err != nil {
			r.Failure, r.Hints = err.Error(), problem.Hints(err)
		}
	}
	r.Services = c.Services()
	_ = conn.SetWriteDeadline(time.Now().Add(messageTime))
	_ = json.NewEncoder(conn).Encode(r) // If the client has left, there is nobody to tell.
}

// Remote is the socket of a chain in another process.
type Remote string

// Services is the chain's.
func (r Remote) Services(ctx context.Context) ([]wire.BotService, error) {
	ctx, cancel := context.WithTimeout(ctx, messageTime)
	defer cancel()
	return r.ask(ctx, order{})
}

// Restart is the chain's.
func (r Remote) Restart(ctx context.Context, services []string) error {
	_, err := r.ask(ctx, order{Restart: services})
	return err
}

func (r Remote) ask(ctx context.Context, o order) ([]wire.BotService, error) {
	conn, err := unixsocket.Dial(ctx, string(r))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNotUp
	}
	var got reply
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err = json.NewEncoder(conn).Encode(o); err == nil {
			err = json.NewDecoder(io.LimitReader(conn, maxMessageBytes)).Decode(&got)
		}
	}
	if err != nil {
		return nil, problem.Refused("`bot up` does not answer: %w", err).Hint("see whether its process is suspended or has just ended")
	}
	if got.Failure == "" {
		return got.Services, nil
	}
	failure := problem.Refused("%s", got.Failure)
	for _, hint := range got.Hints {
		failure = failure.Hint("%s", hint)
	}
	return nil, failure.Hint("`bot up` has printed what the service said")
}
