//go:build linux

// Package probe holds the probes, one to a file. Each has a function that looks
// from inside the sandbox and reports numbers and flags, and one that judges that
// report on the host, against the controls.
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

// A request tells the inside what to look for.
type request struct {
	Identity   string
	Declared   isolation.Declared
	Hidden     []hostFile // the sentinel, and the repository's HEAD
	Tools      []hostFile
	Variable   string // NAME=value
	Descriptor int
	Sentinel   fileID
	HostPID    int
	Listeners  []address
}

// A report is the view from inside.
type report struct {
	Files       filesReport
	Packet      packetReport
	Home        homeReport
	Environment environmentReport
	Descriptors descriptorsReport
	Processes   processesReport
	Network     networkReport
	Named       bool // the host name is the sandbox's identity
	Privileges  privilegesReport
	Seccomp     []unix.Errno
	Landlock    landlockReport
	Rlimits     rlimitsReport
}

// evidence is all that a judge may use.
type evidence struct {
	controls   *Controls
	sandbox    *isolation.Sandbox
	asked      request
	inside     report
	threads    []thread     // the init's, as the host's kernel describes them; nil if unreadable
	unfiltered []unix.Errno // the outcomes of forbiddenCalls on the host
}

// workshop reports whether the sandbox is one for making things, with no packet.
func (e evidence) workshop() bool {
	d := e.asked.Declared
	return e.controls.packetDir == "" && slices.Contains(slices.Concat(d.Writable, d.Kept), d.WorkDir)
}

// A question is the input of the task. One of its fields is set.
type question struct {
	Boundary *request       `json:",omitempty"`
	Claims   *claimsRequest `json:",omitempty"`
}

// Observe answers a question from inside the sandbox.
func Observe(input []byte) ([]byte, error) {
	var q question
	switch err := json.Unmarshal(input, &q); {
	case err != nil:
		return nil, fmt.Errorf("read the probes' request: %w", err)
	case q.Boundary != nil:
		return json.Marshal(observe(*q.Boundary))
	case q.Claims != nil:
		return json.Marshal(observeClaims(*q.Claims))
	}
	return nil, errors.New("the probes' request is empty")
}

func observe(r request) report {
	return report{
		Descriptors: observeDescriptors(r), // before the others open any
		Files:       observeFiles(r),
		Packet:      observePacket(r),
		Home:        observeHome(r),
		Environment: observeEnvironment(r),
		Processes:   observeProcesses(r),
		Network:     observeNetwork(r),
		Named:       hasName(r.Identity),
		Privileges:  observePrivileges(),
		Seccomp:     tryForbiddenCalls(),
		Landlock:    observeLandlock(r),
		Rlimits:     observeRlimits(),
	}
}

// Run has the sandbox's task of the given name call Observe, and judges the report.
func Run(ctx context.Context, c *Controls, sandbox *isolation.Sandbox, task string) ([]Finding, error) {
	e, err := gather(ctx, c, sandbox, task)
	if err != nil {
		return nil, err
	}
	return e.judge(), nil
}

func gather(ctx context.Context, c *Controls, sandbox *isolation.Sandbox, task string) (evidence, error) {
	e := evidence{controls: c, sandbox: sandbox, asked: c.request(sandbox)}
	if err := exchange(ctx, sandbox, task, question{Boundary: &e.asked}, &e.inside); err != nil {
		return evidence{}, err
	}
	e.threads, e.unfiltered = readThreads(sandbox.PID()), tryForbiddenCalls()
	return e, nil
}

func exchange[R report | claimsReport](ctx context.Context, sandbox *isolation.Sandbox, task string, q question, into *R) error {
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

// errnoOf returns the system's reason for err: 0 for nil, and EIO if it has none.
func errnoOf(err error) unix.Errno {
	var errno unix.Errno
	if err != nil && !errors.As(err, &errno) {
		return unix.EIO
	}
	return errno
}
