package orchestrator

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/custody"
)

const (
	greetingTime = 10 * time.Second
	// shortPause is between tries of what will probably work soon.
	shortPause = time.Second
)

// lanes keeps a worker pulling from the queue of each of the daemon's terms that it can meet.
// One goroutine uses it.
type lanes struct {
	*worker
	known map[string]*lane // by id
	// wants are the pinned runtimes that this machine lacks.
	wants []string
	lease time.Duration
	// trouble is the last that was logged of the daemon, or "" while it answers.
	trouble string
}

type lane struct {
	id    string
	terms config.Terms
	// pulling is nil, or has ended, unless the worker takes these jobs.
	pulling context.Context
	stop    context.CancelFunc
	// unfit is why it does not, as last logged.
	unfit string
}

func (l *lane) taken() bool { return l.pulling != nil && l.pulling.Err() == nil }

func newLanes(w *worker) *lanes {
	return &lanes{worker: w, known: map[string]*lane{}, lease: 3 * shortPause, trouble: "not yet greeted"}
}

// update greets the daemon and follows its offer. It returns when to do so again.
func (l *lanes) update(ctx context.Context) time.Duration {
	offer, err := l.greet(ctx, false)
	if err != nil {
		for _, lane := range l.known { // It would only keep tickets from those who are heard.
			lane.stop()
		}
		return shortPause
	}
	for id, terms := range offer.Terms {
		l.known[id] = &lane{id: id, terms: terms, stop: func() {}}
	}
	for id, gone := range l.known {
		if !slices.Contains(offer.Lanes, id) {
			gone.stop()
			delete(l.known, id)
		}
	}
	next := l.lease / 3
	for _, stock := range offer.Stock {
		if err := l.fetchRuntime(ctx, stock); err != nil && ctx.Err() == nil {
			l.log.Error("a runtime could not be fetched", "runtime", stock.Digest, "error", err)
			pause(ctx, next)
		}
	}
	wanted := l.wants
	l.wants = nil
	for _, id := range slices.Sorted(maps.Keys(l.known)) {
		if lane := l.known[id]; !lane.taken() && l.open(ctx, lane) {
			next = 0 // The daemon's list should show it.
		}
	}
	if len(l.wants) > 0 {
		next = min(next, shortPause)
	}
	if len(l.wants) > 0 && !slices.Equal(l.wants, wanted) {
		l.log.Info("asking for runtimes that the daemon pins", "runtimes", l.wants)
	}
	return next
}

func (l *lanes) greet(ctx context.Context, draining bool) (*custody.Offer, error) {
	hello := custody.Hello{Version: l.version, Slots: cap(l.slots), Draining: draining, Wants: l.wants}
	for id, lane := range l.known {
		if hello.Known = append(hello.Known, id); lane.taken() {
			hello.Takes = append(hello.Takes, id)
		}
	}
	asking, stop := context.WithTimeout(ctx, greetingTime)
	defer stop()
	offer, err := l.daemon.Greet(asking, hello)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && err.Error() != l.trouble:
		l.trouble = err.Error()
		l.log.Warn("the daemon does not answer", "error", err, "hints", problem.Hints(err))
	case err == nil && l.trouble != "":
		l.trouble = ""
		l.log.Info("joined", "name", offer.Name, "lease", offer.Lease.String())
	}
	if err == nil {
		l.lease = offer.Lease
	}
	return offer, err
}

func (l *lanes) sayDraining(ctx context.Context) {
	for l.wants = nil; ctx.Err() == nil; pause(ctx, l.lease/3) {
		_, _ = l.greet(ctx, true) // It only keeps the daemon's list true.
	}
}

// open starts to take a lane's jobs, if this machine has all that they need.
func (l *lanes) open(ctx context.Context, lane *lane) bool {
	settings, err := l.meet(ctx, lane.id, lane.terms)
	if err != nil {
		if err.Error() != lane.unfit && ctx.Err() == nil && !errors.Is(err, errAwaitsRuntime) {
			l.log.Warn("takes no jobs", "reviewer", lane.terms.Name(), "error", err, "hints", problem.Hints(err))
		}
		lane.unfit = err.Error()
		return false
	}
	l.log.Info("takes jobs", "reviewer", lane.terms.Name(), "policy", lane.terms.Policy.Digest())
	lane.unfit = ""
	lane.pulling, lane.stop = context.WithCancel(ctx)
	p := puller{worker: l.worker, lane: lane.id, settings: settings, lease: l.lease, giveUp: lane.stop}
	pulling := lane.pulling
	l.busy.Go(func() { p.pull(pulling) })
	return true
}

var errAwaitsRuntime = errors.New("a runtime that the daemon pins has yet to be fetched")

// meet returns the settings for terms that this machine can meet.
func (l *lanes) meet(ctx context.Context, id string, terms config.Terms) (*config.Settings, error) {
	settings, err := l.catalog.Adopt(id, terms)
	if err != nil {
		return nil, err
	}
	for _, member := range settings.Members() { // Nothing is fetched for a lane that has no key.
		if err := member.Model.Key.Check(); err != nil {
			return nil, err
		}
	}
	if settings.Test != nil {
		if _, err := checkCaches(ctx, l.state, settings, settings.Test.Caches); err != nil {
			return nil, err
		}
	}
	store, err := runtimes.Open(runtimes.Options{Dir: l.state.Runtimes()})
	if err != nil {
		return nil, err
	}
	lacking := false
	for _, digest := range terms.Runtimes() {
		switch runtime, err := store.Get(digest); {
		case errors.Is(err, runtimes.ErrNotFound):
			if lacking = true; !slices.Contains(l.wants, digest) {
				l.wants = append(l.wants, digest)
			}
		case err != nil:
			return nil, err
		default:
			runtime.Close()
		}
	}
	if lacking {
		return nil, errAwaitsRuntime
	}
	return settings, checkModels(ctx, l.state, settings)
}

// fetchRuntime stores a runtime only under the digest that its files really have.
func (w *worker) fetchRuntime(ctx context.Context, stock custody.Stock) error {
	workspace, err := w.state.NewWorkspace()
	if err != nil {
		return err
	}
	defer workspace.Close()
	image := filepath.Join(workspace.Path(), "image.tar")
	if err := w.fetch(ctx, stock.Image, image); err != nil {
		return err
	}
	store, err := runtimes.Open(runtimes.Options{Dir: w.state.Runtimes()})
	if err != nil {
		return err
	}
	runtime, err := store.Import(ctx, runtimes.ImportOptions{Name: stock.Name, From: image, Digest: stock.Digest})
	if err != nil {
		return err
	}
	runtime.Close()
	w.log.Info("fetched a runtime", "name", runtime.Name, "runtime", runtime.Digest)
	return nil
}
