package evidence

import (
	"errors"
	"time"
)

// Why a job was not admitted, or lost its admission.
const (
	AssignmentRequired Code = "assignment_required"
	AssignmentUnknown  Code = "assignment_unknown"
	AssignmentMismatch Code = "assignment_mismatch"
	AssignmentHistory  Code = "assignment_history"
	AssignmentStale    Code = "assignment_stale"
	AssignmentExpired  Code = "assignment_expired"
	AssignmentUsed     Code = "assignment_used"
	ReceiptFolder      Code = "receipt_folder"
	NotQualified       Code = "not_qualified"
	AccountChanged     Code = "account_changed"
)

// PacketOrigin stands against a packet that was neither built here nor assigned.
// Nobody can lift it: nothing says that such a packet shows any commit.
const PacketOrigin Code = "packet_origin"

// AdmissionPolicy is what a model's review needs before it may begin.
type AdmissionPolicy struct {
	Assignment bool `json:"assignment,omitempty"`
	// QualifiedWithin is the age, in milliseconds, that a qualification may have. It
	// is 0 if none is needed.
	QualifiedWithin int64 `json:"qualified_within,omitempty"`
	// Independent demands that no reviewer has the host or the model of an author.
	Independent bool `json:"independent,omitempty"`
}

// Admission is what a job was admitted on.
type Admission struct {
	Assignment *Assignment `json:"assignment,omitempty"`
	// Uploaded is true if the packet was not built here.
	Uploaded       bool            `json:"uploaded,omitempty"`
	Qualifications []Qualification `json:"qualifications,omitempty"`
	// Accounts are as they were assigned and qualified. Each one of a provider must
	// match the key that is used.
	Accounts []Account `json:"accounts,omitempty"`
}

// Assignment is the one that a job named. Only Digest is set unless the job matches it.
type Assignment struct {
	Digest string `json:"digest"`
	// Salt opens ID, which is what the ledger has.
	Salt       string    `json:"salt,omitempty"`
	ID         string    `json:"id,omitempty"`
	Generation int64     `json:"generation,omitempty"`
	Expires    time.Time `json:"expires,omitzero"`
	Earlier    Past      `json:"earlier,omitempty"`
	// Submitter is who used it; empty for the owner.
	Submitter string `json:"submitter,omitempty"`
}

// Assigned reports whether the job matches an assignment.
func (a Admission) Assigned() bool { return a.Assignment != nil && a.Assignment.ID != "" }

// Qualification is a call that proved a host, its runtime, a model and an account.
type Qualification struct {
	Job   string    `json:"job"`
	Host  string    `json:"host"`
	Model string    `json:"model"`
	Time  time.Time `json:"time"`
}

// Account is a provider of the config. Source stands for where its key is kept, and
// Key for the key; both are keyed with a secret of the ledger.
type Account struct {
	Provider string `json:"provider"`
	Source   string `json:"source"`
	Key      string `json:"key"`
}

// Refusal is an error that belongs in the evidence, under its code.
type Refusal struct {
	Code Code
	Err  error
}

func (r *Refusal) Error() string { return r.Err.Error() }

func (r *Refusal) Unwrap() error { return r.Err }

// Refuse makes a Refusal.
func Refuse(code Code, err error) error { return &Refusal{code, err} }

// NoteRefusal puts a Refusal in the evidence. It returns any other error.
func (e *Evidence) NoteRefusal(err error) error {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return err
	}
	e.Fail(refusal.Code, refusal.Err)
	return nil
}

// judgeAdmission demands proof of what the policy requires, as demandSteps does.
func (e *Evidence) judgeAdmission() {
	required, has := e.Policy.Admission, e.Admission
	switch {
	case e.Failed():
	case required.Assignment && !has.Assigned():
		e.note(AssignmentRequired, nil, "the review had no assignment")
	case required.QualifiedWithin > 0 && len(has.Qualifications) < len(e.Reviews()):
		e.note(NotQualified, nil, "a reviewer had no qualification")
	}
}

// JudgeOrigin stands against a packet that shows no commit: a snapshot, or an upload
// that no assignment names.
func (e *Evidence) JudgeOrigin() {
	if e.Candidate.Worktree {
		e.note(Worktree, []string{"commit the change and review the commit"}, "this is a snapshot of uncommitted changes")
	}
	if e.Admission.Uploaded && !e.Admission.Assigned() {
		e.note(PacketOrigin, []string{"review the commit itself, or ask the owner for an assignment that names the packet"},
			"the packet was uploaded, and no assignment says which commit it shows")
	}
}
