// Package testrun runs the operator's test command on a copy of the candidate.
//
// Task is the half in the sandbox's init. The init is the command's parent, so the
// exit status is the kernel's word. The command cannot speak for the init: it inherits
// none of its descriptors, and can neither trace it nor open its memory. It can kill
// the init, and then there is no result.
package testrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
)

// TaskName is the name under which Task must be given to isolation.Main.
const TaskName = "tests"

// grace is for the init to unpack the copy and to answer.
const grace = time.Minute

// Options say what to run.
type Options struct {
	Policy evidence.TestPolicy
	Filter packets.Filter
	// Marker is what fences untrusted text in a prompt. The tests can work it out.
	Marker string
}

type request struct {
	Command string
	Time    time.Duration
}

type reply struct {
	// Status is an exit status, or the negative number of a signal.
	Status             int
	TimedOut, DiskFull bool
	Output             window
}

// Run runs the tests in a proven sandbox whose context folder has the copy.
func Run(ctx context.Context, sandbox *isolation.Sandbox, o Options) evidence.TestResult {
	limit := time.Duration(o.Policy.Milliseconds) * time.Millisecond
	began := time.Now()
	r, err := call(ctx, sandbox, request{Command: o.Policy.Command, Time: limit})
	result := evidence.TestResult{Outcome: evidence.Unfinished, Milliseconds: time.Since(began).Milliseconds()}
	switch reached := sandbox.LimitReached(); {
	case err != nil:
		result.Detail = err.Error()
	case r.TimedOut:
		result.Detail = fmt.Sprintf("they reached their time limit of %s", limit)
	case reached != nil: // Even with status 0: what was killed or never started may have been a test.
		result.Detail = reached.Error()
	case r.Status == 0:
		result.Outcome, result.Detail = evidence.Passed, "exit status 0"
	case r.DiskFull:
		result.Detail = "they reached their disk limit"
	case r.Status < 0:
		result.Outcome, result.Detail = evidence.Failed, fmt.Sprintf("killed by signal %d", -r.Status)
	default:
		result.Outcome, result.Detail = evidence.Failed, fmt.Sprintf("exit status %d", r.Status)
	}
	if o.Policy.Copy != evidence.CopyPacket {
		return outcomeAlone(result.Outcome)
	}
	result.Detail = clean(result.Detail, o.Marker)
	result.OutputBytes = r.Output.Total
	if result.Output, err = r.Output.text(o); err != nil {
		result.Withheld = err.Error()
	}
	return result
}

// outcomeAlone drops all else that code which has read withheld files could choose:
// no mask finds a secret that is spelled in base64, in an exit status or in a delay.
func outcomeAlone(outcome evidence.TestOutcome) evidence.TestResult {
	detail := map[evidence.TestOutcome]string{
		evidence.Passed: "exit status 0", evidence.Failed: "an exit status other than 0", evidence.Unfinished: "a limit was reached, or the sandbox failed",
	}
	return evidence.TestResult{Outcome: outcome, Detail: detail[outcome], Withheld: "the tests could read files that the packet withholds"}
}

func call(ctx context.Context, sandbox *isolation.Sandbox, asked request) (r reply, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, asked.Time+grace, errors.New("the sandbox did not answer within the time limit"))
	defer cancel()
	input, err := json.Marshal(asked)
	if err != nil {
		return r, err
	}
	output, err := sandbox.Call(ctx, TaskName, input)
	if err == nil {
		err = json.Unmarshal(output, &r)
	}
	return r, err
}
