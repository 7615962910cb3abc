// Package config reads the operator's config.yaml and works out the settings
// and the policy that it amounts to.
package config

import (
	"maps"
	"slices"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

const formatVersion = 1

// file is config.yaml as written.
type file struct {
	Version      count                `key:"version"`
	Host         keyword              `key:"host"`
	Provider     keyword              `key:"provider"`
	Model        string               `key:"model"`
	Reviewer     keyword              `key:"reviewer"`
	Reviewers    map[keyword]reviewer `key:"reviewers"`
	Backend      keyword              `key:"backend"`
	Instructions string               `key:"instructions"`
	Gate         string               `key:"gate"`
	Runtimes     map[keyword]string   `key:"runtimes"`
	Toolchains   map[keyword]string   `key:"toolchains"`
	Tests        map[keyword]test     `key:"tests"`
	Test         keyword              `key:"test"`
	Require      []keyword            `key:"require"`
	Filter       filter               `key:"filter"`
	Providers    map[keyword]provider `key:"providers"`
	Prices       map[string]prices    `key:"prices"`
	Budget       budget               `key:"budget"`
	Limits       limits               `key:"limits"`
	Attempts     attempts             `key:"attempts"`
	Admission    admission            `key:"admission"`
	Repositories map[string]string    `key:"repositories"`
	Witnesses    string               `key:"witnesses"`
	Serve        serve                `key:"serve"`
	Authority    authoritySection     `key:"authority"`
	Run          runSection           `key:"run"`
	Terminal     terminalSection      `key:"terminal"`
	Workers      workersSection       `key:"workers"`

	path  string
	lines map[string]int // The line of each value, by its dotted name.
}

type filter struct {
	Include      []string `key:"include"`
	Exclude      []string `key:"exclude"`
	Excuse       []string `key:"excuse"`
	AllowSecrets []string `key:"allow_secrets"`
}

type provider struct {
	API       keyword `key:"api"`
	BaseURL   string  `key:"base_url"`
	Model     string  `key:"model"`
	KeyEnv    string  `key:"key_env"`
	KeyFile   string  `key:"key_file"`
	Proxy     string  `key:"proxy"`
	AllowHTTP toggle  `key:"allow_http"`
	CapField  keyword `key:"output_cap_field"`
}

type prices struct {
	Input      money `key:"input"`
	Output     money `key:"output"`
	CacheRead  money `key:"cache_read"`
	CacheWrite money `key:"cache_write"`
}

type budget struct {
	Requests     count    `key:"requests"`
	Bytes        size     `key:"bytes"`
	Tokens       count    `key:"tokens"`
	OutputTokens count    `key:"output_tokens"`
	Time         duration `key:"time"`
	Money        money    `key:"money"`
}

type limits struct {
	Time      duration `key:"time"`
	Memory    size     `key:"memory"`
	Processes count    `key:"processes"`
	Output    size     `key:"output"`
	Disk      size     `key:"disk"`
}

type attempts struct {
	PerContent count `key:"per_content"`
	PerLineage count `key:"per_lineage"`
	Faults     count `key:"faults"`
}

func defaults() *file {
	b, l := broker.DefaultBudget(), isolation.DefaultLimits()
	return &file{
		Version: formatVersion,
		Host:    adapters.Checks,
		Budget: budget{
			Requests: count(b.Requests), Bytes: size(b.Bytes), Tokens: count(b.Tokens),
			OutputTokens: count(b.OutputTokens), Time: duration(b.Time),
		},
		Limits: limits{ // Time follows the budget's, so that the budget ends a review first.
			Memory: size(l.Memory), Processes: count(l.Processes),
			Output: size(l.Output), Disk: size(l.Disk),
		},
		Attempts: attempts{PerContent: 3, PerLineage: 20, Faults: 30},
		lines:    map[string]int{},
	}
}

// parse reads a config over the defaults.
func parse(path string, data []byte) (*file, error) {
	f := defaults()
	f.path = path
	if err := yamlfile.Decode(f.source(), data, f); err != nil {
		return nil, err
	}
	return f, f.validate()
}

// validate checks every setting, used by this run or not.
func (f *file) validate() error {
	if err := oneOf("host", f.Host, adapters.Hosts()); err != nil {
		return f.at("host", err)
	}
	if err := oneOf("provider", f.Provider, f.providerNames()); err != nil && f.Provider != "" {
		return f.at("provider", err)
	}
	if err := checkBackend(f.Backend); err != nil {
		return f.at("backend", err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Runtimes)) {
		if adapters.Lookup(string(name)) == nil {
			return f.at("runtimes."+string(name), problem.Input("%q is no Task Host that has a runtime", name).
				Hint("`sequester runtime list` shows the names and digests"))
		}
	}
	for i, name := range f.Require {
		if err := oneOf("probe", name, slices.Concat(probes.Optional(), probes.Required())); err != nil {
			return f.at(item("require", i), err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Providers)) {
		if err := f.validateProvider(name); err != nil {
			return err
		}
	}
	if err := f.validateReviewers(); err != nil {
		return err
	}
	for _, model := range slices.Sorted(maps.Keys(f.Prices)) {
		name := "prices." + model
		if f.lines[name+".input"] == 0 || f.lines[name+".output"] == 0 {
			return f.at(name, problem.Input("the prices of %q need both input and output", model))
		}
	}
	if f.lines["budget.money"] != 0 && f.Budget.Money == 0 {
		return f.at("budget.money", problem.Input("budget.money is 0").Hint("give an amount above 0, or remove the line for no cap"))
	}
	if err := f.validateTests(); err != nil {
		return err
	}
	if err := f.validateRun(); err != nil {
		return err
	}
	if err := f.validateServe(); err != nil {
		return err
	}
	if err := f.validateAuthority(); err != nil {
		return err
	}
	if _, err := f.terminal(); err != nil {
		return err
	}
	if _, err := f.workers(); err != nil {
		return err
	}
	return f.validateFilter()
}

func (f *file) validateFilter() error {
	for _, list := range []struct {
		name   string
		values []string
		alone  func([]string) packets.Filter
	}{
		{"include", f.Filter.Include, func(v []string) packets.Filter { return packets.Filter{Include: v} }},
		{"exclude", f.Filter.Exclude, func(v []string) packets.Filter { return packets.Filter{Exclude: v} }},
		{"excuse", f.Filter.Excuse, func(v []string) packets.Filter { return packets.Filter{Excuse: v} }},
		{"allow_secrets", f.Filter.AllowSecrets, func(v []string) packets.Filter { return packets.Filter{AllowSecrets: v} }},
	} {
		for i := range list.values {
			if err := list.alone(list.values[i : i+1]).Validate(); err != nil {
				return f.at(item("filter."+list.name, i), err)
			}
		}
	}
	return nil
}

func checkBackend(name keyword) error {
	if name == "" {
		return nil
	}
	return oneOf("backend", name, isolation.Backends())
}

func oneOf(kind string, value keyword, choices []string) error {
	return yamlfile.OneOf(kind, string(value), choices)
}

// at places err on the line of the named value.
func (f *file) at(name string, err error) error { return f.source().OnLine(f.lines[name], err) }

func (f *file) source() *yamlfile.File {
	return &yamlfile.File{Kind: "config", Path: f.path, Version: formatVersion, Lines: f.lines}
}

func item(list string, index int) string { return yamlfile.Item(list, index) }
