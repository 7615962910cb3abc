package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/actordoor"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/berths"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/console"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/lease"
	"github.com/sequester/sequester/orchestrator/internal/publish"
	"github.com/sequester/sequester/orchestrator/internal/service"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// ServiceOptions say how the daemon runs, beyond what the config does.
type ServiceOptions struct {
	// Config is the path of the config, if not the usual one.
	Config string
	// Version is what clients are told.
	Version string
	// Logger defaults to slog's.
	Logger *slog.Logger
	// Hurry, once closed, cuts a drain short.
	Hurry <-chan struct{}
	// ActorsOnly takes no reviews, and so needs no sandbox, git or reviewer's key.
	ActorsOnly bool
	// Queue, if set, is a list of NATS servers that beats workers.queue in the config.
	Queue string
}

// daemon is the process that holds a state folder for everyone else.
type daemon struct {
	engine
	journal     *journal.Journal
	catalog     *config.Catalog
	serve       *config.Serve
	service     *service.Service
	office      *office
	door        *actordoor.Door
	switchboard *broker.Switchboard
	bots        lease.Registry
	terminals   *terminalDesk // nil if they are off
	// published is the open ledger with its witnesses.
	published *publish.Log
	log       *slog.Logger

	workers    *config.Workers
	actorsOnly bool
	version    string
}

// routes lists what the API has besides jobs, tokens and the log.
func (d *daemon) routes() []func(*api.Router) {
	return []func(*api.Router){d.ledgerRoutes, d.decisionRoutes, d.admissionRoutes, d.doorRoutes, d.leaseRoutes, d.ownerRoutes, d.runRoutes, d.terminalRoutes, d.workerRoutes}
}

// Serve runs reviews for others until ctx ends, and then drains. It returns nil
// after a drain, and an error if it cannot start or can no longer keep its records.
func Serve(ctx context.Context, options ServiceOptions) (err error) {
	d, err := newDaemon(options)
	if err != nil {
		return err
	}
	held, err := d.state.HoldAsDaemon()
	if err != nil {
		return err
	}
	defer held.Close()
	if err := d.checkReviewers(ctx); err != nil {
		return unlessStopped(ctx, err)
	}

	d.journal, err = journal.Open(ctx, d.state, func() { d.log.Info("waiting for another process to leave the ledger") })
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, d.journal.Close()) }()
	if err := d.journal.CheckUnsealed(); err != nil {
		return err
	}
	fileInterrupted(d.journal)
	if err := d.findWitnesses(options.Config); err != nil {
		return err
	}

	if d.office, err = openOffice(d.state, d.journal, options.Config, d.log); err != nil {
		return err
	}
	if _, err := d.office.policy.Current(); err != nil {
		return err
	}

	if d.hasWorkers() {
		if d.crew, err = d.openCrew(ctx, options.Config); err != nil {
			return unlessStopped(ctx, err)
		}
		defer d.crew.close()
	}

	d.service, err = service.Open(service.Options{
		Engine: runner{d}, Serve: d.serve, State: d.state, Conceal: d.conceal, Logger: d.log,
		Info: wire.Info{Version: options.Version, Key: d.journal.Ledger().Key(), Reviewers: d.catalog.Reviewers(), Tests: d.defaults().TestNames()},
	})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, d.service.Close()) }()
	return d.run(ctx, options.Hurry)
}

func newDaemon(options ServiceOptions) (d *daemon, err error) {
	d = &daemon{log: cmp.Or(options.Logger, slog.Default()), actorsOnly: options.ActorsOnly, version: options.Version}
	d.engine = engine{shared: true, journal: func() (*journal.Journal, error) { return d.journal, nil }}
	if d.state, err = home.FindState(); err != nil {
		return nil, err
	}
	if d.serve, err = config.LoadServe(options.Config); err != nil {
		return nil, err
	}
	if d.workers, err = config.LoadWorkers(options.Config, options.Queue); err != nil {
		return nil, err
	}
	if d.hasWorkers() {
		d.serve.Concurrency = d.workers.Concurrency
	}
	if d.serve.Terminal != nil {
		d.berths = berths.New()
	}
	if d.catalog, err = config.LoadCatalog(options.Config); err != nil {
		return nil, err
	}
	folders := []string{string(d.state), filepath.Dir(d.defaults().Path), os.Getenv("HOME")}
	for _, folder := range d.serve.Repositories {
		folders = append(folders, folder)
	}
	d.conceal = service.Concealer(folders...)
	return d, nil
}

// run keeps the API open through a drain, so that a job's watchers see it end.
func (d *daemon) run(ctx context.Context, hurry <-chan struct{}) error {
	stopTerminals, err := d.openTerminals(ctx)
	if err != nil {
		return err
	}
	defer stopTerminals()
	server, err := api.Listen(api.Options{
		Jobs: d.service, Log: d.published.Witnesses.Publish(d.published.Source), Serve: d.serve, State: d.state,
		Metrics: d.metrics(), Console: console.Handler(), Ready: d.service.Ready, Logger: d.log, Routes: d.routes(),
	})
	if err != nil {
		return err
	}
	d.switchboard = broker.NewSwitchboard(d.log)
	defer d.switchboard.Close()
	if err := d.openDoor(); err != nil {
		server.Close()
		return err
	}
	defer d.door.Close()
	unlink, err := d.linkSocket()
	if err != nil {
		server.Close()
		return err
	}
	defer unlink()
	staying, err := d.state.Stay()
	if err != nil {
		server.Close()
		return err
	}

	ctx, stopJobs := context.WithCancel(ctx)
	defer stopJobs()
	context.AfterFunc(ctx, func() { _ = staying.Close() })
	open, closeAPI := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	var apiFailure, doorFailure error
	background.Go(func() {
		defer stopJobs()
		apiFailure = server.Serve(open)
	})
	context.AfterFunc(ctx, d.office.StopHolding)
	background.Go(func() {
		defer stopJobs()
		doorFailure = d.door.Serve(open, hurry)
	})
	background.Go(func() { d.followWitnesses(open) })
	background.Go(func() { d.forgetStories(open) })
	background.Go(func() { tellSystemd(ctx, open, d.log, func() { _ = d.service.Ready() }) }) // That hangs if the queue does.

	at := server.Addresses()
	d.log.Info("ready", "socket", at.Socket, "url", at.URL, "actors", d.office.settings.Socket, "key", d.journal.Ledger().Key(), "concurrency", d.serve.Concurrency)
	var bots sync.WaitGroup // They stop while jobs drain, and before their holders are cut off.
	bots.Go(func() {
		<-ctx.Done()
		d.bots.Drain(hurry)
	})
	err = d.service.Run(ctx, hurry)
	stopJobs()
	bots.Wait()
	closeAPI()
	background.Wait()
	if err = cmp.Or(err, apiFailure, doorFailure); err != nil {
		d.log.Error("stopped", "error", err)
		return err
	}
	d.log.Info("stopped")
	return nil
}

// linkSocket lets commands that know only the state folder find a socket elsewhere.
func (d *daemon) linkSocket() (unlink func(), err error) {
	usual := d.state.Socket()
	socket, err := filepath.Abs(d.serve.Socket)
	if err != nil {
		return nil, err
	}
	bound, _ := os.Stat(socket)
	if found, err := os.Lstat(usual); err == nil && os.SameFile(found, bound) {
		return func() {}, nil
	}
	if err = os.Remove(usual); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.Symlink(socket, usual)
	}
	if err != nil {
		return nil, problem.Refused("link to the socket: %w", err).Hint("remove %s", usual)
	}
	return func() { _ = os.Remove(usual) }, nil
}
