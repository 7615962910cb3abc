package wiring

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// Session wires or unwires one host for the user of this process.
type Session struct {
	editor  *Editor
	host    Host
	formats []document.Format
	target  Target
}

// NewSession takes every format that a record may name, and the folder of NewEditor.
func NewSession(host Host, formats []document.Format, user User, dir string) (*Session, error) {
	editor, err := NewEditor(dir)
	return &Session{editor, host, formats, Target{User: user}}, err
}

// Keys returns the providers' keys that Plan took out of the files. The caller must keep
// them safe before Commit.
func (s *Session) Keys() []Key { return s.editor.Keys() }

// CheckWritable refuses what Commit would.
func (s *Session) CheckWritable() error { return s.editor.checkWritable() }

// Commit writes what was planned.
func (s *Session) Commit() error { return s.editor.Commit() }

// APIs are the provider formats that the host speaks, the default first.
func (s *Session) APIs() []string { return s.host.About().APIs }

// Folder is where the host's settings are.
func (s *Session) Folder() string { return s.host.Folder(s.target.User) }

// CheckInstalled takes a folder of settings for proof too, as an editor may bring its own
// copy of the program. It runs nothing.
func (s *Session) CheckInstalled() error {
	about := s.host.About()
	if _, err := exec.LookPath(about.Name); err == nil {
		return nil
	}
	if _, err := os.Stat(s.Folder()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return problem.Input("%s is not on PATH, and %s does not exist", about.Name, s.Folder()).Hint("install the tested version: %s", about.Install)
}

// Planned is a step that was done in memory.
type Planned struct {
	Name string
	Outcome
	Err error
	// Quiet is true of a step that is worth a word only if it did something.
	Quiet bool
}

// Plan does the host's steps in memory, up to the first that fails. Last, it undoes what an
// earlier wiring wrote and this one does not.
func (s *Session) Plan(hook, mcp []string, broker *Broker) (planned []Planned) {
	s.target.Hook, s.target.MCP, s.target.Broker = hook, mcp, broker
	steps := s.host.Steps(s.target)
	for i, step := range append(steps, Undo("leftovers", s.formats), Step{"secrets", s.checkSecrets}) {
		outcome, err := s.editor.Run(step)
		if planned = append(planned, Planned{step.Name, outcome, err, i >= len(steps)}); err != nil {
			break
		}
	}
	return planned
}

func (s *Session) checkSecrets(e *Editor) error {
	for _, key := range e.keys {
		if i := slices.IndexFunc(e.files, func(f *File) bool { return f.keeps(key.Secret) }); i >= 0 && !key.isWord() {
			return problem.Refused("the provider's key from %s is also elsewhere in %s", key.File, e.files[i].Path).
				Hint("delete that other copy and run this again; no file was changed")
		}
	}
	for _, f := range e.files {
		if b := s.target.Broker; b != nil && f.disk.info != nil && f.disk.info.Mode()&othersBits != 0 && bytes.Contains(f.Bytes(), []byte(b.Token)) {
			f.exposed = true
			f.edited(nil)
			e.Note("%s has the actor's token, so only its owner may read it", f.Path)
		}
	}
	return nil
}

// PlanUndo takes back, in memory, all that is on record.
func (s *Session) PlanUndo() Planned {
	step := Undo("files", s.formats)
	outcome, err := s.editor.Run(step)
	for _, path := range s.editor.holding(" hook " + s.host.About().Name + " --identity ") {
		outcome.Notes = append(outcome.Notes, path+" has an altered copy of the hook, which will deny every tool until you delete it")
	}
	return Planned{Name: step.Name, Outcome: outcome, Err: err}
}

// Prove reads the host's files afresh, runs the hook that they name as the host would, and
// demands the authority's own denial of actor.GateProbe. It follows Plan.
func (s *Session) Prove(ctx context.Context) error {
	var probe Probe
	fresh := &Editor{}
	if _, err := fresh.Run(Step{Do: func(e *Editor) (err error) {
		probe, err = s.host.Probe(e, s.target)
		return err
	}}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, probe.Command[0], probe.Command[1:]...) //nolint:gosec // It is the command that wiring wrote.
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.WaitDelay = bytes.NewReader(probe.Event), &stdout, &stderr, "/", time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		return problem.Refused("the hook does not start: %w", err)
	}
	if !deniesProbe(s.host, Answer{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}) {
		return problem.Refused("the hook did not give the authority's denial (%s): %s",
			cmd.ProcessState, safetext.Clip(strings.TrimSpace(stderr.String()+stdout.String()), 400))
	}
	return nil
}

// deniesProbe is not content with any denial, since a hook that cannot reach the door denies too.
func deniesProbe(dialect Dialect, got Answer) bool {
	const explanation = "EXPLANATION"
	want := dialect.Deny(actor.Decision{Reason: actor.GateProven, Explanation: explanation}.Denial())
	fits := func(got, want string) bool {
		before, after, _ := strings.Cut(want, explanation)
		return strings.HasPrefix(got, before) && strings.HasSuffix(got, after)
	}
	return got.Code == want.Code && fits(got.Stdout, want.Stdout) && fits(got.Stderr, want.Stderr)
}
