package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/service"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// checkReviewers finds at start-up what would otherwise fail every job. It contacts
// no provider.
func (d *daemon) checkReviewers(ctx context.Context) error {
	const orWithout = "`sequester serve --actors-only` serves agents and devices without it"
	if d.actorsOnly {
		return nil
	}
	if git := checkGit(); git.Status != isolation.OK {
		return problem.Refused("%s", git.Detail).Hint("install git").Hint(orWithout)
	}
	for _, name := range slices.Sorted(maps.Keys(d.serve.Repositories)) {
		if _, err := os.Stat(d.serve.Repositories[name]); err != nil {
			return problem.Input("repository %q: %w", name, err).Hint("clone it there, or take it out of `repositories` in the config")
		}
	}
	if err := d.checkTests(ctx); err != nil {
		return err
	}
	for _, reviewer := range d.catalog.Reviewers() {
		if err := d.checkReviewer(ctx, reviewer.Name); err != nil {
			return fmt.Errorf("reviewer %q: %w", reviewer.Name, err)
		}
	}
	if d.hasWorkers() && !slices.ContainsFunc(d.catalog.Reviewers(), d.staysHere) {
		return nil
	}
	if err := new(SelfTest).try(ctx, d.defaults(), d.state, false); err != nil {
		return problem.Refused("no review could run in this sandbox: %w", err).Hint("`sequester doctor` says more").Hint(orWithout)
	}
	return nil
}

func (d *daemon) checkReviewer(ctx context.Context, name string) error {
	_, settings, err := d.catalog.Choose(wire.Submit{Reviewer: name})
	if err != nil {
		return err
	}
	for _, budget := range append(slices.Collect(maps.Values(d.serve.DailyFor)), d.serve.Daily) {
		if err := service.CheckEnforceable(budget, settings.Reservation()); err != nil {
			return err
		}
	}
	if d.hasWorkers() && !settings.PinsAccount() {
		return checkPinnedRuntimes(ctx, d.state, settings)
	}
	return checkModels(ctx, d.state, settings)
}

// staysHere reports whether a daemon that has workers runs a reviewer's jobs itself.
func (d *daemon) staysHere(reviewer wire.Reviewer) bool {
	_, settings, err := d.catalog.Choose(wire.Submit{Reviewer: reviewer.Name})
	return err != nil || settings.PinsAccount()
}

// checkModels makes sure of the key and the runtime of each model that a review asks.
func checkModels(ctx context.Context, state home.State, settings *config.Settings) error {
	for _, member := range settings.Members() {
		if err := cmp.Or(member.Model.Key.Check(), checkRuntime(ctx, state, member)); err != nil {
			return err
		}
	}
	return nil
}

// checkPinnedRuntimes makes sure of those that workers may ask for.
func checkPinnedRuntimes(ctx context.Context, state home.State, settings *config.Settings) error {
	for _, member := range settings.Members() {
		if member.Model.Runtime == "" {
			continue
		}
		if err := checkRuntime(ctx, state, member); err != nil {
			return err
		}
	}
	return nil
}

func checkRuntime(ctx context.Context, state home.State, member *config.Settings) error {
	if member.Model.Outside == nil {
		return nil
	}
	runtime, err := openRuntime(ctx, state, member)
	if err == nil {
		runtime.Close()
	}
	return err
}

// defaults returns the settings of the default reviewer.
func (d *daemon) defaults() *config.Settings {
	_, settings, _ := d.catalog.Choose(wire.Submit{}) // A request that asks for nothing always fits.
	return settings
}
