package audit

import (
	"context"
	"iter"
	"time"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// Kind says what a line of the list is.
type Kind string

// The kinds.
const (
	KindAttempt     Kind = "attempt"     // a review by a model
	KindChecks      Kind = "checks"      // a review without one
	KindRefusal     Kind = "refusal"     // ended before a reservation
	KindRestatement Kind = "restatement" // a stored verdict in a new statement
	KindRepeat      Kind = "repeat"      // a stored objection, given to another lineage
	KindRelease     Kind = "release"
)

// Job is a line of the list: one thing that happened to a commit.
type Job struct {
	ID   string `json:"job"`
	Kind Kind   `json:"kind"`
	// Entry is where it began, and Time is that entry's.
	Entry   uint64    `json:"entry"`
	Time    time.Time `json:"time"`
	Commit  string    `json:"commit"`
	Content string    `json:"content"`
	// Lineage is, for a restatement, that of the attempt which it restates.
	Lineage  string `json:"lineage,omitempty"`
	Host     string `json:"host,omitempty"`
	Attempt  int    `json:"attempt"`
	Round    int    `json:"round"`
	Restates string `json:"restates,omitempty"`
	Artifact string `json:"artifact,omitempty"`
	// Worker is the key of the last one that the job was handed to.
	Worker string `json:"worker,omitempty"`
	// Choice and Role are a decision's. Its Reasons are those that it lifts.
	Choice entry.Choice `json:"choice,omitempty"`
	Role   string       `json:"role,omitempty"`

	// Submitted is the model's gravest answer, whatever became of it.
	Submitted receipt.Verdict `json:"submitted,omitempty"`
	Blocker   bool            `json:"blocker,omitempty"`

	Panel *Panel `json:"panel,omitempty"`
	// Test is the outcome of its test, or "due" if it needed one and has none.
	Test string `json:"test,omitempty"`

	// Open is true until there is a verdict. Statement is that one's entry.
	Open       bool            `json:"open"`
	Verdict    receipt.Verdict `json:"verdict,omitempty"`
	Authorizes bool            `json:"authorizes"`
	Statement  uint64          `json:"statement,omitempty"`
	Ending     entry.Ending    `json:"ending,omitempty"`
	Reasons    []string        `json:"reasons,omitempty"`
	// SupersededBy is the entry that took an authorizing verdict's authority.
	SupersededBy uint64 `json:"superseded_by,omitempty"`

	// Shares is "commit", "content" or "lineage" in the list of one commit.
	Shares string `json:"shares,omitempty"`
}

// moment stops at the year 9999, as RFC 3339 does. An entry may claim a later time.
func moment(seconds int64) time.Time { return time.Unix(min(seconds, 253402300799), 0).UTC() }

// place finds a row. Commits rank by the entry that first names them.
type place struct{ Rank, Start uint64 }

type row struct {
	Job
	Changed uint64 // the entry
}

// listing keeps the list of jobs, and knows what of it has been shown.
type listing struct {
	rows  table[row]    // by place
	ranks table[uint64] // by commit
	// news holds copies of the rows that changed after the first showing, so that a
	// poll costs what is new. Its keys begin with what shown was then.
	news table[row]
	// shown is the number of entries that the last showing covered.
	shown uint64

	// With a commit, only its rows and those that share a content or a lineage
	// with them are shown. shared has the entry that added each of these.
	commit  string
	shared  table[uint64]
	widened bool // since the last showing
}

func newListing(s *scratch, commit string) *listing {
	return &listing{
		rows: table[row]{s, "R"}, ranks: table[uint64]{s, "K"}, news: table[row]{s, "N"},
		commit: commit, shared: table[uint64]{s, "S"},
	}
}

// add takes a row that began in the entry start.
func (l *listing) add(start uint64, job Job) place {
	rank := l.ranks.peek(job.Commit)
	if rank == nil {
		rank = &start
		l.ranks.put(job.Commit, rank)
	}
	at := place{*rank, start}
	job.Entry = start
	// The row may be known only from the entry after start.
	changed := max(start, l.shown)
	l.put(at, &row{job, changed})
	if job.Commit == l.commit {
		l.share("content", job.Content, changed)
		l.share("lineage", job.Lineage, changed)
	}
	return at
}

func (l *listing) update(at place, index uint64, change func(*Job)) {
	if r := l.rows.peek(numbered(at.Rank, at.Start)); r != nil { // Otherwise the scratch has failed.
		change(&r.Job)
		r.Changed = index
		l.put(at, r)
	}
}

func (l *listing) put(at place, r *row) {
	l.rows.put(numbered(at.Rank, at.Start), r)
	if l.shown > 0 {
		l.news.put(numbered(l.shown, at.Start), r)
	}
}

func (l *listing) share(what, value string, index uint64) {
	if value != "" && l.shared.peek(what+value) == nil {
		l.shared.put(what+value, &index)
		l.widened = true
	}
}

// show yields what has not been shown as it stands after so many entries.
func (l *listing) show(ctx context.Context, entries uint64) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		rows := l.news.from(numbered(l.shown, 0))
		if l.shown == 0 || l.widened {
			rows = l.rows.from("")
		}
		for r := range rows {
			since, wanted := l.relate(&r.Job)
			if ctx.Err() != nil || wanted && max(since, r.Changed) >= l.shown && !yield(r.Job) {
				return
			}
		}
		l.shown, l.widened = entries, false
	}
}

// relate sets what a job shares with the chosen commit, and returns since which
// entry it has been wanted.
func (l *listing) relate(job *Job) (since uint64, wanted bool) {
	switch l.commit {
	case "":
		return 0, true
	case job.Commit:
		job.Shares = "commit"
		return 0, true
	}
	byContent, byLineage := l.shared.peek("content"+job.Content), l.shared.peek("lineage"+job.Lineage)
	switch {
	case byContent != nil && byLineage != nil:
		job.Shares, since = "content", min(*byContent, *byLineage)
	case byContent != nil:
		job.Shares, since = "content", *byContent
	case byLineage != nil:
		job.Shares, since = "lineage", *byLineage
	}
	return since, job.Shares != ""
}
