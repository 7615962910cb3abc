package supervise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// backoff doubles the pause after each crash, until a service has run for as long as the longest.
type backoff struct{ first, longest time.Duration }

// Chain runs services of which each starts once those before it are ready. The last one
// needs all the others: it is stopped before any of them is started again.
type Chain struct {
	note    func(service, text string)
	backoff backoff
	links   []*link

	wake     chan struct{}
	requests chan request
	done     chan struct{}

	mu sync.Mutex // for each link's status
}

type link struct {
	Service
	status wire.BotService
	pause  time.Duration
	// run is nil while the service does not run.
	run *run
}

type run struct {
	began        time.Time
	stop         context.CancelFunc
	ready, ended chan struct{}
	err          error
}

type request struct {
	services []string
	answer   chan error
}

// NewChain returns a chain that tells note what becomes of each service. note must not block.
func NewChain(services []Service, note func(service, text string)) *Chain {
	c := &Chain{
		note: note, backoff: backoff{time.Second, time.Minute},
		wake: make(chan struct{}, 1), requests: make(chan request), done: make(chan struct{}),
	}
	for _, s := range services {
		c.links = append(c.links, &link{Service: s, status: wire.BotService{Name: s.Name, State: wire.ServiceStopped}})
	}
	return c
}

// Run keeps the services running until ctx ends or one is refused, and then stops them, the
// last one first. It returns the refusal.
func (c *Chain) Run(ctx context.Context) error {
	defer close(c.done)
	defer c.stop(func(*link) bool { return true })
	var retry <-chan time.Time
	var waiting []request
	answer := func(err error) {
		for _, r := range waiting {
			r.answer <- err
		}
		waiting = nil
	}
	for ctx.Err() == nil {
		if i := slices.IndexFunc(c.links, func(l *link) bool { return l.run != nil && closed(l.run.ended) }); i >= 0 {
			pause, err := c.bury(c.links[i])
			if answer(err); !errors.Is(err, ErrCrashed) {
				return err
			}
			retry = time.After(pause)
			continue
		}
		switch next := slices.IndexFunc(c.links, func(l *link) bool { return l.run == nil || !closed(l.run.ready) }); {
		case next < 0:
			answer(nil)
		case retry == nil && c.links[next].run == nil:
			c.start(ctx, c.links[next])
		}
		select {
		case <-ctx.Done():
		case <-c.wake:
		case <-retry:
			retry = nil
		case r := <-c.requests:
			c.stop(func(l *link) bool { return slices.Contains(r.services, l.Name) })
			retry, waiting = nil, append(waiting, r)
		}
	}
	return nil
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (c *Chain) start(ctx context.Context, l *link) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx)) // They stop in order, not all at once.
	r := &run{began: time.Now(), stop: stop, ready: make(chan struct{}), ended: make(chan struct{})}
	l.run = r
	c.set(l, wire.ServiceStarting, 0, "")
	signal := func(event chan struct{}) {
		close(event)
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
	go func() {
		defer stop()
		r.err = l.Run(ctx, func(pid int) {
			c.set(l, wire.ServiceRunning, pid, "")
			c.note(l.Name, fmt.Sprintf("running as process %d", pid))
			signal(r.ready)
		})
		signal(r.ended)
	}()
}

// bury deals with a service that ended unasked. It returns why, and how long to wait.
func (c *Chain) bury(l *link) (time.Duration, error) {
	r := l.run
	l.run = nil
	if r.err == nil {
		r.err = Crash("it ended by itself")
	}
	if errors.Is(r.err, ErrCrashed) {
		if time.Since(r.began) >= c.backoff.longest {
			l.pause = 0
		}
		l.pause = min(max(2*l.pause, c.backoff.first), c.backoff.longest)
		c.set(l, wire.ServiceWaiting, 0, r.err.Error())
		c.note(l.Name, fmt.Sprintf("%v; it starts again in %v", r.err, l.pause))
	} else {
		c.set(l, wire.ServiceFailed, 0, r.err.Error())
	}
	c.stop(func(*link) bool { return false })
	return l.pause, fmt.Errorf("%s: %w", l.Name, r.err)
}

// stop ends the last service, and then the chosen ones.
func (c *Chain) stop(chosen func(*link) bool) {
	for i, l := range slices.Backward(c.links) {
		if l.run == nil || i < len(c.links)-1 && !chosen(l) {
			continue
		}
		c.set(l, wire.ServiceStopping, 0, "")
		l.run.stop()
		<-l.run.ended
		if l.run.err != nil {
			c.note(l.Name, l.run.err.Error())
		}
		l.run = nil
		c.set(l, wire.ServiceStopped, 0, "")
		c.note(l.Name, "stopped")
	}
}

func (c *Chain) set(l *link, state wire.ServiceState, pid int, detail string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.status = wire.BotService{Name: l.Name, State: state, PID: pid, Detail: detail}
}

// Services returns the state of each, in order.
func (c *Chain) Services() (all []wire.BotService) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		all = append(all, l.status)
	}
	return all
}

// Restart stops the last service and the named ones. It returns once all are ready again,
// or when one has failed.
func (c *Chain) Restart(services []string) error {
	r := request{services, make(chan error, 1)}
	select {
	case c.requests <- r:
	case <-c.done:
	}
	select {
	case err := <-r.answer:
		return err
	case <-c.done:
		if len(r.answer) > 0 {
			return <-r.answer
		}
		return problem.Refused("the services were stopped meanwhile").Hint("start them with `sequester bot up`")
	}
}
