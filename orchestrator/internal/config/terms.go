package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Terms are Settings as a daemon tells them to a worker: the policy and the texts that it
// commits to, but no key and no path.
type Terms struct {
	Reviewer string           `json:"reviewer"`
	Policy   evidence.Policy  `json:"policy"`
	Limits   isolation.Limits `json:"limits"`
	// Models has one for each of Policy.Reviewers.
	Models []ModelTerms `json:"models,omitempty"`
	// Test is the name of Policy.Test.
	Test string `json:"test,omitempty"`
}

// ModelTerms are what a model's policy only has the digests of, or leaves out.
type ModelTerms struct {
	Reviewer     string        `json:"reviewer"`
	Provider     string        `json:"provider"`
	Budget       broker.Budget `json:"budget"`
	Instructions string        `json:"instructions"`
	GateRules    string        `json:"gate_rules"`
	// Runtime is the digest that the daemon's config pins, if any.
	Runtime string `json:"runtime,omitempty"`
}

// Terms returns what a worker needs in order to review as s would.
func (s *Settings) Terms() Terms {
	t := Terms{Reviewer: s.Reviewer, Policy: s.Policy(), Limits: s.Limits}
	if s.Test != nil {
		t.Test = s.Test.Name
	}
	for _, member := range s.Members() {
		m := member.Model
		t.Models = append(t.Models, ModelTerms{member.Reviewer, m.Provider, m.Budget, m.Instructions, m.GateRules, m.Runtime})
	}
	return t
}

// ID is the same for equal terms.
func (t Terms) ID() string {
	encoded, err := json.Marshal(t)
	if err != nil {
		panic(err) // Strings and numbers always encode.
	}
	return evidence.Digest(encoded)[:32]
}

// Name tells the terms of one daemon apart, for a person.
func (t Terms) Name() string {
	if t.Test == "" {
		return t.Reviewer
	}
	return t.Reviewer + "+" + t.Test
}

// Runtimes returns the digests that the terms pin.
func (t Terms) Runtimes() (digests []string) {
	for _, m := range t.Models {
		if m.Runtime != "" {
			digests = append(digests, m.Runtime)
		}
	}
	if t.Policy.Test != nil {
		digests = append(digests, t.Policy.Test.Runtime)
	}
	return digests
}

// PinsAccount reports whether every review under s is held to a key that the ledger's
// owner has assigned or qualified.
func (s *Settings) PinsAccount() bool {
	return s.ByModel() && (s.Admission.RequireAssignment || s.Admission.QualifiedWithin > 0)
}

// Offered returns the terms of each reviewer with each test, but for those that pin an account.
func (c *Catalog) Offered() (offered []Terms, err error) {
	for _, reviewer := range c.reviewers {
		for _, test := range append([]string{""}, reviewer.TestNames()...) {
			s, err := reviewer.WithTest(test, true)
			if err != nil {
				return nil, err
			}
			terms := s.Terms()
			if id := terms.ID(); !s.PinsAccount() && !slices.ContainsFunc(offered, func(t Terms) bool { return t.ID() == id }) {
				offered = append(offered, terms)
			}
		}
	}
	return offered, nil
}

// Adopt returns the settings with which this machine reviews under a daemon's terms. Of its
// own config only the providers, the backend, pinned runtimes and the tests' caches count.
// id is the daemon's, which differs if this version could not read all of the terms.
func (c *Catalog) Adopt(id string, t Terms) (*Settings, error) {
	_, own, err := c.Choose(wire.Submit{})
	if err != nil {
		return nil, err
	}
	policies := t.Policy.Reviewers()
	if t.ID() != id || len(policies) != len(t.Models) {
		return nil, otherVersion()
	}
	s := own.under(t.Policy, t.Limits)
	s.Reviewer = t.Reviewer
	if t.Policy.Panel != nil {
		s.Panel = &Panel{Quorum: t.Policy.Panel.Quorum}
	}
	for i, policy := range policies {
		member := s
		if s.Panel != nil {
			member = own.under(policy, t.Limits)
			member.Reviewer, s.Panel.Members = t.Models[i].Reviewer, append(s.Panel.Members, member)
		}
		if member.Model, err = own.file.adoptModel(policy, t.Models[i]); err != nil {
			return nil, err
		}
	}
	if s.Test, err = own.file.adoptTest(t.Test, t.Policy.Test); err != nil {
		return nil, err
	}
	if s.Policy().Digest() != t.Policy.Digest() {
		return nil, otherVersion()
	}
	return s, nil
}

func otherVersion() error {
	return problem.Refused("this program would not keep to the daemon's policy").Hint("run the same version of sequester as the daemon")
}

// under returns s with a policy in place of its own, less the model and the test.
func (s *Settings) under(p evidence.Policy, limits isolation.Limits) *Settings {
	adopted := &Settings{
		Path: s.Path, Backend: s.Backend, file: s.file,
		Host: p.Host, Require: p.Probes, Limits: limits, Admission: Admission{RequireIndependent: p.Admission.Independent},
	}
	f := &adopted.Filter
	f.Include, f.Exclude, f.Excuse, f.AllowSecrets = p.Filter.Include, p.Filter.Exclude, p.Filter.Excuse, p.Filter.AllowSecrets
	return adopted
}

// adoptModel takes the provider's address from this machine's config, so that no daemon
// can send its key elsewhere.
func (f *file) adoptModel(policy evidence.Policy, t ModelTerms) (*Model, error) {
	asked, name, outside := policy.Model, keyword(t.Provider), adapters.Lookup(policy.Host)
	if asked == nil || outside == nil && policy.Host != adapters.Builtin {
		return nil, otherVersion()
	}
	upstream := f.effectiveProvider(name).upstream(asked.Name)
	if string(upstream.API) != asked.API || upstream.BaseURL != asked.Upstream {
		return nil, problem.Input("the daemon's provider %q is the %s API at %s, and this machine has no such provider", name, asked.API, asked.Upstream).
			Hint("give providers.%s that api and base_url in %s, with this worker's own key", name, f.path)
	}
	m := &Model{
		Provider: t.Provider, Upstream: upstream, Key: f.keySource(name), Budget: t.Budget, Instructions: t.Instructions, GateRules: t.GateRules,
		Outside: outside, Runtime: cmp.Or(t.Runtime, f.Runtimes[keyword(policy.Host)]),
	}
	m.Caps.PerContent, m.Caps.PerLineage, m.Caps.Faults = asked.Caps.PerContent, asked.Caps.PerLineage, asked.Caps.Faults
	return m, cmp.Or(upstream.Validate(), m.Budget.Validate())
}

// adoptTest takes each cache's folder from this machine's test of the same name.
func (f *file) adoptTest(name string, p *evidence.TestPolicy) (*Test, error) {
	if p == nil {
		return nil, nil
	}
	caches := f.cacheFolders(f.Tests[keyword(name)].Caches)
	maps.DeleteFunc(caches, func(cache, _ string) bool { return !slices.Contains(p.Caches, cache) })
	for _, cache := range p.Caches {
		if caches[cache] == "" {
			return nil, problem.Input("the test %q needs the cache %q, and this machine has no folder for it", name, cache).
				Hint("copy the test to `tests` in %s, with this machine's folders under `caches`", f.path)
		}
	}
	return &Test{
		Name: name, Command: p.Command, Runtime: p.Runtime, Copy: p.Copy, Caches: caches, Env: p.Env,
		Limits: isolation.Limits{Time: time.Duration(p.Milliseconds) * time.Millisecond, Memory: p.Memory, Disk: p.Disk, Processes: p.Processes},
	}, nil
}
