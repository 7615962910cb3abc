package config

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// standard is a provider that needs no config. Its name is that of its API.
type standard struct {
	api                       broker.API
	envPrefix, baseURL, model string
}

var standards = []standard{
	{broker.Messages, "ANTHROPIC_", "https://api.anthropic.com", "claude-sonnet-5-5"},
	{broker.Responses, "OPENAI_", "https://api.openai.com/v1", "gpt-5.5"},
	{broker.Chat, "OPENAI_", "https://api.openai.com/v1", "gpt-5.5"},
}

func apiNames() []string {
	var names []string
	for _, s := range standards {
		names = append(names, string(s.api))
	}
	return names
}

func (f *file) providerNames() []string {
	names := apiNames()
	for _, name := range slices.Sorted(maps.Keys(f.Providers)) {
		if !slices.Contains(names, string(name)) {
			names = append(names, string(name))
		}
	}
	return names
}

func (f *file) validateProvider(name keyword) error {
	p, at := f.Providers[name], "providers."+string(name)
	if !slices.Contains(apiNames(), string(name)) && (p.API == "" || p.BaseURL == "") {
		return f.at(at, problem.Input("provider %q needs api and base_url", name).Hint("api is one of %s", strings.Join(apiNames(), ", ")))
	}
	if err := oneOf("api", cmp.Or(p.API, name), apiNames()); err != nil {
		return f.at(at+".api", err)
	}
	if p.KeyEnv != "" && p.KeyFile != "" {
		return f.at(at+".key_file", problem.Input("provider %q has both key_env and key_file", name).Hint("keep one"))
	}
	// The value is not quoted back, as it is probably the key itself.
	if strings.ContainsFunc(p.KeyEnv, notInVariableName) {
		return f.at(at+".key_env", problem.Input("key_env must be the name of an environment variable, such as MY_API_KEY"))
	}
	if p.BaseURL != "" {
		p.API = cmp.Or(p.API, name)
		if err := p.upstream("any").Validate(); err != nil {
			return f.at(at, err)
		}
	}
	return nil
}

func notInVariableName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
}

// effectiveProvider completes a standard provider from the environment, as its
// SDK would.
func (f *file) effectiveProvider(name keyword) provider {
	p := f.Providers[name]
	for _, s := range standards {
		if string(s.api) != string(name) {
			continue
		}
		p.API = cmp.Or(p.API, name)
		p.BaseURL = cmp.Or(p.BaseURL, strings.TrimSpace(os.Getenv(s.envPrefix+"BASE_URL")), s.baseURL)
		p.Model = cmp.Or(p.Model, s.model)
		if p.KeyFile == "" {
			p.KeyEnv = cmp.Or(p.KeyEnv, s.envPrefix+"API_KEY")
		}
	}
	return p
}

func (p provider) upstream(model string) broker.Upstream {
	return broker.Upstream{
		API: broker.API(p.API), BaseURL: strings.TrimRight(p.BaseURL, "/"), Model: model,
		Proxy: p.Proxy, AllowHTTP: bool(p.AllowHTTP), CapField: string(p.CapField),
	}
}

func (f *file) keySource(name keyword) broker.KeySource {
	p := f.effectiveProvider(name)
	source := broker.KeySource{Env: p.KeyEnv, Optional: p.KeyEnv == ""}
	if p.KeyFile != "" {
		source = broker.KeySource{File: f.localPath(p.KeyFile)}
	}
	if state, err := home.FindState(); err == nil { // With no state folder, nothing is stored.
		source.Stored = p.upstream("").Slot(string(name), state.Authority(), f.optionalPath(f.Authority.KeyFile))
	}
	return source
}
