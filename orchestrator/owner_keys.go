package orchestrator

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
)

// Providers lists the providers, and where each one's key comes from.
func (o Owner) Providers(ctx context.Context) (*actor.Providers, error) {
	return listProviders().run(ctx, o.ledger(), struct{}{})
}

func listProviders() errand[struct{}, actor.Providers] {
	return ownerErrand("/v1/actors/providers", "List the providers, and whether each has a key", func(o *office, _ string, _ struct{}) (list actor.Providers, err error) {
		all, err := o.providers.All()
		if err != nil {
			return list, err
		}
		for _, p := range all {
			list.Providers = append(list.Providers, describeProvider(p))
		}
		stored, err := broker.StoredKeys(o.dir)
		for _, name := range stored {
			if !slices.ContainsFunc(all, func(p config.Provider) bool { return p.Name == name }) {
				list.Providers = append(list.Providers, actor.Provider{Name: name, From: actor.FromStore, Problem: "the config no longer has this provider"})
			}
		}
		return list, err
	})
}

func describeProvider(p config.Provider) actor.Provider {
	described := actor.Provider{Name: p.Name, API: string(p.Upstream.API), Model: p.Upstream.Model, From: p.From}
	anyModel := p.Upstream
	if anyModel.Model = "any"; anyModel.Validate() == nil { // Otherwise it may hold a password.
		described.BaseURL = p.Upstream.BaseURL
	}
	_, unusable := p.Key.Fingerprint(nil)
	if err := cmp.Or(p.Unfit, unusable); err == nil {
		described.HasKey = true
	} else if described.Problem = err.Error(); p.From != actor.FromNowhere {
		described.Problem = strings.Join(append([]string{err.Error()}, problem.Hints(err)...), "; ")
	}
	return described
}

// AddKey stores what key holds, in place of any key that the provider had stored.
func (o Owner) AddKey(ctx context.Context, provider string, key io.Reader) (*actor.Provider, error) {
	text, err := readCredential(key)
	if err != nil {
		return nil, err
	}
	return addKey().run(ctx, o.ledger(), actor.KeyDeposit{Provider: provider, Key: text})
}

func readCredential(r io.Reader) (string, error) {
	const moreThanAny = 16 << 10
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), moreThanAny))
	if err != nil {
		return "", problem.Input("read the credential: %w", err).Hint("give it alone, on one line")
	}
	return strings.ToValidUTF8(string(text), "\uFFFD"), nil
}

func addKey() errand[actor.KeyDeposit, actor.Provider] {
	return ownerErrand("/v1/keys/add", "Store a provider's key, encrypted", func(o *office, by string, in actor.KeyDeposit) (actor.Provider, error) {
		o.keys.Lock()
		defer o.keys.Unlock()
		p, err := o.providers.Find(in.Provider)
		if err != nil {
			return actor.Provider{}, err
		}
		if in.Keep && p.From == actor.FromStore {
			if !p.Key.Stored.Holds([]byte(in.Key)) {
				return actor.Provider{}, problem.Refused("Sequester has one already, which is not the same")
			}
			return describeProvider(p), nil
		}
		p.Upstream.Model = cmp.Or(p.Upstream.Model, "any")
		if err := p.Upstream.Validate(); err != nil {
			return actor.Provider{}, err
		}
		if err := p.Key.Stored.Put([]byte(in.Key), func() error { return o.RecordCustody(by, actor.KeyAdded, p.Name) }); err != nil {
			return actor.Provider{}, err
		}
		p, err = o.providers.Find(p.Name)
		return describeProvider(p), err
	})
}

// RemoveKey deletes a stored key, and returns the provider as that leaves it.
func (o Owner) RemoveKey(ctx context.Context, provider string) (*actor.Provider, error) {
	return removeKey().run(ctx, o.ledger(), actor.Named{Name: provider})
}

func removeKey() errand[actor.Named, actor.Provider] {
	return ownerErrand("/v1/keys/remove", "Delete a provider's stored key", func(o *office, by string, in actor.Named) (actor.Provider, error) {
		o.keys.Lock()
		defer o.keys.Unlock()
		// It needs no config, which may be broken or no longer have the provider.
		slot := broker.KeySlot{Dir: o.dir, Provider: strings.ToLower(strings.TrimSpace(in.Name))}
		if err := slot.Clear(func() error { return o.RecordCustody(by, actor.KeyRemoved, slot.Provider) }); err != nil {
			return actor.Provider{}, err
		}
		left := actor.Provider{Name: slot.Provider, From: actor.FromNowhere}
		if p, err := o.providers.Find(slot.Provider); err == nil {
			left = describeProvider(p)
		}
		return left, nil
	})
}
