package orchestrator

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

// SelfTest is what two trial sandboxes showed. The first has a reviewer's
// boundary and must be admitted. The second is given a packet with a .git folder
// in it, and must be refused.
type SelfTest struct {
	Passed  bool           `json:"passed"`
	Sandbox isolation.Info `json:"sandbox"`
	// Probes are the first sandbox's.
	Probes []probes.Result `json:"probes"`
	Trials []Trial         `json:"trials"`
}

// Trial is the life of one trial sandbox.
type Trial struct {
	Identity string `json:"identity"`
	// Planted is true for the sandbox that was given a leak.
	Planted  bool `json:"planted"`
	Admitted bool `json:"admitted"`
	// Refusal says why it was not admitted.
	Refusal string `json:"refusal,omitempty"`
	// Gone is true when every one of its processes was seen to end.
	Gone bool `json:"gone"`
}

// Probe runs the self-test. It touches neither the ledger nor a key. With an
// error, which says why the test did not pass, the result holds what is known.
func Probe(ctx context.Context, choices Choices) (SelfTest, error) {
	test := SelfTest{Probes: []probes.Result{}, Trials: []Trial{}}
	settings, err := Choices{Config: choices.Config, Host: adapters.Checks, Backend: choices.Backend}.load()
	if err != nil {
		return test, err
	}
	state, err := home.FindState()
	if err != nil {
		return test, err
	}
	if err := test.try(ctx, settings, state, false); err != nil {
		return test, err
	}
	if err := test.try(ctx, settings, state, true); err != nil {
		return test, err
	}
	if test.Trials[0].Identity == test.Trials[1].Identity {
		return test, problem.Refused("two sandboxes had the same identity")
	}
	test.Passed = true
	return test, nil
}

func (t *SelfTest) try(ctx context.Context, settings *config.Settings, state home.State, planted bool) error {
	workspace, err := state.NewWorkspace()
	if err != nil {
		return err
	}
	defer workspace.Close()
	packetDir, gitDir, err := makeStandIns(workspace, planted)
	if err != nil {
		return err
	}
	c, err := launchCell(ctx, settings, workspace, packetDir, isolation.Boundary{})
	if err != nil {
		return err
	}
	results, refusal := c.prove(ctx, gitDir)
	leftover := c.close()

	trial := Trial{Identity: c.Identity(), Planted: planted, Admitted: refusal == nil, Gone: leftover == nil}
	if refusal != nil {
		trial.Refusal = refusal.Error()
	}
	t.Trials = append(t.Trials, trial)
	if !planted {
		t.Sandbox, t.Probes = c.Info(), append(t.Probes, results...)
		return errors.Join(refusal, leftover)
	}
	if trial.Admitted || !slices.ContainsFunc(results, func(r probes.Result) bool { return r.Outcome == probes.Fail }) {
		return problem.Refused("no probe caught the planted leak")
	}
	return leftover
}

// makeStandIns makes a packet and a history for the probes to look for.
func makeStandIns(workspace *home.Workspace, planted bool) (packetDir, gitDir string, err error) {
	folders := []string{"history", "packet", filepath.Join("packet", packets.TreeName)}
	if planted {
		folders = append(folders, filepath.Join("packet", packets.TreeName, ".git"))
	}
	for _, name := range folders {
		if _, err := workspace.MakeDir(name); err != nil {
			return "", "", err
		}
	}
	packetDir, gitDir = filepath.Join(workspace.Path(), "packet"), filepath.Join(workspace.Path(), "history")
	return packetDir, gitDir, errors.Join(
		home.WriteForSandbox(filepath.Join(packetDir, packets.ManifestName), []byte("{}\n")),
		home.WriteForSandbox(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/main\n")),
	)
}
