package config

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

const maxTextBytes = 64 << 10

// Flags are the command line's choices. Each one that is set beats the config.
type Flags struct {
	Config, Host, Provider, Model, Backend string
	Reviewer, Test                         string
}

// Settings is what one run goes by.
type Settings struct {
	// Path is where the config is, or would be.
	Path    string
	Host    string
	Backend string
	Filter  packets.Filter
	// Require lists every probe that must pass, sorted.
	Require   []string
	Limits    isolation.Limits
	Admission Admission
	// Reviewer is the name by which these settings were chosen, if any.
	Reviewer string
	// Model is nil for a host that uses none, and for a Panel: see Members.
	Model *Model
	Panel *Panel
	// Test is nil if the candidate's code is not to run.
	Test *Test
	// Witnesses is the path of the trust file that names them, or empty. A review
	// does not read it, and it is no part of the policy.
	Witnesses string

	repositories map[string]string
	// file has the tests, and shell is the digest of the built-in toolchain.
	file  *file
	shell string
}

// Model is the part of Settings that only a model-driven host has.
type Model struct {
	Provider string
	Upstream broker.Upstream
	Key      broker.KeySource
	Budget   broker.Budget
	Caps     journal.Caps
	// Instructions are the operator's, with LF line endings.
	Instructions string
	// GateRules is the Cedar policy for tool calls.
	GateRules string
	// Outside is nil for the builtin host. Runtime is the digest pinned for it, if any.
	Outside *adapters.Outside
	Runtime string
}

// Load reads the config and applies the flags to it.
func Load(flags Flags) (*Settings, error) {
	f, err := read(flags.Config)
	if err != nil {
		return nil, err
	}
	return f.tested(flags)
}

// LoadGateRules reads the gate's rules alone, whichever host the config names.
func LoadGateRules(path string) (string, error) {
	f, err := read(path)
	if err != nil {
		return "", err
	}
	return f.gateRules()
}

// LoadWitnesses returns the path of the witnesses' trust file alone, or "".
func LoadWitnesses(path string) (string, error) {
	f, err := read(path)
	if err != nil {
		return "", err
	}
	return f.witnesses(), nil
}

func (f *file) witnesses() string {
	if f.Witnesses == "" {
		return ""
	}
	return f.localPath(f.Witnesses)
}

func (f *file) settings(flags Flags) (*Settings, error) {
	host, backend := cmp.Or(toKeyword(flags.Host), f.Host), cmp.Or(toKeyword(flags.Backend), f.Backend)
	if err := cmp.Or(oneOf("host", host, adapters.Hosts()), checkBackend(backend)); err != nil {
		return nil, err
	}
	s := &Settings{
		Path: f.path, Host: string(host), Backend: string(backend), Witnesses: f.witnesses(),
		Filter:    packets.Filter(f.Filter),
		Require:   probes.Required(),
		Admission: f.admission(),
		Limits: isolation.Limits{
			Time: cmp.Or(time.Duration(f.Limits.Time), time.Duration(f.Budget.Time)+time.Minute), Memory: int64(f.Limits.Memory), Processes: int(f.Limits.Processes),
			Output: int64(f.Limits.Output), Disk: int64(f.Limits.Disk),
		},
		repositories: map[string]string{},
	}
	if err := s.Limits.Validate(); err != nil {
		return nil, f.at("limits", err)
	}
	for _, name := range f.Require {
		s.Require = append(s.Require, string(name))
	}
	slices.Sort(s.Require)
	s.Require = slices.Compact(s.Require)
	for path, name := range f.Repositories {
		s.repositories[f.localPath(path)] = name
	}

	var err error
	switch {
	case host != adapters.Checks:
		s.Model, err = f.model(host, flags)
	case flags.Provider != "" || flags.Model != "":
		err = problem.Input("the checks host uses no provider or model").Hint("add --host %s for a model review", adapters.Builtin)
	}
	return s, err
}

func (f *file) model(host keyword, flags Flags) (*Model, error) {
	apis, outside := apiNames(), adapters.Lookup(string(host))
	if outside != nil {
		apis = outside.APIs()
	}
	configured := cmp.Or(f.Provider, keyword(apis[0]))
	name := cmp.Or(toKeyword(flags.Provider), configured)
	if err := oneOf("provider", name, f.providerNames()); err != nil {
		return nil, err
	}
	p := f.effectiveProvider(name)
	if !slices.Contains(apis, string(p.API)) {
		return nil, problem.Input("%s does not speak the %s API of provider %q", host, p.API, name).
			Hint("choose a provider whose API is %s", strings.Join(apis, " or "))
	}
	if name == configured { // The config's model belongs to the config's provider.
		p.Model = cmp.Or(f.Model, p.Model)
	}
	model := cmp.Or(flags.Model, p.Model)
	if model == "" {
		return nil, problem.Input("provider %q has no model", name).Hint("pass --model, or set providers.%s.model in %s", name, f.path)
	}
	upstream := p.upstream(model)
	if err := upstream.Validate(); err != nil {
		return nil, problem.Input("provider %q: %w", name, err)
	}
	price, priced := f.Prices[model]
	if f.Budget.Money > 0 && !priced {
		return nil, f.at("budget.money", problem.Input("budget.money cannot be enforced without the prices of %q", model).
			Hint("add them, per million tokens:  prices: {%q: {input: 3.00, output: 15.00}}", model))
	}
	instructions, err := f.readText("instructions", f.Instructions)
	if err != nil {
		return nil, err
	}
	rules, err := f.gateRules()
	if err != nil {
		return nil, err
	}
	m := &Model{
		Provider: string(name), Upstream: upstream, Key: f.keySource(name), Instructions: instructions,
		GateRules: rules, Outside: outside, Runtime: f.Runtimes[host],
		Budget: broker.Budget{
			Requests: int(f.Budget.Requests), Bytes: int64(f.Budget.Bytes), Tokens: int64(f.Budget.Tokens),
			OutputTokens: int64(f.Budget.OutputTokens), Time: time.Duration(f.Budget.Time), Money: broker.Money(f.Budget.Money),
			Prices: broker.Prices{
				Input: broker.Money(price.Input), Output: broker.Money(price.Output),
				CacheRead: broker.Money(price.CacheRead), CacheWrite: broker.Money(price.CacheWrite),
			},
		},
		Caps: journal.Caps{PerContent: int(f.Attempts.PerContent), PerLineage: int(f.Attempts.PerLineage), Faults: int(f.Attempts.Faults)},
	}
	if err := m.Budget.Validate(); err != nil {
		return nil, f.at("budget", err)
	}
	return m, nil
}

// readText reads the file, if any, that the named key points to.
func (f *file) readText(key, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := home.ReadUserText(key, f.localPath(path), maxTextBytes)
	if err == nil && text == "" {
		err = problem.Input("%s is empty", path).Hint("write something in it, or remove the line")
	}
	if err != nil {
		return "", f.at(key, err)
	}
	return text, nil
}

func (f *file) gateRules() (string, error) {
	rules, err := f.readText("gate", f.Gate)
	if rules == "" {
		return strings.TrimSpace(authority.ReviewerRules()), err
	}
	if _, err := authority.NewGate(authority.GateOptions{Rules: rules}); err != nil {
		return "", f.at("gate", problem.Input("%s: %w", f.Gate, err).Hint("`sequester policy rules` prints the default rules, to start from"))
	}
	return rules, nil
}

// RepositoryName returns the name that the config gives the candidate's
// repository, else the one that git suggests.
func (s *Settings) RepositoryName(candidate *packets.Candidate) string {
	root, err := os.Stat(candidate.Root)
	if err != nil {
		return candidate.Repository
	}
	for _, path := range slices.Sorted(maps.Keys(s.repositories)) {
		if named, err := os.Stat(path); err == nil && os.SameFile(root, named) {
			return s.repositories[path]
		}
	}
	return candidate.Repository
}
