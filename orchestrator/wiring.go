package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
)

// WireOptions say which host to wire, and to what. A choice that is left out stays as it
// was at the last wiring.
type WireOptions struct {
	Host string
	// Name is the actor's: by default the one that the host is wired as, or else the host's.
	Name string
	// Provider is the one to send the host's model calls to. NoBroker leaves them alone.
	Provider string
	NoBroker bool
	// Authority, a URL or a socket, is the door of an authority whose owner is someone else.
	Authority, CAFile string
	// AllowHTTP lets Authority be off loopback without TLS.
	AllowHTTP bool
	// Check changes nothing, and reports what differs.
	Check bool
	// OnStep hears of each step as it ends, and OnCode of a pairing that the owner must approve.
	OnStep func(WireStep)
	OnCode func(name, code string)
}

// WireStatus is how a step ended.
type WireStatus string

// The statuses.
const (
	WireOK    WireStatus = "ok"
	WireSkip  WireStatus = "skip"  // it was so already
	WireDrift WireStatus = "drift" // a check found it otherwise
	WireFail  WireStatus = "fail"
)

// WireStep is one part of wiring or unwiring. Its texts may quote a host's files.
type WireStep struct {
	Name   string     `json:"name"`
	Status WireStatus `json:"status"`
	Detail string     `json:"detail"`
	// Notes are warnings, or the cure of a failure.
	Notes []string `json:"notes,omitempty"`
}

// errDrift means that a check found a host not as it was wired.
var errDrift = errors.New("the wiring has drifted")

// wirer is one run of Wire or Unwire.
type wirer struct {
	WireOptions
	place    wiredPlace
	choices  wiredChoices
	files    *adapters.Wiring
	identity *actorclient.Identity
	// stored is the identity as its file has it, or nil.
	stored []byte
	// damaged is why the identity's file cannot be read, which does not stop unwiring.
	damaged error
	// holder is the name under which the host's folder is wired, if it is.
	holder string
	lock   *os.File
	// providers is nil unless the caller is the authority's owner.
	providers []actor.Provider
	broker    *adapters.WiringBroker
	edits     []WireStep
	deposits  []actor.KeyDeposit
	// paired is true if this run made the actor.
	paired, drifted bool
	self            actor.Identity
}

// Wire connects a host of this user's to the authority. No file of the host's is written
// until all can be. An error has been told to OnStep too.
func Wire(ctx context.Context, options WireOptions) error {
	w := &wirer{WireOptions: options}
	return w.run(ctx, []wireStage{
		{"host", w.findHost},
		{"daemon", w.findAuthority},
		{"provider", w.chooseProvider},
		{"files", w.plan},
		{"key", w.sortKeys},
		{"actor", w.pair},
		{"scopes", w.grant},
		{"key", w.depositKeys},
		{"files", w.write},
		{"gate", w.prove},
	})
}

// wireStage may fill in its step, which is told if it has a status.
type wireStage struct {
	name string
	do   func(context.Context, *WireStep) error
}

func (w *wirer) run(ctx context.Context, stages []wireStage) error {
	defer func() { _ = w.lock.Close() }() // There may be none.
	for _, stage := range stages {
		step := WireStep{Name: stage.name}
		if err := stage.do(ctx, &step); err != nil {
			step.Status, step.Detail, step.Notes = WireFail, err.Error(), problem.Hints(err)
			w.tell(step)
			return err
		}
		if step.Status != "" {
			w.tell(step)
		}
	}
	if w.drifted {
		return errDrift
	}
	return nil
}

func (w *wirer) tell(step WireStep) {
	w.drifted = w.drifted || step.Status == WireDrift
	if w.OnStep != nil {
		w.OnStep(step)
	}
}

func (s *WireStep) did(format string, args ...any) {
	s.Status, s.Detail = WireOK, fmt.Sprintf(format, args...)
}

func (s *WireStep) matches(what string) { s.Status, s.Detail = WireSkip, what+" matches" }

func (s *WireStep) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (w *wirer) findHost(_ context.Context, step *WireStep) error {
	if err := w.open(); err != nil {
		return err
	}
	if w.holder != "" && w.holder != w.Name {
		return problem.Input("%s is wired already, as %s", w.files.Folder(), w.holder).
			Hint("leave out --name, or run `sequester unwire %s --name %s` first", w.Host, w.holder)
	}
	if w.damaged != nil {
		return problem.Input("%v", w.damaged).Hint("to begin again as a new actor, run `sequester unwire %s --name %s` first", w.Host, w.Name)
	}
	switch folder := w.files.Folder(); {
	case w.choices.Folder == folder:
		step.matches(folder)
	case w.choices.Folder != "":
		return problem.Input("%s is wired in %s, but its settings are now in %s", w.Name, w.choices.Folder, folder).
			Hint("run this with the environment that %s has, or wire the other folder under another --name", w.Host)
	case w.Check:
		return problem.Refused("%s is not wired", w.Name).Hint("run `sequester wire %s`", w.Host)
	default:
		step.did("%s, with its settings in %s", w.Host, folder)
	}
	w.choices.Folder = w.files.Folder()
	if err := w.files.CheckInstalled(); err != nil {
		return err
	}
	return w.choices.findProgram()
}

func (w *wirer) command(args ...string) []string {
	return slices.Concat([]string{w.choices.Program}, args, []string{"--identity", w.place.identity()})
}

func (w *wirer) plan(_ context.Context, step *WireStep) error {
	for _, planned := range w.files.Plan(w.command("hook", w.Host), w.command("mcp"), w.broker) {
		edit := WireStep{Name: planned.Name, Notes: planned.Notes}
		switch changed := strings.Join(planned.Changed, ", "); {
		case planned.Err != nil:
			step.Name = planned.Name
			return planned.Err
		case changed != "" && w.Check:
			edit.Status, edit.Detail = WireDrift, changed
		case changed != "":
			edit.did("%s", changed)
		case planned.Quiet && len(edit.Notes) == 0:
			continue
		default:
			edit.matches("the setting")
		}
		w.edits = append(w.edits, edit)
	}
	if w.Check {
		return nil
	}
	return w.files.CheckWritable()
}

func (w *wirer) write(context.Context, *WireStep) error {
	if !w.Check {
		if err := w.place.save(w.choices); err != nil {
			return err
		}
		if err := w.files.Commit(); err != nil {
			return err
		}
	}
	for _, edit := range w.edits {
		w.tell(edit)
	}
	return nil
}

func (w *wirer) prove(ctx context.Context, step *WireStep) error {
	if w.drifted { // Nobody knows what the files would have us run.
		step.Status, step.Detail = WireDrift, "not tried"
		step.note("run `sequester wire %s --name %s` to mend it", w.Host, w.Name)
		return nil
	}
	if err := w.files.Prove(ctx); err != nil {
		return err
	}
	step.did("the hook had %s denied by the authority", actor.GateProbe)
	return nil
}
