package audit

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/probes"
)

func digest(name string) string   { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }
func objectID(name string) string { return digest(name)[:40] }
func jobID(name string) string    { return digest(name)[:16] }

// story is a log under construction. Its entries stay open to change until it is
// written, so that a test can tell an honest story and then spoil one detail.
type story struct {
	entries  []entry.Entry
	attempts map[string]int
	rounds   map[string]int
}

func newStory() *story { return &story{attempts: map[string]int{}, rounds: map[string]int{}} }

// raw is an entry that package entry would not write.
type raw struct{ text string }

func (*raw) Type() string { return "" }

func (s *story) add(entries ...entry.Entry) { s.entries = append(s.entries, entries...) }

func (s *story) drop(e entry.Entry) {
	s.entries = slices.Delete(s.entries, s.indexOf(e), s.indexOf(e)+1)
}

func (s *story) insertBefore(place, e entry.Entry) {
	s.entries = slices.Insert(s.entries, s.indexOf(place), e)
}

func (s *story) indexOf(e entry.Entry) int { return slices.Index(s.entries, e) }

// player is one job of a story.
type player struct {
	*story
	head      entry.Head
	probes    *entry.Probes
	attempt   *entry.Attempt
	end       *entry.End
	statement *entry.Verdict
}

// newPlayer has each digest follow from a name: the commit's, or the content's.
func (s *story) newPlayer(name, commit, content string) *player {
	a := &player{story: s, head: entry.Head{Job: jobID(name), Time: 1_800_000_000}}
	a.probes = &entry.Probes{Head: a.head, Identity: digest(name)[:32], Backend: "userns"}
	for _, probe := range probes.Required() {
		a.probes.Probes = append(a.probes.Probes, entry.Probe(probe+" PASS"))
	}
	a.probes.Probes = append(a.probes.Probes, "landlock GAP")
	a.attempt = &entry.Attempt{
		Head: a.head, Identity: a.probes.Identity, Host: checksHost, Repo: digest("repo"), Commit: objectID(commit),
		Tree: objectID("tree " + content), Base: objectID("base"), Content: digest(content), Packet: digest("packet " + content), Policy: digest("policy"),
	}
	return a
}

func (s *story) checks(name, content string) *player {
	a := s.newPlayer(name, name, content)
	s.add(a.probes, a.attempt)
	return a
}

// reserve begins a model's attempt on a commit of the job's name.
func (s *story) reserve(name, content, lineage string) *player {
	a := s.checks(name, content)
	if s.originOf(lineage) == nil {
		s.insertBefore(a.probes, &entry.Origin{Head: a.head, Lineage: digest(lineage)})
	}
	s.attempts[content]++
	s.rounds[lineage]++
	a.attempt.Host, a.attempt.Lineage, a.attempt.Attempt, a.attempt.Round = "builtin", digest(lineage), s.attempts[content], s.rounds[lineage]
	return a
}

func (a *player) call(number int, stage, outcome string) *entry.Call {
	e := &entry.Call{Head: a.head, Call: number, Stage: stage, Outcome: outcome, Output: outcome == answered, Detail: digest("")}
	a.add(e)
	return e
}

func (a *player) decide(number int) *entry.Decision {
	e := &entry.Decision{Head: a.head, Decision: number, Allowed: true, Detail: digest("")}
	a.add(e)
	return e
}

func (a *player) result(decision int) *entry.Result {
	e := &entry.Result{Head: a.head, Decision: decision, Detail: digest("")}
	a.add(e)
	return e
}

func (a *player) hook(number int) *entry.Hook {
	e := &entry.Hook{Head: a.head, Hook: number, Moment: "start", Allowed: true, Detail: digest("")}
	a.add(e)
	return e
}

func (a *player) submit(verdict receipt.Verdict) *entry.Submission {
	e := &entry.Submission{Head: a.head, Content: a.attempt.Content, Verdict: verdict, Detail: digest("")}
	a.add(e)
	return e
}

// says is a whole call in which the model submits.
func (a *player) says(verdict receipt.Verdict) *entry.Submission {
	a.call(1, stageSent, "")
	defer a.call(1, stageSettled, answered)
	return a.submit(verdict)
}

// ends authorizes if there are no reasons.
func (a *player) ends(verdict receipt.Verdict, ending entry.Ending, reasons ...string) *player {
	r := a.attempt
	a.end = &entry.End{Head: a.head, Ending: ending, Reasons: reasons}
	a.statement = &entry.Verdict{Statement: receipt.Statement{
		Repo: r.Repo, Commit: r.Commit, Tree: r.Tree, Base: r.Base, Content: r.Content, Packet: r.Packet, Policy: r.Policy,
		Evidence: digest(a.head.Job), Attempt: r.Attempt, Round: r.Round, Basis: receipt.BasisNone,
		Verdict: verdict, Authorizes: len(reasons) == 0, Time: time.Unix(a.head.Time, 0),
	}}
	if r.Attempt > 0 {
		a.statement.Basis = receipt.BasisModel
	}
	a.add(a.end, a.statement)
	return a
}

func (s *story) approved(name, content string) *player {
	a := s.reserve(name, content, "work")
	a.says(receipt.Approve)
	return a.ends(receipt.Approve, entry.Authorized)
}

func (s *story) rejected(name, content string) *player {
	a := s.reserve(name, content, "work")
	a.says(receipt.Reject)
	return a.ends(receipt.Reject, entry.Spent, "not_approved")
}

func (s *story) abandoned(name, content string) *player {
	a := s.reserve(name, content, "work")
	a.call(1, stageSent, "")
	a.call(1, stageSettled, "cancelled").Output = true
	return a.ends(receipt.Incomplete, entry.Abandoned, cancelled)
}

func (s *story) refused(name, content string) *player {
	return s.newPlayer(name, name, content).ends(receipt.Incomplete, entry.Uncounted, "attempt_cap")
}

// restated gives a's verdict again, for a commit of the new job's name.
func (a *player) restated(name string) *player {
	again := a.newPlayer(name, name, "")
	*again.attempt = *a.attempt
	again.attempt.Commit = objectID(name)
	again.ends(a.statement.Verdict, entry.Uncounted, a.end.Reasons...).end.Restates = a.head.Job
	return again
}

func (a *player) released() (*entry.Release, *entry.Verdict) {
	release := &entry.Release{Head: a.head, Of: uint64(a.indexOf(a.statement)), Artifact: digest("build"), Role: "owner"}
	statement := *a.statement
	statement.Artifact, statement.Time = release.Artifact, statement.Time.Add(time.Hour)
	a.add(release, &statement)
	return release, &statement
}

func (a *player) granted() *entry.Grant {
	e := &entry.Grant{Head: a.head, Content: a.attempt.Content, Lineage: digest("work"), Attempts: 1}
	a.add(e)
	return e
}

func (a *player) repeated(commit, lineage string) *entry.Repeat {
	e := &entry.Repeat{Head: a.head, Commit: objectID(commit), Lineage: digest(lineage)}
	a.add(e)
	return e
}

func encode(t testing.TB, e entry.Entry) []byte {
	t.Helper()
	switch e := e.(type) {
	case *raw:
		return []byte(e.text)
	case *entry.Verdict:
		return must(e.Marshal())(t)
	}
	return entry.Marshal(e.(entry.Record))
}

// must(f())(t) is the result of an f that may not fail.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// testLog is a real ledger, and trust in its key.
type testLog struct {
	*ledger.Ledger
	t     *testing.T
	trust *receipt.Trust
}

func openLog(t *testing.T, dir string) *testLog {
	t.Helper()
	log := must(ledger.Open(t.Context(), ledger.Options{Dir: dir}))(t)
	t.Cleanup(func() { log.Close() })
	return &testLog{log, t, must(receipt.ParseTrust(log.Key()))(t)}
}

func logOf(t *testing.T, s *story) *testLog { return openLog(t, t.TempDir()).write(s) }

// write appends what the log lacks of a story.
func (l *testLog) write(s *story) *testLog {
	l.t.Helper()
	var batch ledger.Batch
	for _, e := range s.entries[l.Size():] {
		batch.Entries = append(batch.Entries, encode(l.t, e))
	}
	must(l.Append(batch))(l.t)
	return l
}

func (l *testLog) reader() *tiles.Reader {
	l.t.Helper()
	return must(tiles.NewReader(l.t.Context(), l, l.trust))(l.t)
}

// export returns the folder of a new export, and that as a source.
func (l *testLog) export() (string, tiles.Source) {
	l.t.Helper()
	dir := l.t.TempDir()
	must(0, tiles.Export(l.t.Context(), l.reader(), dir))(l.t)
	return dir, must(tiles.Open(tiles.Options{Location: dir}))(l.t)
}

func newAuditor(t *testing.T, options Options) *Auditor {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	a := must(New(t.Context(), options))(t)
	t.Cleanup(a.Close)
	return a
}

// audit is a first audit of the log.
func (l *testLog) audit() *Report {
	l.t.Helper()
	return must(newAuditor(l.t, Options{}).Check(l.t.Context(), l, l.trust))(l.t)
}

func rulesOf(violations []Violation) []Rule {
	var rules []Rule
	for _, v := range violations {
		rules = append(rules, v.Rule)
	}
	return slices.Compact(rules)
}

func wantPassed(t *testing.T, r *Report) {
	t.Helper()
	if r.Outcome != Passed || len(r.Violations) > 0 {
		t.Fatalf("the audit is %s: %+v", r.Outcome, r.Violations)
	}
}

// wantBroken demands that this rule is broken and no other, and returns the first
// violation.
func wantBroken(t *testing.T, r *Report, rule Rule) Violation {
	t.Helper()
	if r.Outcome != Failed || !slices.Equal(rulesOf(r.Violations), []Rule{rule}) {
		t.Fatalf("the audit is %s, want only %s broken: %+v", r.Outcome, rule, r.Violations)
	}
	return r.Violations[0]
}
