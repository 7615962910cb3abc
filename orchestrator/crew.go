package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/custody"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/jet"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	workersRoute = "/v1/workers"
	// ownSandboxes is how many reviews a daemon that has workers runs by itself at once.
	ownSandboxes = 4
	// lastTidying is how long a daemon that stops waits for the queue to drop its objects.
	lastTidying = 5 * time.Second
)

// crew is a daemon's workers, and its way to them.
type crew struct {
	settings *config.Workers
	hub      *jet.Hub
	desk     *custody.Desk
	roster   *config.Roster
	stock    *stock
	log      *slog.Logger
	// serving ends when the daemon begins to drain.
	serving context.Context
	// The daemon's concurrency counts the jobs of all workers, so its own work has limits of its own.
	packing, shipping, sandboxes places
	// discarding counts the objects that are being removed, until closed ends.
	discarding sync.WaitGroup
	closed     context.Context
	giveUp     context.CancelFunc
}

func (d *daemon) hasWorkers() bool { return len(d.workers.Queue) > 0 && !d.actorsOnly }

func (d *daemon) openCrew(ctx context.Context, configPath string) (c *crew, err error) {
	cores := runtime.GOMAXPROCS(0)
	roster := config.WatchRoster(configPath, func(err error) {
		d.log.Error("no worker is heard until the config is mended", "error", err, "hints", problem.Hints(err))
	})
	c = &crew{
		settings: d.workers, roster: roster, log: d.log, serving: ctx,
		packing: make(places, 2*cores), shipping: make(places, 4*cores), sandboxes: make(places, ownSandboxes),
	}
	offered, err := d.catalog.Offered()
	if err != nil {
		return nil, err
	}
	options := jet.HubOptions{Replicas: d.workers.Replicas, Lease: d.workers.Lease}
	for _, terms := range offered {
		options.Lanes = append(options.Lanes, terms.ID())
	}
	if options.Options, err = queueOptions(d.state, d.workers, d.log); err != nil {
		return nil, err
	}
	if c.hub, err = jet.OpenHub(ctx, options); err != nil {
		return nil, err
	}
	c.closed, c.giveUp = context.WithCancel(context.Background())
	c.stock = newStock(ctx, d.state, c.put, d.log)
	c.desk = custody.NewDesk(custody.DeskOptions{
		Board: c.hub, Journal: d.journal, Offered: offered, Stock: c.stock.find,
		Lease: d.workers.Lease, Wait: d.workers.Wait, Draining: ctx.Done(), Logger: d.log,
	})
	known := func(key string) bool { return c.roster.Name(key) != "" }
	if err := c.hub.Answer(known, c.answer); err != nil {
		c.close()
		return nil, err
	}
	d.log.Info("workers may join", "key", options.Identity.Key(), "enrolled", len(d.workers.Keys))
	for _, reviewer := range d.catalog.Reviewers() {
		if d.staysHere(reviewer) {
			d.log.Warn("a reviewer's jobs stay here, as `admission` holds them to this machine's key", "reviewer", reviewer.Name)
		}
	}
	return c, nil
}

func queueOptions(state home.State, settings *config.Workers, log *slog.Logger) (jet.Options, error) {
	identity, err := queueIdentity(state)
	return jet.Options{URLs: settings.Queue, CA: settings.CA, Identity: identity, Logger: log}, err
}

func queueIdentity(state home.State) (*jet.Identity, error) {
	if err := state.Make(); err != nil {
		return nil, err
	}
	return jet.LoadIdentity(state.QueueKey())
}

// answer is empty for a worker that has just been struck off, or that has met a bug. The
// worker then gives its job up.
func (c *crew) answer(key string, request []byte) (answer []byte) {
	var bug error
	defer func() {
		if bug != nil {
			c.log.Error("a worker's request was not answered", "error", bug)
		}
	}()
	defer contain(&bug)
	if name := c.roster.Name(key); name != "" {
		return c.desk.Answer(name, key, request)
	}
	return nil
}

func (c *crew) close() {
	c.stock.close()
	defer time.AfterFunc(lastTidying, c.giveUp).Stop()
	c.discarding.Wait()
	c.hub.Close()
}

func (c *crew) isDraining() bool { return c.serving.Err() != nil }

func (c *crew) packingPlaces() places {
	if c == nil {
		return nil
	}
	return c.packing
}

func (c *crew) sandboxPlaces() places {
	if c == nil {
		return nil
	}
	return c.sandboxes
}

// put waits out the queue's absence for as long as a job would wait for a worker.
func (c *crew) put(ctx context.Context, name string, write func(io.Writer) error) (jet.Object, error) {
	ctx, stop := context.WithTimeout(ctx, c.settings.Wait)
	defer stop()
	defer context.AfterFunc(c.serving, stop)()
	leave, err := c.shipping.enter(ctx)
	var object jet.Object
	if err == nil {
		defer leave()
		object, err = c.hub.Put(ctx, name, write)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.log.Error("the queue took no object", "name", name, "error", err)
		return object, problem.Refused("the queue did not take the job's files within %v", c.settings.Wait).Hint("tell the daemon's owner; the cause is in its log")
	}
	if err != nil {
		return object, fmt.Errorf("send the job's files to the queue: %w", err)
	}
	return object, nil
}

// discard removes an object, which may be nil or empty. No verdict waits for that, and it
// outlasts the queue's absence. The next daemon removes what this one could not.
func (c *crew) discard(object *jet.Object) {
	if object == nil || object.Name == "" {
		return
	}
	c.discarding.Go(func() {
		for ; c.closed.Err() == nil; pause(c.closed, shortPause) {
			if c.hub.Remove(c.closed, *object) == nil {
				return
			}
		}
		c.log.Warn("an object stays in the queue", "name", object.Name)
	})
}

func (c *crew) roll() wire.Workers { return c.desk.Roll(c.roster.Keys()) }

func (c *crew) countReady() (n int) {
	for _, w := range c.roll().Workers {
		if w.State == wire.WorkerReady {
			n++
		}
	}
	return n
}

func (d *daemon) workerRoutes(r *api.Router) {
	api.Handle(r, api.Op{Method: http.MethodGet, Path: workersRoute, Summary: "The workers, and the jobs that wait for one", Roles: []wire.Role{wire.Owner}},
		func(context.Context, wire.Caller, *struct{}) (*wire.Workers, error) {
			if d.crew == nil {
				return nil, problem.Input("this daemon has no queue, so its workers were %w", wire.ErrNotFound).Hint("start it with --queue, or set workers.queue in its config")
			}
			return new(d.crew.roll()), nil
		})
}
