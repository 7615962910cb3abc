package config

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// Providers gives actors' providers as the config has them now, so that an edit holds from
// the next request. It is safe for concurrent use.
type Providers struct {
	path string
	// lent says where each of the process's own keys was to go when it began. An edit must
	// not send one elsewhere, since whoever edits may not be able to read it.
	lent map[loan]bool
}

type loan struct{ variable, file, destination string }

func loanOf(key broker.KeySource) loan { return loan{key.Env, key.File, key.Stored.Destination} }

// Provider is one of them.
type Provider struct {
	Name string
	// Upstream has the default model, or none.
	Upstream broker.Upstream
	// Key is the stored key if there is one, and else the config's.
	Key  broker.KeySource
	From actor.KeyFrom
	// Unfit, if set, says why the provider cannot be used.
	Unfit error
}

// OpenProviders takes the path that LoadAuthority does.
func OpenProviders(path string) (*Providers, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	p := &Providers{path: path, lent: map[loan]bool{}}
	for _, name := range f.providerNames() {
		p.lent[loanOf(f.keySource(keyword(name)))] = true
	}
	return p, nil
}

// All lists the standard providers, and then the config's own.
func (p *Providers) All() ([]Provider, error) {
	f, err := read(p.path)
	if err != nil {
		return nil, err
	}
	var all []Provider
	for _, name := range f.providerNames() {
		all = append(all, p.describe(f, keyword(name)))
	}
	return all, nil
}

// Find takes a name in any letter case. Its error for an unknown one is actor.ErrNotFound.
func (p *Providers) Find(name string) (Provider, error) {
	f, err := read(p.path)
	if err != nil {
		return Provider{}, err
	}
	if names := f.providerNames(); !slices.Contains(names, string(toKeyword(name))) {
		// The name is not quoted back, as it may be a key.
		return Provider{}, problem.Input("%w: the config has no such provider", actor.ErrNotFound).
			Hint("use one of %s, or add it under `providers` in %s", strings.Join(names, ", "), f.path)
	}
	return p.describe(f, toKeyword(name)), nil
}

func (p *Providers) describe(f *file, name keyword) Provider {
	given := f.effectiveProvider(name)
	if name == f.Provider { // The config's model belongs to the config's provider.
		given.Model = cmp.Or(f.Model, given.Model)
	}
	found := Provider{Name: string(name), Upstream: given.upstream(given.Model), Key: f.keySource(name), Unfit: given.upstream("any").Validate()}
	switch key := found.Key; {
	case key.Stored.Filled():
		found.Key, found.From = broker.KeySource{Stored: key.Stored}, actor.FromStore
		return found
	case key.File != "":
		found.From = actor.FromFile
	case strings.TrimSpace(os.Getenv(key.Env)) != "":
		found.From = actor.FromEnvironment
	default:
		found.From = actor.FromNowhere
		return found
	}
	if found.Unfit == nil && !p.lent[loanOf(found.Key)] {
		found.Unfit = problem.Refused("key_env, key_file or the base URL of %s has changed since the daemon began", name).
			Hint("if that is meant, restart the daemon, or run `sequester key add %s`", name)
	}
	return found
}
