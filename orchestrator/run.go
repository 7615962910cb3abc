package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/orchestrator/internal/workcopy"
	"github.com/sequester/sequester/packets"
)

const (
	patchName           = "change.patch"
	unfinishedPatchName = "unfinished.patch"
)

// RunOptions set an agent to one task.
type RunOptions struct {
	DaemonOptions
	Task   string
	Author wire.AuthorChoice
	// Dir is any folder of the repository. From is the commit to start from; empty for HEAD.
	Dir, From string
	// Branch is the name of the new one, if not run-ID.
	Branch string
	// Review hands a finished change to the reviewer of Choices, whose Config and Backend
	// are the author's too.
	Review bool
	Choices
	// Out is a folder for the patch, and for the review's files.
	Out string
	// Progress and OnWait are as for a review.
	Progress func(step string)
	OnWait   func()
}

// RunResult is a run whose end is in the ledger.
type RunResult struct {
	// Review is nil unless one was asked for and the run gave a branch.
	Review *Result
	report report.Run
}

// Finished reports whether the agent came to its own end.
func (r *RunResult) Finished() bool { return r.report.Finished() }

// Text returns the report for a terminal.
func (r *RunResult) Text(colour bool) []byte { return r.report.Terminal(colour) }

// JSON returns the report for programs.
func (r *RunResult) JSON() ([]byte, error) { return r.report.JSON() }

// StarterAgents returns an AGENTS.md with the rules of the sandbox and of the receipt.
func StarterAgents() string { return brief.StarterAgents }

// ReadTask reads a task from a file, or from stdin if its name is "-".
func ReadTask(name string, stdin io.Reader) (string, error) {
	const room = 2*wire.MaxTaskBytes + 2 // for UTF-16
	if name != "-" {
		return home.ReadUserText("task", name, room)
	}
	data, err := io.ReadAll(io.LimitReader(stdin, room+1))
	if err != nil || len(data) > room {
		return "", cmp.Or(err, checkTask(string(data)))
	}
	return home.DecodeUserText("the task", data)
}

func checkTask(task string) error {
	if len(task) > wire.MaxTaskBytes {
		return problem.Input("the task is over the limit of %d bytes", wire.MaxTaskBytes).Hint("commit the long parts as a file, and name that in the task")
	}
	text, err := home.DecodeUserText("the task", []byte(task))
	if err == nil && text == "" {
		return problem.Input("the task is empty").Hint("say what the agent is to do")
	}
	return err
}

// Run gives an agent a throwaway copy of one commit, and brings its change back as a patch
// and a new branch. It touches no work tree. Ending ctx cancels the run, on the record,
// and what the agent had done is an unfinished patch.
//
// If a daemon is named or running, the agent is its work. The result is set, even beside an
// error, once the run has ended.
func Run(ctx context.Context, o RunOptions) (*RunResult, error) {
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	if err := o.check(ctx); err != nil {
		return nil, err
	}
	o.Progress("resolving the commit")
	base, err := packets.Resolve(ctx, packets.ResolveOptions{Dir: o.Dir, Range: o.From, Alone: true})
	if err != nil {
		return nil, err
	}
	defer base.Close()

	done, err := o.author(ctx, base)
	if err != nil {
		return nil, err
	}
	result := &RunResult{report: report.Run{Ran: done.Ran, Base: base.Commit, Change: done.change}}
	if base.Uncommitted {
		result.report.Notes = []string{"the agent started from the commit, and did not see your uncommitted changes"}
	}
	if err := o.deliver(context.WithoutCancel(ctx), &result.report); err != nil || !o.Review || result.report.Branch == "" {
		return result, err
	}
	return result, o.review(ctx, result)
}

// check refuses what would otherwise fail only once the agent is done.
func (o RunOptions) check(ctx context.Context) error {
	if c := o.choice(); !o.Review && c != (wire.Choice{}) {
		return problem.Input("a reviewer or a test is chosen, and no review is asked for").Hint("add --review")
	}
	if err := cmp.Or(checkTask(o.Task), checkLineage(o.Branch)); err != nil {
		return err
	}
	if o.Branch != "" {
		if err := workcopy.CheckBranch(ctx, o.Dir, o.Branch); err != nil {
			return err
		}
	}
	if o.Out == "" {
		state, err := home.FindState()
		if err == nil {
			_, err = state.Patches()
		}
		return err
	}
	for _, name := range []string{patchName, unfinishedPatchName} {
		// It may be the only copy of an agent's work, and must not pass for this run's.
		if _, err := os.Lstat(filepath.Join(o.Out, name)); err == nil {
			return problem.Input("--out %s holds the %s of an earlier run", o.Out, name).Hint("move or delete it, or name another folder")
		}
	}
	return clearOut(o.Out)
}

func (o RunOptions) author(ctx context.Context, base *packets.Candidate) (*authored, error) {
	for {
		switch daemon, err := o.findReviewer(ctx); {
		case err != nil:
			return nil, err
		case daemon != nil:
			return daemon.author(ctx, o, base)
		}
		if done, err := o.authorHere(ctx, base); !errors.Is(err, errDaemonHasLedger) {
			return done, err
		}
	}
}

// authorHere keeps the ledger for as long as the agent works.
func (o RunOptions) authorHere(ctx context.Context, base *packets.Candidate) (done *authored, err error) {
	settings, err := Choices{Config: o.Config, Backend: o.Backend, Host: adapters.Checks}.load()
	if err != nil {
		return nil, err
	}
	c := commission{
		id: journal.NewJobID(), by: wire.OwnerName, task: o.Task, repository: settings.RepositoryName(base), candidate: base,
		private: placesAround(base, o.Dir), lineage: o.Branch, progress: o.Progress,
	}
	if c.settings, err = settings.Run(o.Author); err != nil {
		return nil, err
	}
	if o.Review {
		if c.reviewer, err = o.loadPinned(ctx); err != nil { // Its hint may name the flags of `review`.
			return nil, fmt.Errorf("choose the reviewer, whose flags here are --review-host, --review-provider and --review-model: %w", err)
		}
	}
	err = LedgerOptions{OnWait: o.OnWait, config: o.Config}.asKeeper(ctx, func(k keeper) (err error) {
		done, err = k.author(ctx, c)
		return err
	})
	return done, err
}

// deliver saves the patch, even if the branch cannot be made. An unfinished change gets none.
func (o RunOptions) deliver(ctx context.Context, r *report.Run) error {
	if !r.Changed() {
		return nil
	}
	o.Progress("writing the patch")
	branch, name := cmp.Or(o.Branch, runActorPrefix+r.ID), patchName
	if !r.Finished() {
		branch, name = "", unfinishedPatchName
	}
	message := commitMessage(o.Task, r)
	commit, patch, noBranch := r.Change.Commit(ctx, o.Dir, branch, message)
	if noBranch == nil && branch != "" {
		r.Branch, r.Commit = branch, commit
	}
	var err error
	if noBranch != nil {
		if _, patch, err = r.Change.Commit(ctx, o.Dir, "", message); err != nil {
			return err
		}
	}
	path, err := o.patchPath(r.ID, name)
	if err == nil {
		err = home.Replace(path, patch)
	}
	if err != nil {
		return errors.Join(noBranch, fmt.Errorf("save the patch: %w", err))
	}
	if r.Patch = path; noBranch != nil {
		return problem.Refused("make the branch: %v", noBranch).Hint("the change is safe in the patch: git am --keep-cr %s", safetext.ShellWord(path))
	}
	return nil
}

func (o RunOptions) patchPath(id, name string) (string, error) {
	if o.Out != "" {
		return filepath.Join(o.Out, name), nil
	}
	if !journal.IsJobID(id) {
		return "", fmt.Errorf("%.40q is no id of a run", id)
	}
	state, err := home.FindState()
	if err != nil {
		return "", err
	}
	dir, err := state.Patches()
	return filepath.Join(dir, id+"-"+name), err
}

// commitMessage has nothing that the agent said, since people and other programs will read it.
func commitMessage(task string, r *report.Run) string {
	subject, _, _ := strings.Cut(strings.TrimSpace(task), "\n")
	if subject = safetext.Clip(strings.TrimSpace(subject), 72); !r.Finished() {
		subject = "UNFINISHED: " + subject
	}
	return fmt.Sprintf("%s\n\nSequester-Run: %s\nSequester-Author: %s with %s", subject, r.ID, r.Host, r.Model)
}

// review is one like any other: it gets the two commits and the branch's name, and finds the
// author in the ledger.
func (o RunOptions) review(ctx context.Context, result *RunResult) (err error) {
	r := &result.report
	result.Review, err = Review(ctx, ReviewOptions{
		Choices: o.Choices, DaemonOptions: o.DaemonOptions, Dir: o.Dir, Range: r.Base + ".." + r.Commit, Lineage: r.Branch,
		Out: o.Out, Progress: o.Progress, OnWait: o.OnWait,
	})
	if err == nil {
		r.Review = &result.Review.report
	}
	return err
}
