package orchestrator

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// equip joins the host, at the pinned version, with the toolchain.
func (p *provisioner) equip(ctx context.Context, step *WireStep) error {
	if p.Check {
		return p.checkRuntime(step)
	}
	store, err := runtimeStore()
	if err != nil {
		return err
	}
	host, err := p.openHost(ctx, store)
	if err != nil {
		return err
	}
	defer host.Close()
	tools, err := p.openTools(ctx)
	if err != nil {
		return err
	}
	defer tools.Close()
	equipped, err := p.host.Equip(ctx, store, host, tools)
	if err != nil {
		return err
	}
	defer equipped.Close()

	// What the host would refuse at the bot's start, such as a variable, it refuses now.
	workspace, _, err := furnishBot(p.bot, equipped, p.settings)
	if err != nil {
		return err
	}
	workspace.Close()

	if step.matches(p.runtimeName()); p.record.Runtime != equipped.Digest {
		step.did("%s, read-only, as %.19s", p.runtimeName(), equipped.Digest)
	}
	if !p.host.Tested(host.Version) {
		step.note("the tested version of %s is %s", p.bot.Host, p.host.TestedVersion())
	}
	p.record.Runtime, p.record.Host, p.record.Toolchain = equipped.Digest, host.Digest, tools.Digest
	return p.save()
}

func (p *provisioner) runtimeName() string {
	return p.bot.Host + " " + p.bot.HostVersion + " with " + p.bot.Toolchain
}

func (p *provisioner) isPinnedHost(r *runtimes.Runtime) bool {
	return r.Name == p.bot.Host && r.Version == p.bot.HostVersion
}

// openHost takes the first of these that has the declared version: what the config pins, the
// installed program, what the bot has run on, and any other in the store.
func (p *provisioner) openHost(ctx context.Context, store *runtimes.Store) (*runtimes.Runtime, error) {
	stored, err := store.List()
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(r *runtimes.Runtime) bool { return !p.isPinnedHost(r) })
	if pin := p.settings.Runtimes[p.bot.Host]; among(stored, pin).Name != "" {
		return store.Get(pin)
	}
	installed, err := adapters.Find(ctx, p.bot.Host)
	switch {
	case err == nil && installed.Version == p.bot.HostVersion:
		return store.Collect(ctx, installed)
	case len(stored) > 0:
		return store.Get(cmp.Or(among(stored, p.record.Host).Digest, stored[0].Digest))
	case err != nil:
		return nil, err
	}
	return nil, problem.Refused("the declaration pins %s %s, and %s is installed", p.bot.Host, p.bot.HostVersion, installed.Version).
		Hint("change host_version, or install that version, or import it with `sequester runtime add %s --from IMAGE`", p.bot.Host)
}

func (p *provisioner) openTools(ctx context.Context) (*runtimes.Runtime, error) {
	digest, pinned := p.settings.Toolchains[p.bot.Toolchain]
	if !pinned {
		return collectShell(ctx)
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	return openToolchain(state, digest)
}

// checkRuntime only lists the store, as opening a runtime notes its use.
func (p *provisioner) checkRuntime(step *WireStep) error {
	step.set(WireDrift, "%s is missing", p.runtimeName())
	state, err := home.FindState()
	if err != nil {
		return err
	}
	if _, err := os.Stat(state.Runtimes()); os.IsNotExist(err) {
		return nil
	}
	store, err := runtimes.Open(runtimes.Options{Dir: state.Runtimes()})
	if err != nil {
		return err
	}
	stored, err := store.List()
	tools, pin := among(stored, p.record.Toolchain), p.settings.Toolchains[p.bot.Toolchain]
	sameTools := pin != "" && tools.Digest == pin || pin == "" && tools.Name == p.bot.Toolchain
	if sameTools && p.isPinnedHost(among(stored, p.record.Host)) && among(stored, p.record.Runtime).Name != "" {
		step.matches(p.runtimeName())
	}
	return err
}

// among returns an empty runtime if none has the digest.
func among(stored []*runtimes.Runtime, digest string) *runtimes.Runtime {
	if i := slices.IndexFunc(stored, func(r *runtimes.Runtime) bool { return r.Digest == digest }); i >= 0 {
		return stored[i]
	}
	return &runtimes.Runtime{}
}
