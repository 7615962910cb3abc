package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/custody"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/jet"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/service"
)

// WorkerOptions say how a worker runs, beyond what its config does.
type WorkerOptions struct {
	// Config is the path of the config, if not the usual one.
	Config string
	// Queue, if set, is a list of NATS servers that beats workers.queue in the config.
	Queue string
	// Version is what the daemon is told.
	Version string
	// Logger defaults to slog's.
	Logger *slog.Logger
	// Hurry, once closed, cuts a drain short.
	Hurry <-chan struct{}
}

// worker runs a daemon's jobs on this machine. It has no ledger.
type worker struct {
	engine
	settings *config.Workers
	catalog  *config.Catalog
	// own are the settings of its self-test.
	own     *config.Settings
	version string
	log     *slog.Logger
	spoke   *jet.Spoke
	daemon  custody.Line
	slots   places
	// busy counts whatever takes or runs a job.
	busy sync.WaitGroup
	// drain has it take no more jobs, and fail if there is a cause. hurried then ends those that run.
	drain   context.CancelCauseFunc
	hurried context.Context
}

// Work runs a daemon's reviews until ctx ends, and then drains: it takes no more, and
// returns nil once those that it holds have ended. It fails if it cannot start, or once its
// sandbox can no longer be proven. It outlasts any absence of the daemon or of the queue.
func Work(ctx context.Context, options WorkerOptions) error {
	w, err := newWorker(options)
	if err != nil {
		return err
	}
	if err = w.proveSandbox(ctx); err == nil {
		err = w.dial(ctx)
	}
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer w.spoke.Close()

	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var hurry context.CancelFunc
	w.hurried, hurry = context.WithCancel(alive)
	taking, drain := context.WithCancelCause(alive)
	w.drain = drain
	defer context.AfterFunc(ctx, func() { drain(errDrained) })()

	var background sync.WaitGroup
	background.Go(func() { tellSystemd(taking, alive, w.log, func() {}) })
	background.Go(func() {
		select {
		case <-options.Hurry:
		case <-alive.Done():
		}
		hurry()
	})
	lanes := newLanes(w)
	for taking.Err() == nil {
		pause(taking, lanes.update(taking))
	}
	w.log.Info("draining", "running", len(w.slots))
	background.Go(func() { lanes.sayDraining(alive) })
	w.busy.Wait()
	stop()
	background.Wait()
	if err := context.Cause(taking); !errors.Is(err, errDrained) {
		w.log.Error("stopped", "error", err)
		return err
	}
	w.log.Info("stopped")
	return nil
}

var errDrained = errors.New("drained")

// unlessStopped makes no failure of a start that a signal has cut short.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func newWorker(options WorkerOptions) (w *worker, err error) {
	w = &worker{log: cmp.Or(options.Logger, slog.Default()), version: options.Version}
	w.engine = engine{shared: true, journal: func() (*journal.Journal, error) { return nil, nil }}
	if w.state, err = home.FindState(); err != nil {
		return nil, err
	}
	if w.settings, err = config.LoadWorkers(options.Config, options.Queue); err != nil {
		return nil, err
	}
	switch {
	case len(w.settings.Queue) == 0:
		return nil, problem.Input("a worker needs a queue").Hint("pass --queue nats://HOST:PORT, or set workers.queue in %s", w.settings.Path)
	case w.settings.Daemon == "":
		return nil, problem.Input("a worker needs its daemon's key").
			Hint("run `sequester worker key` where the daemon runs, and put that under workers.daemon in %s", w.settings.Path)
	}
	if w.catalog, err = config.LoadCatalog(options.Config); err != nil {
		return nil, err
	}
	if w.own, err = (Choices{Config: options.Config, Host: adapters.Checks}).load(); err != nil {
		return nil, err
	}
	w.slots = make(places, w.settings.Slots)
	w.conceal = service.Concealer(string(w.state), filepath.Dir(w.settings.Path), os.Getenv("HOME"))
	return w, nil
}

func (w *worker) proveSandbox(ctx context.Context) error {
	if err := new(SelfTest).try(ctx, w.own, w.state, false); err != nil {
		return problem.Refused("no review could run in this sandbox: %w", err).Hint("`sequester doctor` says more")
	}
	return nil
}

func (w *worker) dial(ctx context.Context) error {
	options, err := queueOptions(w.state, w.settings, w.log)
	if err != nil {
		return err
	}
	if options.Identity.Key() == w.settings.Daemon {
		return problem.Input("workers.daemon is this worker's own key").Hint("give the worker a state folder of its own, with SEQUESTER_HOME")
	}
	if w.spoke, err = jet.Dial(ctx, jet.SpokeOptions{Options: options, Daemon: w.settings.Daemon}); err != nil {
		return err
	}
	w.daemon = w.spoke.Ask
	w.log.Info("connected", "key", options.Identity.Key(), "slots", w.settings.Slots)
	return nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
