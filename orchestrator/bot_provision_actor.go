package orchestrator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
)

func enrolBot() errand[actor.Named, actor.Info] {
	return ownerErrand("/v1/bots/enrol", "Make the actor of a declared bot", func(o *office, by string, in actor.Named) (actor.Info, error) {
		d, err := bot.Load(in.Name)
		if err != nil {
			return actor.Info{}, err
		}
		return o.Enrol(by, d.Name)
	})
}

// enrol never brings back an actor that was removed, unless it is told to.
func (p *provisioner) enrol(ctx context.Context, step *WireStep) error {
	if p.Check {
		daemon, err := p.findDaemon(ctx)
		if err != nil {
			return err
		}
		if p.offline = daemon == nil; p.offline {
			if step.set(WireSkip, "was enrolled; no daemon runs to tell if it still is"); p.record.Actor == "" {
				step.set(WireDrift, "%s is not enrolled", p.bot.Name)
			}
			return nil
		}
		daemon.Close()
	}
	roster, err := p.Actors(ctx)
	if err != nil {
		return err
	}
	var info *actor.Info
	if i := slices.IndexFunc(roster.Actors, func(a actor.Info) bool { return a.Name == p.bot.Name }); i >= 0 {
		info = &roster.Actors[i]
	}
	switch absent := info == nil; {
	case !absent && info.Kind != actor.Sandbox:
		return problem.Refused("there is a paired %s named %s already", info.Kind, info.Name).
			Hint("give the bot another name, or run `sequester actors remove %s`", info.Name)
	case !absent && info.Key == p.record.Actor:
		step.matches(info.Name)
		return nil
	case p.record.Actor != "" && !p.NewActor:
		return removedBot(p.bot.Name)
	case p.Check:
		p.offline = true // There is nobody to ask about.
		step.set(WireDrift, "%s is not enrolled", p.bot.Name)
		return nil
	case absent:
		if info, err = enrolBot().run(ctx, p.ledger(), actor.Named{Name: p.bot.Name}); err != nil {
			return err
		}
	}
	step.did("enrolled %s, which has no token", info.Name)
	p.record.Actor, p.record.Applied, p.record.Withdrawn = info.Key, nil, nil
	return p.save()
}

func removedBot(name string) error {
	return problem.Refused("the owner has removed the actor %s", name).
		Hint("to begin again as a new actor, run `sequester bot provision %s --new-actor`", name)
}

// grant applies only what has changed in the declaration.
func (p *provisioner) grant(ctx context.Context, step *WireStep) (err error) {
	info := &actor.Info{}
	if p.offline { // The best guess is that the owner has changed nothing.
		for _, g := range p.record.Applied {
			info.Grants = append(info.Grants, actor.Grant{Scope: g.Scope, Terms: g.Terms})
		}
	} else if info, err = p.Actor(ctx, p.bot.Name); err != nil {
		return err
	}
	change := p.record.PlanGrants(*info, time.Now())
	for _, scope := range change.Withheld {
		step.note("the owner has taken %s; to give it back: sequester grant %s %s", scope, p.bot.Name, safetext.ShellWord(string(scope)))
	}
	var told, revoked []string
	for _, scope := range change.Revoke {
		told, revoked = append(told, "-"+string(scope)), append(revoked, string(scope))
	}
	for _, g := range change.Grant {
		told = append(told, "+"+g.String())
	}
	switch {
	case len(told) == 0:
		step.set(WireSkip, "none has changed in the declaration")
	case p.Check:
		step.set(WireDrift, "%s", strings.Join(told, ", "))
		return nil
	default:
		step.did("%s", strings.Join(told, ", "))
	}
	p.record.Begin(change)
	if err = p.save(); err == nil && len(revoked) > 0 {
		_, err = p.Revoke(ctx, actor.Revoking{Name: p.bot.Name, Scopes: revoked})
	}
	if err != nil {
		return err
	}
	for _, g := range change.Grant {
		result, err := p.Grant(ctx, actor.Granting{Name: p.bot.Name, Scopes: []string{string(g.Scope)}, Terms: g.Terms})
		if err != nil {
			return err
		}
		step.Notes = append(step.Notes, result.Warnings...)
	}
	p.record.End(change)
	return nil
}

func (p *provisioner) lookForKey(ctx context.Context, step *WireStep) error {
	provider, err := p.describeProvider(ctx)
	switch {
	case err != nil:
		return err
	case !provider.HasKey:
		step.set(WireTodo, "sequester key add %s", provider.Name)
		if provider.From != actor.FromNowhere {
			step.note("%s", provider.Problem)
		}
	case provider.From == actor.FromNowhere:
		step.set(WireSkip, "%s needs none", provider.Name)
	default:
		step.set(WireSkip, "%s has one", provider.Name)
	}
	if provider.From == actor.FromEnvironment {
		step.note("it is in the environment, which an installed service lacks: sequester key add %s", provider.Name)
	}
	return nil
}

// lookForSecrets also finds one that was stored for another place than it would now go to.
func (p *provisioner) lookForSecrets(_ context.Context, step *WireStep) error {
	secrets, err := findSecrets(p.Config)
	if err != nil {
		return err
	}
	destinations := secretDestinations(p.bot)
	var lacking []string
	for _, name := range p.bot.Secrets {
		if err := secrets.Check(p.bot.Name, name, destinations[name]...); err != nil {
			lacking = append(lacking, name)
			step.note("%s", withHints(err))
		}
	}
	switch {
	case len(lacking) > 0:
		step.set(WireTodo, "it lacks %s", strings.Join(lacking, ", "))
	case len(p.bot.Secrets) > 0:
		step.set(WireSkip, "it has %s", strings.Join(p.bot.Secrets, ", "))
	}
	return nil
}

func (p *provisioner) describeProvider(ctx context.Context) (actor.Provider, error) {
	if !p.offline {
		list, err := p.Providers(ctx)
		if err != nil {
			return actor.Provider{}, err
		}
		if i := slices.IndexFunc(list.Providers, func(known actor.Provider) bool { return known.Name == p.bot.Provider }); i >= 0 {
			return list.Providers[i], nil
		}
		return actor.Provider{}, problem.Refused("the daemon's config has no provider %s", p.bot.Provider).Hint("add it there")
	}
	providers, err := config.OpenProviders(p.Config)
	if err != nil {
		return actor.Provider{}, err
	}
	provider, err := providers.Find(p.bot.Provider)
	return describeProvider(provider), err
}
