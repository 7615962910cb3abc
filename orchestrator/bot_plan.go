package orchestrator

import (
	"context"
	"slices"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/workshop"
	"github.com/sequester/sequester/probes"
)

// plannedBot is a bot's workshop, ready to be opened.
type plannedBot struct {
	workshop.Plan
	declaration *bot.Declaration
	settings    *config.Bots
	// task and input start the gateway.
	task  string
	input []byte

	held []func()
}

// release lets go of the runtime, the scratch files and the bot's lock. Call it once the
// workshop is closed.
func (p *plannedBot) release() {
	for _, release := range slices.Backward(p.held) {
		release()
	}
	p.held = nil
}

// botPlan plans the workshop of a provisioned bot, and for actor.ForBot holds its lock. It checks
// the declaration anew, as the file system and the other bots may have changed.
func (k keeper) botPlan(_ context.Context, name string, purpose actor.Purpose) (_ *plannedBot, err error) {
	o, err := k.office()
	if err != nil {
		return nil, err
	}
	d, err := bot.Checked(name, o.config)
	if err != nil {
		return nil, err
	}
	p := &plannedBot{declaration: d}
	defer func() {
		if err != nil {
			p.release()
		}
	}()
	if purpose == actor.ForBot {
		release, err := bot.Hold(d)
		if err != nil {
			return nil, err
		}
		p.held = append(p.held, release)
	}
	if p.settings, err = config.LoadBots(o.config); err != nil {
		return nil, err
	}
	equipped, err := k.openProvisioned(o, d, p.settings)
	if err != nil {
		return nil, err
	}
	p.held = append(p.held, equipped.Close)
	workspace, boundary, err := furnishBot(d, equipped, p.settings)
	if err != nil {
		return nil, err
	}
	p.held = append(p.held, workspace.Close)
	p.Plan = workshop.Plan{
		Actor: d.Name, Purpose: purpose, Boundary: boundary, Backend: p.settings.Backend,
		Probes: probes.Options{ScratchDir: workspace.Path()}, Require: p.settings.Require,
		Host: adapters.Lookup(d.Host), Provider: d.Provider, Model: d.Model, Egress: d.Egress, SecretsOf: d.Name,
	}
	p.task, p.input, err = p.Host.StartWork(equipped, d.Work(p.settings.Providers[d.Provider].API))
	if err != nil {
		return nil, err
	}
	return p, nil
}

// openProvisioned opens the bot's runtime, if all that provision made is still as it was.
func (k keeper) openProvisioned(o *office, d *bot.Declaration, settings *config.Bots) (*runtimes.Runtime, error) {
	record, err := currentRecord(d, settings)
	if err != nil {
		return nil, err
	}
	if err := o.checkActor(record); err != nil {
		return nil, err
	}
	store, err := runtimes.Open(runtimes.Options{Dir: k.state.Runtimes()})
	if err != nil {
		return nil, err
	}
	equipped, err := store.Get(record.Runtime)
	if err != nil {
		return nil, problem.Refused("open the runtime of %s: %v", d.Name, err).Hint("run `sequester bot provision %s`", d.Name)
	}
	return equipped, nil
}

// furnishBot returns a bot's boundary, and the workspace that holds its read-only files.
func furnishBot(d *bot.Declaration, equipped *runtimes.Runtime, settings *config.Bots) (_ *home.Workspace, b isolation.Boundary, err error) {
	mounts, err := d.Mounts()
	if err != nil {
		return nil, b, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, b, err
	}
	workspace, err := state.NewWorkspace()
	if err != nil {
		return nil, b, err
	}
	dir, err := workspace.MakeDir("host")
	if err == nil {
		b, err = adapters.Lookup(d.Host).FurnishWork(equipped, d.Work(settings.Providers[d.Provider].API), dir)
	}
	if err != nil {
		workspace.Close()
		return nil, b, err
	}
	b.Mounts = append(b.Mounts, mounts...)
	b.Limits = isolation.Limits{Time: isolation.Forever, Memory: d.Memory, Processes: d.Processes}
	return workspace, b, nil
}
