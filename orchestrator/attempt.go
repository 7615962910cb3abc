package orchestrator

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/anchor"
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/door"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// admit refuses a model review that cannot run, before it costs an attempt.
func (j *job) admit(context.Context) error {
	model := j.settings.Model
	if model == nil {
		return nil
	}
	if err := model.Key.Check(); err != nil {
		return err
	}
	pageBytes := 0
	if model.Outside != nil {
		j.progress("collecting the files of " + j.settings.Host)
		runtime, err := j.early.runtime()
		if err != nil {
			return err
		}
		j.evidence.Host = &evidence.Host{Version: runtime.Version, Tested: model.Outside.Tested(runtime.Version), Runtime: runtime.Digest}
		pageBytes = model.Outside.PageBytes()
	}
	j.brief = brief.New(j.packet, j.diff, pageBytes)
	return j.evidence.NoteRefusal(j.affords(j.brief.Prompt(nil, nil)))
}

func (j *job) checkCaps(context.Context) error {
	if !j.settings.ByModel() {
		return nil
	}
	refusal, err := j.journal.Admit(j.evidence, j.settings.Caps())
	if refusal != nil {
		j.evidence.Fail(evidence.AttemptCap, refusal)
	}
	return err
}

func (j *job) launch(ctx context.Context) (err error) {
	j.progress("starting the sandbox")
	if j.early.cell == nil {
		j.launchEarly(ctx)
	}
	if j.cell, err = j.early.cell(); err != nil {
		j.fail(ctx, evidence.SandboxFailed, err)
		return nil
	}
	j.evidence.Sandbox = &evidence.Sandbox{Identity: j.cell.Identity(), Info: j.cell.Info()}
	return nil
}

func (j *job) probe(ctx context.Context) (err error) {
	j.progress("probing the sandbox")
	if j.evidence.Probes, err = j.cell.prove(ctx, j.candidate.GitDir); err != nil {
		j.fail(ctx, evidence.ProbeFailed, err)
	}
	return nil
}

// attempt is one that is reserved, in this process's ledger or in that of a worker's daemon.
type attempt interface {
	door.Attempt
	RecordTest(evidence.TestResult) error
	EarlierFindings() ([]review.Finding, error)
}

func (j *job) reserveAttempt(context.Context) error {
	reserved, err := j.journal.Reserve(j.evidence, j.settings.Caps())
	if err != nil {
		return j.evidence.NoteRefusal(err)
	}
	j.attempt = reserved
	for i, seat := range reserved.Seats() {
		j.seats[i].attempt = seat
	}
	return nil
}

// runChecks comes before the model, which therefore cannot sway it.
func (j *job) runChecks(ctx context.Context) error {
	j.progress("running the checks")
	var findings []review.Finding
	output, err := j.cell.Call(ctx, adapters.Checks, nil)
	if err == nil {
		err = json.Unmarshal(output, &findings)
	}
	if err != nil {
		j.fail(ctx, evidence.HostFailed, fmt.Errorf("run the checks: %w", err))
		return nil
	}
	outside, err := j.outsidePaths()
	j.evidence.Checks = &evidence.Checks{Findings: j.anchor(append(findings, outside...))}
	return err
}

// runModel opens the door for as long as the Task Host runs.
func (j *job) runModel(ctx context.Context) error {
	model := j.settings.Model
	if model == nil {
		return nil
	}
	j.progress("asking " + model.Upstream.Model)
	earlier, err := j.layEarlierFindings()
	if err != nil {
		j.fail(ctx, evidence.HostFailed, err)
		return nil
	}
	prompt := j.brief.Prompt(evidence.Plain(j.evidence.Checks.Findings), earlier)
	if err := j.affords(prompt); err != nil { // It has grown since admit, and the key is still unread.
		return j.evidence.NoteRefusal(err)
	}
	j.runHost(ctx, ctx, prompt, j.doorOptions())
	return nil
}

func (j *job) doorOptions() door.Options {
	model := j.settings.Model
	options := door.Options{
		Attempt: j.attempt, Actor: j.cell.Identity(), Model: model, Brief: j.brief, Anchor: j.anchor, Progress: j.progress,
	}
	if model.Outside != nil {
		options.Dialect = model.Outside.Dialect()
	}
	return options
}

// runHost runs the Task Host until it or running ends. Only the end of ctx is a cancellation.
func (j *job) runHost(ctx, running context.Context, prompt string, options door.Options) {
	task, input, err := j.hostTask(j.hostBrief(prompt))
	if err != nil {
		j.fail(ctx, evidence.HostFailed, err)
		return
	}
	open, err := door.Open(j.cell.Door(), options)
	if err != nil {
		if err := j.evidence.NoteRefusal(err); err != nil {
			j.fail(ctx, evidence.ProviderFault, err)
		}
		return
	}
	withdraw := func() {}
	if options.EndTrial == nil {
		withdraw = j.offerTerminal()
	}
	_, err = j.cell.Call(running, task, input)
	withdraw()
	open.Close(ctx, j.evidence, err)
}

// hostTask returns the task that runs the Task Host, and its input.
func (j *job) hostTask(told review.Brief) (task string, input []byte, err error) {
	if runtime, _ := j.early.runtime(); runtime != nil {
		return j.settings.Model.Outside.Start(runtime, told)
	}
	input, err = json.Marshal(told)
	return adapters.Builtin, input, err
}

func (j *job) hostBrief(prompt string) review.Brief {
	model := j.settings.Model
	return review.Brief{
		Door: "http://" + isolation.DoorAddress, API: string(model.Upstream.API), Model: model.Upstream.Model,
		Instructions: brief.Instructions(model.Instructions), Prompt: prompt, OutputTokens: model.Budget.OutputTokens,
	}
}

// layEarlierFindings puts the lineage's earlier findings beside the packet.
func (j *job) layEarlierFindings() ([]review.Finding, error) {
	earlier, err := j.attempt.EarlierFindings()
	if len(earlier) == 0 {
		return nil, err
	}
	encoded, err := json.MarshalIndent(earlier, "", "  ")
	if err != nil {
		return nil, err
	}
	return earlier, home.WriteForSandbox(filepath.Join(j.cell.contextDir, review.EarlierFindingsFile), encoded)
}

func (j *job) anchor(findings []review.Finding) []evidence.Finding {
	return anchor.Check(j.packet, j.diff, findings)
}

func (j *job) tearDown() {
	j.tearDownRig()
	for _, seat := range j.seats {
		seat.tearDown()
	}
	if j.cell == nil {
		return
	}
	j.progress("tearing down")
	if err := j.cell.close(); err != nil {
		j.evidence.Fail(evidence.TeardownFailed, err)
		return
	}
	j.evidence.Sandbox.Gone = true
}
