package audit

import (
	"github.com/sequester/sequester/ledger/receipt"
)

// Outcome is how an audit ended.
type Outcome string

// The outcomes.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"
	Unfinished Outcome = "unfinished" // an entry is of an unknown type, or nothing is witnessed
)

// Report is what is known of a log as of one checkpoint. Its text may quote the log.
type Report struct {
	Outcome Outcome `json:"outcome"`
	// Origin, Size and Root are those of the checkpoint, if it verified.
	Origin string `json:"origin,omitempty"`
	Size   uint64 `json:"size"`
	Root   []byte `json:"root,omitempty"`
	// Remembered is the size of the earlier checkpoint that the log was seen to
	// extend, and nil on the first audit of a log.
	Remembered *uint64 `json:"remembered,omitempty"`

	Totals      Totals       `json:"totals"`
	Witnessing  *Witnessing  `json:"witnessing,omitempty"`
	Predecessor *Predecessor `json:"predecessor,omitempty"`
	Unknown     *Unknown     `json:"unknown,omitempty"`
	// Violations are the first of Totals.Violations.
	Violations []Violation `json:"violations"`
}

// Totals count what the judged entries hold.
type Totals struct {
	Entries  uint64 `json:"entries"`
	Jobs     uint64 `json:"jobs"`
	Attempts uint64 `json:"attempts"` // the jobs in which a model ran
	Open     uint64 `json:"open"`

	// The verdicts of jobs. Authorizing is a part of Approve.
	Approve     uint64 `json:"approve"`
	Authorizing uint64 `json:"authorizing"`
	Revise      uint64 `json:"revise"`
	Reject      uint64 `json:"reject"`
	Incomplete  uint64 `json:"incomplete"`
	Checked     uint64 `json:"checked"`

	Grants     uint64 `json:"grants"`
	Releases   uint64 `json:"releases"`
	Violations uint64 `json:"violations"`
}

func (t *Totals) count(s receipt.Statement) {
	switch s.Verdict {
	case receipt.Approve:
		t.Approve++
	case receipt.Revise:
		t.Revise++
	case receipt.Reject:
		t.Reject++
	case receipt.Incomplete:
		t.Incomplete++
	case receipt.Checked:
		t.Checked++
	}
	if s.Authorizes {
		t.Authorizing++
	}
}

// Witnessing says how far a log is witnessed. A report has it if a quorum is demanded.
type Witnessing struct {
	Quorum string `json:"quorum"`
	// Met is true if a checkpoint meets the quorum. Size is then that one's.
	Met  bool   `json:"met"`
	Size uint64 `json:"size"`
	// Absent names the witnesses who have not cosigned it, or else the latest.
	Absent []string `json:"absent"`
}

// Unknown is the first entry of an unknown type. Neither it nor those after it
// were judged.
type Unknown struct {
	Entry uint64 `json:"entry"`
	Type  string `json:"type"`
}

func (r *Report) decide() {
	switch {
	case r.Totals.Violations > 0:
		r.Outcome = Failed
	case r.Unknown != nil, r.Witnessing != nil && !r.Witnessing.Met:
		r.Outcome = Unfinished
	default:
		r.Outcome = Passed
	}
}
