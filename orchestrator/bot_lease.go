package orchestrator

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/lease"
	"github.com/sequester/sequester/orchestrator/internal/supervise"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	leaseRoute    = "/v1/bots/lease"
	endLeaseRoute = "/v1/bots/lease/end"
	liveBotsRoute = "/v1/bots/live"
	fleetRoute    = "/v1/bots"
)

// leaseRoutes are the owner's alone: even the fleet shows paths of this machine.
func (d *daemon) leaseRoutes(r *api.Router) {
	op := func(method, path, summary string) api.Op {
		return api.Op{Method: method, Path: path, Summary: summary, Roles: []wire.Role{wire.Owner}}
	}
	api.Stream(r, op(http.MethodPost, leaseRoute, "Run a bot's gateway for as long as this request lasts"), d.leaseGateway)
	api.Handle(r, op(http.MethodPost, endLeaseRoute, "Ask the gateway of a lease to stop"),
		func(_ context.Context, _ wire.Caller, in *struct{ Body wire.Lease }) (*wire.Lease, error) {
			if !d.bots.End(in.Body) {
				return nil, problem.Input("that lease was %w", wire.ErrNotFound).Hint("it may have ended")
			}
			return &in.Body, nil
		})
	api.Handle(r, op(http.MethodGet, liveBotsRoute, "The gateways that run, with their connections"),
		func(context.Context, wire.Caller, *struct{}) (*wire.LiveBots, error) {
			return &wire.LiveBots{Bots: d.bots.List()}, nil
		})
	api.Handle(r, op(http.MethodGet, fleetRoute, "All bots, with their boundaries and what was proven of them"),
		func(context.Context, wire.Caller, *struct{}) (*wire.Fleet, error) {
			return surveyFleet(d.bots.List(), d.office.checkBot)
		})
}

func (d *daemon) leaseGateway(ctx context.Context, _ wire.Caller, in *struct{ Body wire.Lease }, send func(wire.LeaseEvent) error) (err error) {
	asked := in.Body
	if asked.Bot, err = bot.ParseName(asked.Bot); err != nil {
		return err
	}
	return d.bots.Run(ctx, asked, func(ctx context.Context, output io.Writer) (*lease.Gateway, error) {
		k := d.keeper()
		plan, err := k.botPlan(ctx, asked.Bot, actor.ForBot)
		if errors.Is(err, bot.ErrHeld) { // A snapshot, say, which will be over soon.
			return nil, supervise.Crash("%w", err)
		} else if err != nil {
			return nil, err
		}
		plan.Output = output
		w, err := k.openBot(ctx, plan)
		if err != nil {
			plan.release()
			return nil, err
		}
		d.log.Info("bot started", "bot", asked.Bot, "entry", w.Entry)
		return &lease.Gateway{Workshop: w, Task: plan.task, Input: plan.input, Release: func() {
			plan.release()
			d.log.Info("bot ended", "bot", asked.Bot)
		}}, nil
	}, send)
}
