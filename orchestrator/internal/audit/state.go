package audit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Each record has a fixed size, whatever a hostile log holds. An entry's index
// that is 0 means none: entry 0 can be no statement and no submission.

// job is what the log has said of a job so far.
type job struct {
	place
	// Facts are those of its reservation, and then those of its statement.
	Facts    facts
	Lineage  string `json:",omitempty"`
	Restates bool   `json:",omitempty"`
	Trial    *trial `json:",omitempty"`
	// Statement is the index of its statement, once it has Ended.
	Statement uint64 `json:",omitempty"`
	Ended     bool   `json:",omitempty"`
	// Reasons are those of its end. Proven is false for a refusal. Lift is the index of
	// the owner's latest statement of it.
	Reasons []string `json:",omitempty"`
	Proven  bool     `json:",omitempty"`
	Lift    uint64   `json:",omitempty"`

	Sent        int  `json:",omitempty"`
	InFlight    int  `json:",omitempty"`
	Answered    bool `json:",omitempty"`
	Output      bool `json:",omitempty"`
	Decisions   int  `json:",omitempty"`
	Hooks       int  `json:",omitempty"`
	Submissions int  `json:",omitempty"`
	// Gravest is the gravest verdict submitted, and Blocker is true if any had one.
	Gravest receipt.Verdict `json:",omitempty"`
	Blocker bool            `json:",omitempty"`

	// Test is the state of its test, if it has one. Called is true once it or one of its
	// seats has made a call.
	Test   string `json:",omitempty"`
	Called bool   `json:",omitempty"`

	// Attached is true once it or one of its seats has had a terminal.
	Attached bool `json:",omitempty"`

	// AuthorDue is true while a run has written its content, and it names none that did.
	AuthorDue bool `json:",omitempty"`

	// Tally is set for a panel, whose job sums up what its seats did. A seat has a
	// record of its own, which never ends and is not listed.
	Tally  *tally `json:",omitempty"`
	SeatOf string `json:",omitempty"`
	Voted  bool   `json:",omitempty"`
}

// step is the key of one of the job's numbered calls or decisions.
func (j *job) step(number int) string { return numbered(j.Start, uint64(number)) }

type content struct {
	Attempts int
	Running  string `json:",omitempty"` // the job
	Authored bool   `json:",omitempty"` // a run ended with it
	// Bar is the first entry after which the content can never authorize.
	Bar uint64 `json:",omitempty"`
	// LastBar is the latest such entry, which an owner's statement must come after.
	LastBar uint64 `json:",omitempty"`
	// Dissent is the first objection on an open panel, which may yet be outvoted.
	Dissent uint64 `json:",omitempty"`
}

// named is a digest, and the entry that first gave it.
type named struct {
	Digest string
	Entry  uint64
}

type lineage struct {
	Rounds int
	// First is the job of its origin.
	First   string `json:",omitempty"`
	Unknown bool   `json:",omitempty"`
	// Generation is the highest that was assigned.
	Generation int64 `json:",omitempty"`
}

type call struct{ InFlight bool }

// facts are the lines of a statement, but for artifact, time and extensions other than its authors.
type facts struct {
	Repo, Commit, Tree, Base          string
	Content, Packet, Policy, Evidence string
	Attempt, Round                    int
	Basis                             receipt.Basis
	Verdict                           receipt.Verdict
	Authorizes                        bool
	Authors                           string `json:",omitempty"`
}

func factsOf(s receipt.Statement) facts {
	return facts{s.Repo, s.Commit, s.Tree, s.Base, s.Content, s.Packet, s.Policy, s.Evidence, s.Attempt, s.Round, s.Basis, s.Verdict, s.Authorizes, evidence.AuthorLine(s)}
}

// differ names the lines in which two facts differ, apart from those that may.
func (f facts) differ(g facts, may ...string) string {
	var names []string
	for _, line := range [...]struct{ name, f, g string }{
		{"repo", f.Repo, g.Repo}, {"commit", f.Commit, g.Commit}, {"tree", f.Tree, g.Tree}, {"base", f.Base, g.Base},
		{"content", f.Content, g.Content}, {"packet", f.Packet, g.Packet}, {"policy", f.Policy, g.Policy},
		{"evidence", f.Evidence, g.Evidence},
		{"attempt", strconv.Itoa(f.Attempt), strconv.Itoa(g.Attempt)}, {"round", strconv.Itoa(f.Round), strconv.Itoa(g.Round)},
		{"basis", string(f.Basis), string(g.Basis)}, {"verdict", string(f.Verdict), string(g.Verdict)},
		{"authorizes", strconv.FormatBool(f.Authorizes), strconv.FormatBool(g.Authorizes)},
		{"x-author", f.Authors, g.Authors},
	} {
		if line.f != line.g && !slices.Contains(may, line.name) {
			names = append(names, line.name)
		}
	}
	return strings.Join(names, ", ")
}
