package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

const withoutBroker = "the hook gates tools and spending, but the model's traffic goes past Sequester: " +
	"no second gate behind the hook, no token cap, and the host keeps its own key or login"

func (w *wirer) chooseProvider(ctx context.Context, step *WireStep) error {
	before := w.choices
	w.choices.NoBroker = w.NoBroker || before.NoBroker && w.Provider == ""
	if w.choices.NoBroker {
		w.choices.Provider = ""
		if step.did("none"); before.NoBroker {
			step.matches("none")
		}
		step.note(withoutBroker)
		return nil
	}
	if w.identity.URL == "" {
		return problem.Input("a host cannot reach the broker through a socket").Hint("give --authority a URL, or pass --no-broker")
	}
	if err := w.checkPort(ctx); err != nil {
		return err
	}
	provider, err := w.findProvider(cmp.Or(w.Provider, before.Provider))
	if err != nil {
		return err
	}
	w.choices.Provider = provider.Name
	w.broker = &adapters.WiringBroker{
		Provider: provider.Name, API: provider.API, Model: provider.Model, URL: w.identity.URL + "/model/" + provider.Name,
		Token: w.identity.Token(), TokenCommand: w.command("bearer"), CAFile: w.identity.CAFile,
	}
	if step.did("%s, at %s", provider.Name, w.broker.URL); before.Provider == provider.Name {
		step.matches(provider.Name)
	}
	return nil
}

// checkPort goes the way that the host's model calls will, where the hook takes the socket.
func (w *wirer) checkPort(ctx context.Context) error {
	if w.identity.Socket == "" {
		return nil
	}
	overTCP := *w.identity
	overTCP.Socket = ""
	if _, err := whoIs(ctx, &overTCP); err != nil && !errors.Is(err, actor.ErrUnknown) && !errors.Is(err, actor.ErrPending) {
		return problem.Refused("the host could not reach the broker: %v", err).Hint("if the door has a private certificate, name its CA's file with --ca or SEQUESTER_CA")
	}
	return nil
}

// findProvider takes, if none is named, the first that the host speaks and that has a key.
func (w *wirer) findProvider(name string) (actor.Provider, error) {
	apis := w.files.APIs()
	if w.choices.Outside { // Only the owner can list them. The standard ones are named after their API.
		name, err := actor.ParseName(cmp.Or(name, apis[0]))
		return actor.Provider{Name: name, API: apis[max(0, slices.Index(apis, name))], HasKey: true}, err
	}
	var fit []actor.Provider
	var names []string
	for _, api := range apis {
		for _, p := range w.providers {
			if p.API == api {
				fit, names = append(fit, p), append(names, p.Name)
			}
		}
	}
	i := slices.Index(names, strings.ToLower(name))
	if name == "" {
		i = max(0, slices.IndexFunc(fit, func(p actor.Provider) bool { return p.HasKey }))
	}
	if i < 0 || len(fit) == 0 {
		return actor.Provider{}, problem.Input("the config has no such provider with an API that %s speaks", w.Host).Hint("pass --provider with one of: %s", strings.Join(names, ", "))
	}
	return fit[i], nil
}

// sortKeys decides where each key in the host's files belongs. No key may be lost, replace
// another, or be sent anywhere but where the host sent it.
func (w *wirer) sortKeys(ctx context.Context, _ *WireStep) error {
	if w.broker == nil || w.Check {
		return nil
	}
	for _, key := range w.files.Keys() {
		name := cmp.Or(key.Provider, w.broker.Provider)
		if w.choices.Outside {
			return problem.Refused("%s has a provider's key, and only the owner can store one", key.File).
				Hint("have the owner run `sequester key add %s`, delete the key from that file, and run this again", name)
		}
		fits := func(p actor.Provider) bool { return key.Upstream == "" || sameUpstream(p.BaseURL, key.Upstream) }
		i := slices.IndexFunc(w.providers, func(p actor.Provider) bool { return p.Name == name && fits(p) })
		if i < 0 && key.Upstream != "" {
			i = slices.IndexFunc(w.providers, fits)
		}
		if i < 0 {
			return problem.Refused("the key in %s is for an address that no provider of Sequester's has", key.File).
				Hint("add that base URL under `providers` in the config, and pass --provider with its name")
		}
		deposit := actor.KeyDeposit{Provider: w.providers[i].Name, Key: key.Secret, Keep: true}
		var err error
		switch {
		case slices.Contains(w.deposits, deposit):
			continue
		case w.providers[i].From == actor.FromStore: // This only compares them.
			_, err = addKey().run(ctx, Owner{}.ledger(), deposit)
		case w.deposited(deposit.Provider):
			err = errors.New("the host has another one too")
		}
		if err != nil {
			return problem.Refused("%s has a key for %s: %v", key.File, deposit.Provider, err).
				Hint("give the one to use to `sequester key add %s`, delete any other from the host's files, and run this again", deposit.Provider)
		}
		w.deposits = append(w.deposits, deposit)
	}
	return w.checkKeyAtHand()
}

func sameUpstream(a, b string) bool {
	bare := func(url string) string { return strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1") }
	return bare(a) == bare(b)
}

func (w *wirer) deposited(provider string) bool {
	return slices.ContainsFunc(w.deposits, func(d actor.KeyDeposit) bool { return d.Provider == provider })
}

func (w *wirer) checkKeyAtHand() error {
	provider, err := w.findProvider(w.broker.Provider)
	if err != nil || provider.HasKey || w.deposited(provider.Name) {
		return err
	}
	refusal := problem.Refused("Sequester cannot call %s: %s", provider.Name, provider.Problem)
	for _, deposit := range w.deposits {
		if _, err := w.findProvider(deposit.Provider); err == nil {
			refusal = refusal.Hint("to use the key that is in the host's files, pass --provider %s", deposit.Provider)
		}
	}
	return refusal.Hint("store a key with `sequester key add %s`, and run this again", provider.Name).
		Hint("with a subscription and no key, pass --no-broker: %s", withoutBroker)
}

// depositKeys comes before the files are written, so a key is always somewhere.
func (w *wirer) depositKeys(ctx context.Context, step *WireStep) error {
	if w.broker == nil || w.choices.Outside {
		return nil
	}
	if err := w.checkKeyAtHand(); err != nil {
		return err
	}
	for _, deposit := range w.deposits {
		if _, err := addKey().run(ctx, (Owner{}).ledger(), deposit); err != nil {
			return err
		}
		step.did("moved from the host's files into Sequester")
	}
	if provider, _ := w.findProvider(w.broker.Provider); provider.From == actor.FromEnvironment && !w.deposited(provider.Name) {
		step.matches("the one in the daemon's environment")
		step.note("an agent started from a shell that has the key can read it: store it with `sequester key add %s`, and unset it there", provider.Name)
	}
	return nil
}
