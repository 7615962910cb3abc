package lease

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/supervise"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/orchestrator/internal/workshop"
)

// Grace is how long a gateway has to stop before its sandbox is killed.
const Grace = 25 * time.Second

// Gateway is a proven workshop, and the task that is the bot.
type Gateway struct {
	*workshop.Workshop
	Task  string
	Input []byte
	// Release is called once the workshop is closed.
	Release func()
}

// Open makes a gateway that lasts until ctx ends, and prints to output.
type Open func(ctx context.Context, output io.Writer) (*Gateway, error)

// Run holds a lease until ctx ends, End or Drain is called, the bot's actor is removed or
// the gateway crashes. A crash is an event, and not an error. send is never called once
// Run has returned, and however slow it is, it holds up neither the bot nor its end.
func (r *Registry) Run(ctx context.Context, asked wire.Lease, open Open, send func(wire.LeaseEvent) error) error {
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	wanted, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l := &lease{Lease: asked, since: time.Now(), stop: stop, kill: kill, stopping: wanted.Done(), ended: make(chan struct{})}
	if err := r.enter(l); err != nil {
		return err
	}
	holder := tell(send, stop)
	err := r.serve(life, l, open, holder)
	if err == nil {
		err = context.Cause(wanted)
	}
	holder.finish()

	_, foreseen := errors.AsType[*problem.Error](err)
	switch {
	case errors.Is(err, errAskedToEnd):
		return nil
	case errors.Is(err, supervise.ErrCrashed), !foreseen && ctx.Err() == nil:
		return send(wire.LeaseEvent{Crashed: err.Error()})
	}
	return err
}

// serve returns nil only after the lease was stopped.
func (r *Registry) serve(life context.Context, l *lease, open Open, holder *holder) (err error) {
	defer r.leave(l)
	printed := holder.output.Writer("")
	defer printed.Close()

	opened := make(chan struct{})
	go func() {
		select {
		case <-l.stopping:
			l.kill() // There is nothing to be gentle with yet.
		case <-opened:
		}
	}()
	g, err := open(life, printed)
	switch close(opened); {
	case err != nil && life.Err() != nil:
		return nil // It failed because it was stopped.
	case err != nil:
		return err
	}
	defer g.Release()
	defer func() {
		l.stop(err) // A successor waits only for a lease that is stopping.
		err = cmp.Or(g.Close(), err)
	}()
	holder.ready <- r.moveIn(l, g.Workshop)
	return l.mind(life, g)
}

// mind runs the gateway's task until it has ended.
func (l *lease) mind(life context.Context, g *Gateway) error {
	returned := make(chan struct{})
	var end error
	go func() {
		defer close(returned)
		_, err := g.Work(life, g.Task, g.Input)
		end = cmp.Or(err, errors.New("the gateway ended by itself"))
	}()
	pulse := time.NewTicker(time.Second)
	defer pulse.Stop()
	for running := true; running; {
		select {
		case <-returned:
			if life.Err() != nil {
				return nil
			}
			return supervise.Crash("%w", errors.Join(end, g.LimitReached()))
		case <-pulse.C:
			if g.Evicted() {
				l.stop(problem.Refused("the actor %s was removed", l.Bot).Hint("`sequester bot provision %s` tells how to go on", l.Bot))
			}
		case <-l.stopping:
			running = false
		}
	}

	defer time.AfterFunc(Grace, l.kill).Stop()
	for {
		g.Interrupt() // One that comes before the task has begun is lost.
		select {
		case <-returned:
			return nil
		case <-pulse.C:
		}
	}
}
