package evidence

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// Code is the stable name of a reason not to authorize.
type Code string

// What was not seen, not proven or not finished.
const (
	TooLarge       Code = "too_large"
	AttemptCap     Code = "attempt_cap"
	SandboxFailed  Code = "sandbox_failed"
	ProbeFailed    Code = "probe_failed"
	HostFailed     Code = "host_failed"
	GateFailed     Code = "gate_failed"
	TeardownFailed Code = "teardown_failed"
	ProviderFault  Code = "provider_fault"
	BudgetSpent    Code = "budget_spent"
	Cancelled      Code = "cancelled"
	Interrupted    Code = "interrupted"
	NoAnswer       Code = "no_answer"
	BadAnswer      Code = "bad_answer"
	DiffUnread     Code = "diff_unread"
	FileUnseen     Code = "file_unseen"
	TestUnfinished Code = "test_unfinished"
	NoQuorum       Code = "no_quorum"
)

// What stands against a review that did finish.
const (
	NoModel          Code = "no_model"
	NotApproved      Code = "not_approved"
	BlockerStands    Code = "blocker_stands"
	SecretMasked     Code = "secret_masked"
	TestFailed       Code = "test_failed"
	Worktree         Code = "worktree"
	EarlierObjection Code = "earlier_objection"
	EarlierCancel    Code = "earlier_cancel"
	RuledOut         Code = "ruled_out"
)

// makesIncomplete is true of any code that is not known to be milder.
func (c Code) makesIncomplete() bool {
	return !slices.Contains([]Code{NoModel, NotApproved, BlockerStands, SecretMasked, TestFailed, Worktree, PacketOrigin, EarlierObjection, EarlierCancel, RuledOut}, c)
}

// Reason is why a verdict does not authorize. Its text may quote the candidate,
// the model or the provider.
type Reason struct {
	Code    Code     `json:"code"`
	Message string   `json:"message"`
	Cure    []string `json:"cure,omitempty"`
}

func (r Reason) String() string { return string(r.Code) + ": " + r.Message }

// Fail notes that a step went wrong, with the hints that err carries.
func (e *Evidence) Fail(code Code, err error) {
	e.Reasons = append(e.Reasons, Reason{code, safetext.Clip(err.Error(), 2000), problem.Hints(err)})
}

// Interruption is the cause of a context that the submitter did not end. Each one is
// ErrInterrupted to errors.Is.
type Interruption string

// ErrInterrupted is the usual one.
const ErrInterrupted = Interruption("the daemon stopped before the review ended")

func (i Interruption) Error() string { return string(i) }

// Is implements errors.Is.
func (Interruption) Is(target error) bool { return target == ErrInterrupted }

// Stop notes that ctx has ended, by the submitter's wish or not.
func (e *Evidence) Stop(ctx context.Context) {
	if cause := context.Cause(ctx); errors.Is(cause, ErrInterrupted) {
		e.Fail(Interrupted, cause)
		return
	}
	e.note(Cancelled, nil, "the review was cancelled before it ended")
}

// Has reports whether any reason has one of the codes.
func (e *Evidence) Has(codes ...Code) bool {
	return slices.ContainsFunc(e.Reasons, func(r Reason) bool { return slices.Contains(codes, r.Code) })
}

func (e *Evidence) note(code Code, cure []string, format string, args ...any) {
	e.Reasons = append(e.Reasons, Reason{code, fmt.Sprintf(format, args...), cure})
}
