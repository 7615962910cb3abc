package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/orchestrator/internal/workshop"
	"github.com/sequester/sequester/probes"
)

// BotProof is what the probes found in a bot's sandbox.
type BotProof = bot.Proof

// VerifyBot probes a fresh sandbox with the bot's boundary and door, whether or not the bot
// runs. No code of the bot's runs in it. A refusal is a proof that is not admitted; an error
// means that there is no result. onWait is as in LedgerOptions.
func VerifyBot(ctx context.Context, name string, onWait func()) (*BotProof, error) {
	name, err := bot.ParseName(name)
	if err != nil {
		return nil, err
	}
	return verifyBot().run(ctx, botOwner(onWait).ledger(), actor.Named{Name: name})
}

func verifyBot() errand[actor.Named, bot.Proof] {
	return errand[actor.Named, bot.Proof]{
		path: "/v1/bots/verify", summary: "Probe a bot's boundary from inside", roles: []wire.Role{wire.Owner},
		noLedger: "provision the bot first, with `sequester bot provision`",
		do: func(k keeper, ctx context.Context, _ wire.Caller, in actor.Named) (*bot.Proof, error) {
			plan, err := k.botPlan(ctx, in.Name, actor.ForVerify)
			if err != nil {
				return nil, err
			}
			defer plan.release()
			w, proof, err := k.proveBot(ctx, plan)
			if w != nil {
				err = w.Close()
			}
			return proof, err
		},
	}
}

// openBot opens a bot's workshop, if its claims hold.
func (k keeper) openBot(ctx context.Context, plan *plannedBot) (*workshop.Workshop, error) {
	w, proof, err := k.proveBot(ctx, plan)
	if err != nil {
		return nil, err
	}
	return w, proof.Err()
}

// proveBot keeps the proof, admitted or not. Only with one that is admitted comes a workshop.
func (k keeper) proveBot(ctx context.Context, plan *plannedBot) (w *workshop.Workshop, proof *bot.Proof, err error) {
	if plan.Claims, err = k.botClaims(plan); err != nil {
		return nil, nil, err
	}
	workshops, err := k.workshops()
	if err != nil {
		return nil, nil, err
	}
	var unproven *workshop.Unproven
	switch w, err = workshops.Open(ctx, plan.Plan); {
	case err == nil:
		proof = &bot.Proof{Admitted: true, Entry: w.Entry, Probes: w.Results}
	case errors.As(err, &unproven):
		proof = &bot.Proof{Refusal: err.Error(), Hints: problem.Hints(err), Entry: unproven.Entry, Probes: unproven.Results}
	default:
		return nil, nil, err
	}
	proof.Purpose, proof.Time = plan.Purpose, time.Now().UTC().Truncate(time.Second)
	if err = plan.declaration.KeepProof(proof); err != nil && w != nil {
		return nil, nil, errors.Join(err, w.Close())
	}
	return w, proof, err
}

func (k keeper) botClaims(plan *plannedBot) (*probes.Claims, error) {
	o, err := k.office()
	if err != nil {
		return nil, err
	}
	claims, err := bot.Claims(plan.declaration, plan.Boundary.Mounts, plan.Probes.ScratchDir, plan.settings)
	if err != nil {
		return nil, err
	}
	providers, err := o.providers.All()
	if err != nil {
		return nil, err
	}
	claims.Secrets, err = credentials(providers, o.secrets(), plan.Provider)
	return claims, err
}

// credentials returns every provider's key and every stored secret, whoever they belong to.
// One that cannot be read is named among those that were not looked for, and so is a missing
// key of the provider in use.
func credentials(providers []config.Provider, secrets *broker.Secrets, inUse string) (all []probes.Secret, err error) {
	for _, p := range providers {
		if p.From != actor.FromNowhere || p.Name == inUse {
			all = append(all, probes.Secret{What: "the key of " + p.Name, In: p.Key.Finder()})
		}
	}
	stored, err := secrets.All()
	for _, owner := range slices.Sorted(maps.Keys(stored)) {
		for _, name := range stored[owner] {
			what := fmt.Sprintf("the secret %s of %s", name, cmp.Or(owner, "`sequester run`"))
			all = append(all, probes.Secret{What: what, In: secrets.Finder(owner, name)})
		}
	}
	return all, err
}
