package config

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
	"github.com/sequester/sequester/probes"
)

// Bots is what the config means for every bot.
type Bots struct {
	Backend string
	// Require lists every probe that must pass, sorted.
	Require []string
	// Provider is the config's own choice, or "".
	Provider  string
	Providers map[string]BotProvider
	// Toolchains and Runtimes give the digests that are pinned, by name.
	Toolchains, Runtimes map[string]string
	// Private are the config and the files that it names. Ports are the daemon's.
	Private toolchain.Private
	Ports   []uint16
}

// BotProvider is a provider, with its default model if it has one.
type BotProvider struct {
	API, Model string
	Host       reach.Host
}

// LoadBots reads the settings for bots.
func LoadBots(path string) (*Bots, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	b := &Bots{
		Backend: string(f.Backend), Require: probes.Required(), Provider: string(f.Provider), Providers: map[string]BotProvider{},
		Toolchains: byName(f.Toolchains), Runtimes: byName(f.Runtimes), Private: f.keptFromBots(),
	}
	for _, name := range f.Require {
		b.Require = append(b.Require, string(name))
	}
	b.Require = slices.Compact(slices.Sorted(slices.Values(b.Require)))
	for _, name := range f.providerNames() {
		p := f.effectiveProvider(keyword(name))
		if keyword(name) == f.Provider && f.Model != "" {
			p.Model = f.Model
		}
		b.Providers[name] = BotProvider{string(p.API), p.Model, hostOf(p.BaseURL)}
	}
	chosen, _ := os.ReadFile(state.ActorAddress()) // The daemon may never have chosen one.
	for _, address := range append(strings.Fields(string(chosen)), f.Serve.Listen, f.Authority.Listen) {
		_, digits, _ := net.SplitHostPort(strings.TrimSpace(address))
		if port, _ := strconv.ParseUint(digits, 10, 16); port != 0 && !slices.Contains(b.Ports, uint16(port)) {
			b.Ports = append(b.Ports, uint16(port))
		}
	}
	return b, nil
}

func byName(pins map[keyword]string) map[string]string {
	named := map[string]string{}
	for name, digest := range pins {
		named[string(name)] = digest
	}
	return named
}

// hostOf returns the zero Host for a URL that the broker would refuse.
func hostOf(baseURL string) reach.Host {
	u, err := url.Parse(baseURL)
	if err != nil {
		return reach.Host{}
	}
	host, _ := reach.ParseHost(u.Host, map[string]uint16{"http": 80, "https": 443}[u.Scheme])
	return host
}

// keptFromBots leaves out the repositories, on which a bot may be set to work.
func (f *file) keptFromBots() toolchain.Private {
	private := slices.DeleteFunc(f.private(), func(p toolchain.Place) bool { return p.Whole })
	for _, named := range [][2]string{
		{"the master key", f.Authority.KeyFile}, {"the authority's rules", f.Authority.Rules}, {"the gate's policy", f.Gate},
		{"the reviewers' instructions", f.Instructions}, {"the list of witnesses", f.Witnesses},
		{"the daemon's socket", f.Serve.Socket}, {"the actors' socket", f.Authority.Socket},
	} {
		if named[1] != "" {
			private = append(private, toolchain.Place{What: named[0], Path: f.localPath(named[1])})
		}
	}
	for i, place := range private {
		if absolute, err := filepath.Abs(place.Path); err == nil {
			private[i].Path = absolute
		}
	}
	return private
}
