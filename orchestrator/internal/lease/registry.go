// Package lease runs bots' gateways in the daemon, each for as long as a client holds its
// lease, and knows which of them are live.
package lease

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/orchestrator/internal/workshop"
)

var errAskedToEnd = errors.New("its holder ended the lease")

// Registry has at most one lease for each bot. The zero Registry is empty and open.
type Registry struct {
	mu       sync.Mutex
	leases   map[string]*lease
	draining bool
}

type lease struct {
	wire.Lease
	since time.Time
	// stop ends the gateway gently, and kill at once.
	stop     context.CancelCauseFunc
	kill     context.CancelFunc
	stopping <-chan struct{}
	ended    chan struct{}
	// workshop is nil until it is proven. It needs the registry's lock.
	workshop *workshop.Workshop
}

func errDraining() error {
	return problem.Refused("%w", wire.ErrDraining).Hint("start the bot again when it is back")
}

// enter waits for a lease that is ending, so that a holder's successor is not turned away.
func (r *Registry) enter(l *lease) error {
	const toNoticeThatAHolderLeft = 500 * time.Millisecond
	for {
		earlier, err := r.tryEnter(l)
		if earlier == nil {
			return err
		}
		select {
		case <-earlier.stopping:
		case <-earlier.ended:
		case <-time.After(toNoticeThatAHolderLeft):
			return problem.Refused("the gateway of %s is running already", l.Bot).Hint("`sequester bot status %s` tells what runs it", l.Bot)
		}
		select {
		case <-earlier.ended:
		case <-l.stopping:
			return context.Canceled
		}
	}
}

func (r *Registry) tryEnter(l *lease) (earlier *lease, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draining {
		return nil, errDraining()
	}
	if earlier = r.leases[l.Bot]; earlier == nil {
		if r.leases == nil {
			r.leases = map[string]*lease{}
		}
		r.leases[l.Bot] = l
	}
	return earlier, nil
}

func (r *Registry) leave(l *lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.leases, l.Bot)
	close(l.ended)
}

// End asks a gateway to stop, and does not wait. It reports whether there is such a lease.
func (r *Registry) End(which wire.Lease) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.leases[which.Bot]
	if l == nil || l.ID != which.ID {
		return false
	}
	l.stop(errAskedToEnd)
	return true
}

// Drain takes no more leases, stops every gateway, and returns when all have ended.
// Once hurry is closed, it kills them.
func (r *Registry) Drain(hurry <-chan struct{}) {
	r.mu.Lock()
	r.draining = true
	all := slices.Collect(maps.Values(r.leases))
	r.mu.Unlock()
	for _, l := range all {
		l.stop(errDraining())
	}
	for _, l := range all {
		select {
		case <-l.ended:
		case <-hurry:
			l.kill()
			<-l.ended
		}
	}
}

// List describes each gateway, in the order of their names.
func (r *Registry) List() []wire.LiveBot {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := []wire.LiveBot{}
	for _, name := range slices.Sorted(maps.Keys(r.leases)) {
		all = append(all, r.leases[name].describe())
	}
	return all
}

func (r *Registry) moveIn(l *lease, w *workshop.Workshop) wire.LiveBot {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.workshop = w
	return l.describe()
}

func (l *lease) describe() wire.LiveBot {
	live := wire.LiveBot{Name: l.Bot, State: wire.ServiceStarting, Since: l.since}
	if w := l.workshop; w != nil {
		live.State, live.PID, live.Entry, live.Connections = wire.ServiceRunning, w.PID(), w.Entry, w.Connections()
	}
	select {
	case <-l.stopping:
		live.State = wire.ServiceStopping
	default:
	}
	return live
}
