package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// runSection is `run`.
type runSection struct {
	Host        keyword           `key:"host"`
	Provider    keyword           `key:"provider"`
	Model       string            `key:"model"`
	Toolchain   keyword           `key:"toolchain"`
	Caches      map[string]string `key:"caches"`
	Env         map[string]string `key:"env"`
	Scopes      []string          `key:"scopes"`
	Egress      yaml.Node         `key:"egress"`
	Tokens      count             `key:"tokens"`
	Time        duration          `key:"time"`
	Memory      size              `key:"memory"`
	Disk        size              `key:"disk"`
	Processes   count             `key:"processes"`
	Concurrency count             `key:"concurrency"`
}

// Run is what an author goes by.
type Run struct {
	// Settings have its host and model, and the filter, backend and probes of the config.
	// Their Limits.Time is the agent's own.
	*Settings
	// Toolchain is a digest, or empty for the built-in one.
	Toolchain string
	// Caches gives each one's folder by its name.
	Caches map[string]string
	Env    []string
	// Scopes include that of its provider.
	Scopes []string
	Egress reach.Policy
	Tokens int64
}

// RunConcurrency is how many runs a daemon has at once.
func (s *Settings) RunConcurrency() int { return cmp.Or(int(s.file.Run.Concurrency), 2) }

// Run returns the author that is chosen, and else the config's. It needs nothing of the
// reviewer that s is for.
func (s *Settings) Run(chosen wire.AuthorChoice) (*Run, error) {
	f, given := s.file, s.file.Run
	author := reviewer{Host: given.Host, Provider: given.Provider, Model: given.Model}
	if host := toKeyword(chosen.Host); host != "" && given.Host != "" && host != given.Host {
		author = reviewer{} // The config's provider and model belong to the config's host.
	}
	if author.Host = cmp.Or(toKeyword(chosen.Host), given.Host); author.Host == "" {
		return nil, problem.Input("no agent program is chosen").Hint("pass --host with one of %s, or set run.host in the config", strings.Join(agentHosts(), ", "))
	}
	name := cmp.Or(toKeyword(chosen.Toolchain), given.Toolchain)
	if err := cmp.Or(oneOf("agent program", author.Host, agentHosts()), f.checkToolchain(name)); err != nil {
		return nil, err
	}

	g := f.with(author)
	g.Budget, g.Instructions, g.Gate = defaults().Budget, "", "" // These are a reviewer's.
	settings, err := g.settings(Flags{Provider: chosen.Provider, Model: chosen.Model, Backend: s.Backend})
	if err != nil {
		return nil, err
	}
	settings.file, settings.Limits = f, given.limits()
	if given.Scopes == nil {
		given.Scopes = []string{"tool:*"}
	}
	egress, err := f.runEgress()
	return &Run{
		Settings: settings, Toolchain: f.Toolchains[name], Caches: f.cacheFolders(given.Caches), Env: variables(given.Env),
		Scopes: append(slices.Clone(given.Scopes), string(actor.Model)+":"+settings.Model.Provider),
		Egress: egress, Tokens: cmp.Or(int64(given.Tokens), 10_000_000),
	}, err
}

func agentHosts() []string {
	return slices.DeleteFunc(adapters.Hosts(), func(host string) bool { return adapters.Lookup(host) == nil })
}

func (r runSection) limits() isolation.Limits {
	return isolation.Limits{
		Time: cmp.Or(time.Duration(r.Time), 30*time.Minute), Memory: cmp.Or(int64(r.Memory), 4<<30),
		Disk: cmp.Or(int64(r.Disk), 1<<30), Processes: cmp.Or(int(r.Processes), 1024),
	}
}

func (f *file) runEgress() (reach.Policy, error) {
	if f.Run.Egress.IsZero() {
		return reach.Policy{}, nil
	}
	policy, err := reach.Decode(&f.Run.Egress)
	if placed, ok := errors.AsType[*reach.Error](err); ok {
		return policy, f.source().OnLine(placed.Line, placed.Err)
	}
	if err = cmp.Or(err, isolation.ValidatePorts(policy.Ports)); err != nil {
		return policy, f.at("run.egress", err)
	}
	return policy, nil
}

func (f *file) validateRun() error {
	r := f.Run
	if err := oneOf("agent program", r.Host, agentHosts()); err != nil && r.Host != "" {
		return f.at("run.host", err)
	}
	if err := oneOf("provider", r.Provider, f.providerNames()); err != nil && r.Provider != "" {
		return f.at("run.provider", err)
	}
	if err := f.checkToolchain(r.Toolchain); err != nil {
		return f.at("run.toolchain", err)
	}
	if err := r.limits().Validate(); err != nil {
		return f.at("run", err)
	}
	for i, text := range r.Scopes {
		scopes, err := actor.ParsePatterns([]string{text})
		if slices.ContainsFunc(scopes, func(s actor.Scope) bool { return s.Area() == actor.Spend || s.Area() == actor.Model }) {
			err = problem.Input("a run is given only tools and memory").Hint("it has its own provider's model anyway, and spends no money")
		}
		if err != nil {
			return f.at(item("run.scopes", i), err)
		}
	}
	_, err := f.runEgress()
	return cmp.Or(f.validateSurroundings("run", r.Caches, r.Env), err)
}
