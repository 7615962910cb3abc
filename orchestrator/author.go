package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/orchestrator/internal/workcopy"
	"github.com/sequester/sequester/orchestrator/internal/workshop"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

const (
	runActorPrefix = "run-"
	maxWordsBytes  = 16 << 10
	// sandboxSlack is how long a sandbox outlives its agent's time, for the copy in and the change out.
	sandboxSlack = 10 * time.Minute
	// stopGrace is how long a sandbox that was told to stop has to do so, and to hand its change over.
	stopGrace = 20 * time.Second
)

// commission is a request for one run. Whoever made it has checked the asker's rights.
type commission struct {
	id, by, task string
	settings     *config.Run
	repository   string
	candidate    *packets.Candidate
	// private are places that no cache may show, beyond those of the config and the state.
	private toolchain.Private
	// reviewer, if set, will be asked about the change, in lineage if that is known.
	reviewer *config.Settings
	lineage  string
	progress func(step string)
}

// authored is a run whose end is in the ledger. Its change is nil if none could be read out.
type authored struct {
	wire.Ran
	change *workcopy.Change
}

// authoring is one run. Each step fills in the fields after those of the step before.
type authoring struct {
	keeper
	commission
	authored
	// life is the sandbox's. It outlasts a cancellation, so that the work so far is not lost.
	life context.Context
	undo []func()

	workspace *home.Workspace
	caches    map[string]string
	runtime   *runtimes.Runtime
	copy      *workcopy.Copy
	work      adapters.Work
	shop      *workshop.Workshop
}

// author has an agent do one task. It fails if the agent was never started, or if the ledger
// cannot be written. Any other failure is an outcome, and so is the end of ctx.
func (k keeper) author(ctx context.Context, c commission) (*authored, error) {
	life, end := outlast(ctx, stopGrace)
	defer end()
	a := &authoring{keeper: k, commission: c, life: life}
	a.Ran = wire.Ran{ID: c.id, Host: c.settings.Host, Provider: c.settings.Model.Provider, Model: c.settings.Model.Upstream.Model}
	defer a.cleanUp()

	for _, step := range []func(context.Context) error{
		a.checkKey,
		a.checkReviewer,
		a.checkCaches,
		a.equip,
		a.layCopy,
		a.enrol,
		a.openWorkshop,
		a.unpackCopy,
		a.recordStart,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	a.runAgent(ctx)
	a.readOut()
	a.tearDown()
	return &a.authored, a.recordEnd()
}

func (a *authoring) later(undo func()) { a.undo = append(a.undo, undo) }

func (a *authoring) cleanUp() {
	for _, undo := range slices.Backward(a.undo) {
		undo()
	}
}

func (a *authoring) checkCaches(ctx context.Context) (err error) {
	a.caches, err = checkCaches(ctx, a.state, a.settings.Settings, a.settings.Caches, a.private...)
	return err
}

// equip joins the agent program's files with the toolchain's.
func (a *authoring) equip(ctx context.Context) error {
	a.progress("collecting the files of " + a.Host)
	store, err := runtimes.Open(runtimes.Options{Dir: a.state.Runtimes()})
	if err != nil {
		return err
	}
	program, err := openRuntime(ctx, a.state, a.settings.Settings)
	if err != nil {
		return err
	}
	defer program.Close()
	var tools *runtimes.Runtime
	if a.settings.Toolchain == "" {
		tools, err = collectShell(ctx)
	} else {
		tools, err = openToolchain(a.state, a.settings.Toolchain)
	}
	if err != nil {
		return err
	}
	defer tools.Close()
	if a.runtime, err = a.settings.Model.Outside.Equip(ctx, store, program, tools); err == nil {
		a.later(a.runtime.Close)
	}
	return err
}

func (a *authoring) layCopy(ctx context.Context) (err error) {
	a.progress("copying the commit")
	if a.workspace, err = a.state.NewWorkspace(); err != nil {
		return err
	}
	a.later(a.workspace.Close)
	a.copy, err = workcopy.Lay(ctx, a.candidate, a.settings.Filter, a.workspace.Path(), a.settings.Limits.Disk)
	return err
}

func (a *authoring) enrol(context.Context) error {
	o, err := a.office()
	if err != nil {
		return err
	}
	name := runActorPrefix + a.ID
	if _, err := o.Enrol(a.by, name); err != nil {
		return err
	}
	a.later(func() { _, _ = o.Remove(a.by, name) }) // The owner may have been quicker. Else see dismissRuns.
	_, err = o.Grant(a.by, name, a.settings.Scopes, actor.Terms{})
	return err
}

// dismissRuns removes the actors of runs whose process died. It is for an office that has
// only just been opened.
func (o *office) dismissRuns() {
	for _, info := range o.Actors() {
		if id, named := strings.CutPrefix(info.Name, runActorPrefix); named && info.Kind == actor.Sandbox && journal.IsJobID(id) {
			if _, err := o.Remove(wire.OwnerName, info.Name); err != nil { // With no sandbox, it can do nothing.
				o.log.Warn("the actor of an interrupted run was not removed", "actor", info.Name, "error", err)
			}
		}
	}
}

// openWorkshop is the one place that says what an author may see and reach.
func (a *authoring) openWorkshop(context.Context) error {
	a.progress("starting and probing the sandbox")
	s := a.settings
	told := brief.Surroundings{Withheld: pathsOf(a.copy.Withheld), Masked: pathsOf(a.copy.Masked), Egress: s.Egress}
	mounts := []isolation.Mount{a.copy.Mount()}
	for _, name := range slices.Sorted(maps.Keys(a.caches)) {
		cache := isolation.Mount{Source: a.caches[name], Target: toolchain.CacheDir + "/" + name}
		mounts, told.Caches = append(mounts, cache), append(told.Caches, cache.Target)
	}
	a.work = adapters.Work{
		API: string(s.Model.Upstream.API), Provider: a.Provider, Model: a.Model,
		Instructions: brief.ForAuthor(told), Task: a.task, Proxy: len(s.Egress.Hosts) > 0, Env: s.Env,
	}
	dir, err := a.workspace.MakeDir("config")
	if err != nil {
		return err
	}
	boundary, err := s.Model.Outside.FurnishWork(a.runtime, a.work, dir)
	if err != nil {
		return err
	}
	boundary.Mounts, boundary.Limits = append(boundary.Mounts, mounts...), s.Limits
	boundary.Limits.Time += sandboxSlack

	workshops, err := a.workshops()
	if err != nil {
		return err
	}
	a.shop, err = workshops.Open(a.life, workshop.Plan{
		Actor: runActorPrefix + a.ID, Purpose: actor.ForRun, Boundary: boundary, Backend: s.Backend, Require: s.Require,
		Probes: probes.Options{ScratchDir: a.workspace.Path()}, GitDir: a.candidate.GitDir,
		Host: s.Model.Outside, Provider: a.Provider, Model: a.Model, Tokens: s.Tokens, Egress: s.Egress,
	})
	if err != nil {
		return err
	}
	a.Probes = a.shop.Results
	a.later(a.tearDown)
	return nil
}

func pathsOf(notes []workcopy.Note) (paths []string) {
	for _, note := range notes {
		paths = append(paths, note.Path)
	}
	return paths
}

func (a *authoring) unpackCopy(ctx context.Context) error { return a.copy.Unpack(ctx, a.shop.Sandbox) }

func (a *authoring) record() journal.Run {
	return journal.Run{ID: a.ID, Host: a.Host, Model: a.Model, Repository: a.repository, Base: a.candidate.Commit}
}

func (a *authoring) recordStart(context.Context) (err error) {
	a.Entry, err = a.journal.BeginRun(a.record(), a.shop.Entry)
	return err
}

// runAgent stops the agent when ctx ends or its time is up, and leaves the sandbox standing.
func (a *authoring) runAgent(ctx context.Context) {
	a.progress(fmt.Sprintf("%s is at work as %s%s", a.Host, runActorPrefix, a.ID))
	late := fmt.Errorf("it was stopped after %v, which run.time sets", a.settings.Limits.Time)
	ctx, cancel := context.WithTimeoutCause(ctx, a.settings.Limits.Time, late)
	defer cancel()
	var words []byte
	task, input, err := a.settings.Model.Outside.StartWork(a.runtime, a.work)
	if err == nil && ctx.Err() == nil {
		words, err = workGently(ctx, a.shop, task, input)
	}
	usage := a.shop.Usage()
	a.Words, a.Tokens, a.Outcome = safetext.Clip(strings.TrimSpace(string(words)), maxWordsBytes), usage.Tokens, string(entry.RunFinished)
	switch stopped := context.Cause(ctx); {
	case errors.Is(stopped, late):
		a.fail(entry.RunBudgetSpent, late)
	case errors.Is(stopped, wire.ErrDraining):
		a.fail(entry.RunInterrupted, wire.ErrDraining)
	case stopped != nil:
		a.fail(entry.RunCancelled, errors.New("it was cancelled"))
	case usage.Denied == actor.LimitReached:
		a.fail(entry.RunBudgetSpent, fmt.Errorf("a call did not fit its budget of %d tokens, which run.tokens sets", a.settings.Tokens))
	case a.shop.Evicted():
		a.fail(entry.RunFailed, errors.New("the owner removed its actor"))
	case usage.Denied != "": // Some programs then exit as if all were well.
		a.fail(entry.RunFailed, fmt.Errorf("its last call to the model was denied as %s", usage.Denied))
	}
	if err != nil && ctx.Err() == nil {
		a.fail(entry.RunFailed, err)
	}
}

// workGently interrupts the task when ctx ends, and ends the sandbox only if the task outlasts
// stopGrace. Once it has returned, no later task is interrupted.
func workGently(ctx context.Context, shop *workshop.Workshop, task string, input []byte) ([]byte, error) {
	patient, end := outlast(ctx, stopGrace)
	var interrupting sync.WaitGroup
	defer interrupting.Wait()
	defer end()
	interrupting.Go(func() {
		select {
		case <-ctx.Done():
		case <-patient.Done():
		}
		for patient.Err() == nil { // The task may not yet have begun.
			shop.Interrupt()
			time.Sleep(50 * time.Millisecond)
		}
	})
	return shop.Work(patient, task, input)
}

// outlast returns a context that ends a grace after ctx does.
func outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, end := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { end(problem.Refused("it had not ended %v after it was told to", grace)) })
	})
	return longer, func() {
		unwatch()
		end(nil)
	}
}

// readOut follows an agent that failed or was stopped, too.
func (a *authoring) readOut() {
	a.progress("reading the change out")
	var err error
	if a.change, err = a.copy.ReadOut(a.life, a.shop.Sandbox); err != nil {
		a.fail(entry.RunFailed, err)
	}
}

// tearDown may be called again.
func (a *authoring) tearDown() {
	shop := a.shop
	if a.shop = nil; shop == nil {
		return
	}
	if err := shop.Close(); err != nil {
		a.fail(entry.RunFailed, fmt.Errorf("its sandbox was not seen to end: %w", err))
	}
}

// fail keeps the first outcome that is not a finish, and each cause with its cure.
func (a *authoring) fail(outcome entry.RunOutcome, cause error) {
	detail := strings.Join(append([]string{safetext.Clip(cause.Error(), 2000)}, problem.Hints(cause)...), "; ")
	if a.Detail == "" {
		a.Outcome, a.Detail = string(outcome), detail
	} else {
		a.Detail += "; " + detail
	}
}

// recordEnd comes before anyone is given the change, so that no review can miss its author.
func (a *authoring) recordEnd() error {
	var wrote journal.Written
	if c := cmp.Or(a.change, &workcopy.Change{}); len(c.Files) > 0 {
		wrote.Tree, wrote.Content = c.Tree, c.Content
		for _, file := range c.Files {
			wrote.Files = append(wrote.Files, file.Trace())
		}
	}
	return a.journal.EndRun(a.record(), a.Entry, entry.RunOutcome(a.Outcome), wrote)
}
