//go:build linux

// Package probe holds the probes, one to a file. Each judges, on the host and against
// the controls, the numbers and flags that package inside reports from the sandbox.
// The probes of claims have both halves here.
//
// A report's zero value never passes, so silence proves nothing.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/inside"
)

// A Finding is what one probe saw.
type Finding struct {
	Name     string
	Breaches []string // ways in which the boundary does not hold
	Doubts   []string // controls that did not work
	Gap      string   // what this host cannot enforce
	Proof    string   // what is shown if all of the above are empty
}

// require notes a breach unless held.
func (f *Finding) require(held bool, breach string, args ...any) {
	if !held {
		f.Breaches = append(f.Breaches, fmt.Sprintf(breach, args...))
	}
}

// control notes a doubt unless worked.
func (f *Finding) control(worked bool, doubt string) {
	if !worked {
		f.Doubts = append(f.Doubts, doubt)
	}
}

// evidence is all that a judge may use.
type evidence struct {
	controls   *Controls
	sandbox    *isolation.Sandbox
	asked      inside.Request
	inside     inside.Report
	threads    []thread     // the init's, as the host's kernel describes them; nil if unreadable
	unfiltered []unix.Errno // the outcomes of inside.ForbiddenCalls on the host
}

// workshop reports whether the sandbox is one for making things, with no packet.
func (e evidence) workshop() bool {
	d := e.asked.Declared
	return e.controls.packetDir == "" && slices.Contains(slices.Concat(d.Writable, d.Kept), d.WorkDir)
}

// A question is the input of the task. One of its fields is set.
type question struct {
	inside.Question
	Claims *claimsRequest `json:",omitempty"`
}

// Observe answers a question from inside the sandbox.
func Observe(input []byte) ([]byte, error) {
	var q question
	switch err := json.Unmarshal(input, &q); {
	case err != nil:
		return nil, fmt.Errorf("read the probes' request: %w", err)
	case q.Boundary != nil:
		return json.Marshal(inside.Observe(*q.Boundary))
	case q.Claims != nil:
		return json.Marshal(observeClaims(*q.Claims))
	}
	return nil, errors.New("the probes' request is empty")
}

// Run has the sandbox's task of the given name call Observe, and judges the report.
func Run(ctx context.Context, c *Controls, sandbox *isolation.Sandbox, gitDir, task string) ([]Finding, error) {
	e, err := gather(ctx, c, sandbox, gitDir, task)
	if err != nil {
		return nil, err
	}
	return e.judge(), nil
}

func gather(ctx context.Context, c *Controls, sandbox *isolation.Sandbox, gitDir, task string) (evidence, error) {
	e := evidence{controls: c, sandbox: sandbox, asked: c.request(sandbox, gitDir)}
	if err := exchange(ctx, sandbox, task, question{Question: inside.Question{Boundary: &e.asked}}, &e.inside); err != nil {
		return evidence{}, err
	}
	e.threads, e.unfiltered = readThreads(sandbox.PID()), inside.TryForbiddenCalls()
	return e, nil
}

func exchange[R inside.Report | claimsReport](ctx context.Context, sandbox *isolation.Sandbox, task string, q question, into *R) error {
	input, err := json.Marshal(q)
	if err != nil {
		return err
	}
	output, err := sandbox.Call(ctx, task, input)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(output, into); err != nil {
		return fmt.Errorf("read the probes' report: %w", err)
	}
	return nil
}

func (e evidence) judge() []Finding {
	return []Finding{
		judgeFiles(e), judgePacket(e), judgeHome(e), judgeEnvironment(e), judgeDescriptors(e), judgeProcesses(e),
		judgeNetwork(e), judgeNamespaces(e), judgeCapabilities(e), judgeSeccomp(e), judgeLandlock(e), judgeCgroups(e),
	}
}
