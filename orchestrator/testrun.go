package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/tarcopy"
	"github.com/sequester/sequester/orchestrator/internal/testrun"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
	"github.com/sequester/sequester/packets"
)

// rig is the second sandbox, in which the candidate's tests run, with all that it
// holds. It shares only the packet with a reviewer's.
type rig struct {
	workspace *home.Workspace
	runtime   *runtimes.Runtime
	cell      *cell
}

// checkCaches returns the real folder of each of the named caches. others are
// private places beyond those of the config and the state.
func checkCaches(ctx context.Context, state home.State, settings *config.Settings, named map[string]string, others ...toolchain.Place) (map[string]string, error) {
	private, caches := slices.Concat(privateTo(state), settings.Private(), others), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		folder, err := private.CheckCache(ctx, named[name])
		if err != nil {
			return nil, fmt.Errorf("cache %q: %w", name, err)
		}
		caches[name] = folder
	}
	return caches, nil
}

// rigTests comes before the reservation, so that a machine which cannot run the tests
// costs no attempt. None of the candidate's code runs yet.
func (j *job) rigTests(ctx context.Context) error {
	if j.settings.Test == nil {
		return nil
	}
	j.progress("starting the tests' sandbox")
	caches, err := checkCaches(ctx, j.state, j.settings, j.settings.Test.Caches, j.repositoryPlaces()...)
	if err != nil && ctx.Err() == nil {
		return err
	}
	test := &evidence.Test{Name: j.settings.Test.Name}
	j.evidence.Test = test
	if err == nil {
		err = j.launchRig(ctx, caches)
	}
	if err != nil {
		j.fail(ctx, evidence.SandboxFailed, fmt.Errorf("the tests could not begin: %w", err))
		return nil
	}
	test.Sandbox = &evidence.Sandbox{Identity: j.rig.cell.Identity(), Info: j.rig.cell.Info()}
	if test.Probes, err = j.rig.cell.prove(ctx, j.candidate.GitDir); err != nil {
		j.fail(ctx, evidence.ProbeFailed, fmt.Errorf("for the tests: %w", err))
	}
	return nil
}

func (j *job) repositoryPlaces() toolchain.Private {
	if j.shared {
		return placesOf(j.candidate)
	}
	return placesAround(j.candidate, j.source.Dir)
}

func placesOf(c *packets.Candidate) toolchain.Private {
	return toolchain.Private{{What: "the repository", Path: c.Root, Whole: true}, {What: "the repository's history", Path: c.GitDir, Whole: true}}
}

// placesAround is for a command, which may be run in a linked work tree.
func placesAround(c *packets.Candidate, dir string) toolchain.Private {
	return append(placesOf(c), toolchain.Place{What: "the repository", Path: home.WorkTreeAround(dir), Whole: true})
}

func (j *job) launchRig(ctx context.Context, caches map[string]string) (err error) {
	test, r := j.settings.Test, &j.rig
	if r.runtime, err = openToolchain(j.state, test.Runtime); err != nil {
		return err
	}
	if r.workspace, err = j.state.NewWorkspace(); err != nil {
		return err
	}
	boundary, err := toolchain.Furnish(r.runtime, caches, test.Env, r.workspace.Path())
	if err != nil {
		return err
	}
	settings := *j.settings
	settings.Limits = test.Limits
	settings.Limits.Time = j.settings.Limits.Time // The command's own is counted from its start.
	if r.cell, err = launchCell(ctx, &settings, r.workspace, j.packetDir, boundary); err != nil {
		return err
	}
	// Without this the kernel would queue connections that nobody answers.
	if err := r.cell.Door().Close(); err != nil {
		return err
	}
	return tarcopy.Lay(r.cell.contextDir, test.Limits.Disk, "tests", func(w io.Writer) error {
		if test.Copy == evidence.CopyCommit {
			return j.writeCommit(ctx, w)
		}
		return j.packet.WriteCopy(ctx, w)
	})
}

// runTests sees the candidate's code gone before any door opens. A failed test lets
// the review go on; an unfinished one ends it.
func (j *job) runTests(ctx context.Context) error {
	if j.settings.Test == nil {
		return nil
	}
	j.progress("running the tests")
	result := testrun.Run(ctx, j.rig.cell.Sandbox, testrun.Options{
		Policy: *j.evidence.Policy.Test, Filter: j.settings.Filter, Marker: brief.Marker(j.packet),
	})
	if result.Outcome == evidence.Unfinished && ctx.Err() != nil {
		if j.evidence.Stop(ctx); errors.Is(context.Cause(ctx), evidence.ErrInterrupted) {
			return nil
		}
		// It counts, or whoever foresees a failure could cancel and try again for free.
		result = evidence.TestResult{Outcome: evidence.Unfinished, Detail: "they were cancelled"}
	}
	if err := j.attempt.RecordTest(result); err != nil {
		return err
	}
	j.evidence.NoteUnfinishedTest()
	j.tearDownRig()
	if err := j.tellOfTests(&brief.Tested{Command: j.settings.Test.Command, TestResult: result}); err != nil {
		j.fail(ctx, evidence.HostFailed, err)
	}
	return nil
}

// tellOfTests puts the result in each model's brief, and beside its packet.
func (j *job) tellOfTests(tested *brief.Tested) error {
	for _, reviewer := range append([]*job{j}, j.seats...) {
		if reviewer.brief == nil {
			continue
		}
		reviewer.brief.Tested = tested
		if err := home.WriteForSandbox(filepath.Join(reviewer.cell.contextDir, review.TestResultFile), []byte(tested.File())); err != nil {
			return err
		}
	}
	return nil
}

// tearDownRig may be called again.
func (j *job) tearDownRig() {
	r := j.rig
	if j.rig = (rig{}); r.cell != nil {
		if err := r.cell.close(); err != nil {
			j.evidence.FailTest(evidence.TeardownFailed, err)
		} else if sandbox := j.evidence.Test.Sandbox; sandbox != nil {
			sandbox.Gone = true
		}
	}
	if r.workspace != nil {
		r.workspace.Close()
	}
	if r.runtime != nil {
		r.runtime.Close()
	}
}
