package audit

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

const (
	approve    = receipt.Approve
	revise     = receipt.Revise
	reject     = receipt.Reject
	incomplete = receipt.Incomplete
)

// changes spoil one line of a statement each.
var changes = map[string]func(*entry.Verdict){
	"repo":    func(v *entry.Verdict) { v.Repo = digest("other") },
	"commit":  func(v *entry.Verdict) { v.Commit = objectID("other") },
	"tree":    func(v *entry.Verdict) { v.Tree = objectID("other") },
	"base":    func(v *entry.Verdict) { v.Base = "" },
	"content": func(v *entry.Verdict) { v.Content = digest("other") },
	"packet":  func(v *entry.Verdict) { v.Packet = digest("other") },
	"policy":  func(v *entry.Verdict) { v.Policy = digest("other") },
	"attempt": func(v *entry.Verdict) { v.Attempt++ },
	"round":   func(v *entry.Verdict) { v.Round++ },
	"basis":   func(v *entry.Verdict) { v.Basis = receipt.BasisOwner },
}

type breachCase struct {
	rule Rule
	name string
	// tell returns the entry that is to blame.
	tell func(s *story) entry.Entry
}

func open(s *story) *player { return s.reserve("a", "x", "work") }

func breaches() []breachCase {
	cases := slices.Concat(formBreaches, originBreaches, admissionBreaches, custodyBreaches, reservationBreaches, stepBreaches, verdictBreaches, reuseBreaches, rulingBreaches, panelBreaches, testBreaches, runBreaches, authorityBreaches, sandboxBreaches, terminalBreaches)
	for line, change := range changes {
		spoil := func(v *entry.Verdict) entry.Entry { change(v); return v }
		cases = append(cases,
			breachCase{VerdictMatches, line, func(s *story) entry.Entry { return spoil(s.approved("a", "x").statement) }},
			breachCase{ReleaseMatches, line, func(s *story) entry.Entry { _, v := s.approved("a", "x").released(); return spoil(v) }})
		if line != "repo" && line != "commit" {
			cases = append(cases, breachCase{RestatementMatches, "approve with another " + line, func(s *story) entry.Entry {
				return spoil(s.approved("a", "x").restated("b").statement)
			}})
		}
		if !slices.Contains([]string{"repo", "commit", "tree", "base", "policy"}, line) {
			cases = append(cases, breachCase{RestatementMatches, "reject with another " + line, func(s *story) entry.Entry {
				return spoil(s.rejected("a", "x").restated("b").statement)
			}})
		}
	}
	return cases
}

var formBreaches = []breachCase{
	{WellFormed, "record", func(s *story) entry.Entry { s.add(&raw{"sequester/grant/v1\njob 12\n"}); return s.entries[0] }},
	{WellFormed, "statement", func(s *story) entry.Entry {
		s.add(&raw{"sequester/verdict/v1\nverdict approve\n"})
		return s.entries[0]
	}},
	{Paired, "statement alone", func(s *story) entry.Entry { a := s.approved("a", "x"); s.drop(a.end); return a.statement }},
	{Paired, "statement twice", func(s *story) entry.Entry { v := *s.approved("a", "x").statement; s.add(&v); return &v }},
	{Paired, "end without its statement", func(s *story) entry.Entry {
		a := s.rejected("a", "x")
		s.drop(a.statement)
		s.approved("b", "y")
		return a.end
	}},
	{Paired, "release without its statement", func(s *story) entry.Entry {
		release, v := s.approved("a", "x").released()
		s.drop(v)
		s.approved("b", "y")
		return release
	}},
	{Paired, "probes without their attempt", func(s *story) entry.Entry {
		a := open(s)
		s.drop(a.attempt)
		s.refused("b", "y")
		return a.probes
	}},
}

var reservationBreaches = []breachCase{
	{ProbesPassed, "none", func(s *story) entry.Entry { a := open(s); s.drop(a.probes); return a.attempt }},
	{ProbesPassed, "of another sandbox", func(s *story) entry.Entry { a := open(s); a.probes.Identity = "other"; return a.attempt }},
	{ProbesPassed, "one is missing", func(s *story) entry.Entry { a := open(s); a.probes.Probes = a.probes.Probes[1:]; return a.attempt }},
	{ProbesPassed, "one is vacuous", func(s *story) entry.Entry { a := open(s); a.probes.Probes[0] = "files VACUOUS"; return a.attempt }},
	{ProbesPassed, "an optional one failed", func(s *story) entry.Entry {
		a := s.checks("a", "x")
		a.probes.Probes = append(a.probes.Probes, "cgroups FAIL")
		return a.attempt
	}},
	{IdentityOnce, "again", func(s *story) entry.Entry {
		a, b := s.approved("a", "x"), s.approved("b", "y")
		b.probes.Identity, b.attempt.Identity = a.probes.Identity, a.probes.Identity
		return b.probes
	}},
	{JobOnce, "reserved twice", func(s *story) entry.Entry {
		s.approved("a", "x")
		b := s.reserve("a", "y", "work")
		b.probes.Identity, b.attempt.Identity = "other", "other"
		return b.attempt
	}},
	{JobOnce, "reserved after its refusal", func(s *story) entry.Entry { s.refused("a", "x"); return open(s).attempt }},
	{JobOnce, "ended twice", func(s *story) entry.Entry { return s.rejected("a", "x").ends(approve, entry.Authorized).end }},
	{OneAtATime, "same content", func(s *story) entry.Entry { open(s); return s.reserve("b", "x", "other").attempt }},
	{SameChange, "a rejected change under another content", func(s *story) entry.Entry {
		a, b := s.rejected("a", "x"), s.approved("b", "y")
		b.attempt.Tree, b.statement.Tree = a.attempt.Tree, a.attempt.Tree
		return b.attempt
	}},
	{SameChange, "a rejected commit under another tree", func(s *story) entry.Entry {
		a, b := s.rejected("a", "x"), s.approved("b", "y")
		b.attempt.Commit, b.statement.Commit = a.attempt.Commit, a.attempt.Commit
		return b.attempt
	}},
	{SameChange, "an approve restated for a rejected commit", func(s *story) entry.Entry {
		a, c := s.rejected("a", "x"), s.approved("b", "y").restated("c")
		c.statement.Commit = a.attempt.Commit
		return c.statement
	}},
	{Counted, "first attempt is not 1", func(s *story) entry.Entry { s.attempts["x"]++; return open(s).attempt }},
	{Counted, "attempt begins again", func(s *story) entry.Entry { s.approved("b", "x"); s.attempts["x"]--; return open(s).attempt }},
	{Counted, "round is skipped", func(s *story) entry.Entry { s.approved("b", "y"); s.rounds["work"]++; return open(s).attempt }},
	{Counted, "round begins again", func(s *story) entry.Entry { s.approved("b", "y"); s.rounds["work"]--; return open(s).attempt }},
	{Counted, "model without an attempt", func(s *story) entry.Entry { a := s.checks("a", "x"); a.attempt.Host = "claude"; return a.attempt }},
	{Counted, "checks with a round", func(s *story) entry.Entry { a := s.checks("a", "x"); a.attempt.Round = 1; return a.attempt }},
	{Counted, "model without a lineage", func(s *story) entry.Entry { a := open(s); a.attempt.Lineage = ""; return a.attempt }},
}

var stepBreaches = []breachCase{
	{InAttempt, "no reservation", func(s *story) entry.Entry { return s.newPlayer("a", "a", "x").call(1, stageSent, "") }},
	{InAttempt, "call by the checks", func(s *story) entry.Entry { return s.checks("a", "x").call(1, stageSent, "") }},
	{InAttempt, "call after the end", func(s *story) entry.Entry { return s.approved("a", "x").call(2, stageSent, "") }},
	{InAttempt, "decision after the end", func(s *story) entry.Entry { return s.approved("a", "x").decide(1) }},
	{InAttempt, "result after the end", func(s *story) entry.Entry { return s.approved("a", "x").result(1) }},
	{InAttempt, "hook after the end", func(s *story) entry.Entry { return s.approved("a", "x").hook(1) }},
	{InAttempt, "submission after the end", func(s *story) entry.Entry { return s.approved("a", "x").submit(reject) }},
	{CallOrder, "settled unsent", func(s *story) entry.Entry { return open(s).call(1, stageSettled, answered) }},
	{CallOrder, "settled twice", func(s *story) entry.Entry { a := open(s); a.says(approve); return a.call(1, stageSettled, answered) }},
	{CallOrder, "settled after its refusal", func(s *story) entry.Entry {
		a := open(s)
		a.call(1, "refused", "gated")
		return a.call(1, stageSettled, answered)
	}},
	{CallOrder, "sent twice", func(s *story) entry.Entry { a := open(s); a.call(1, stageSent, ""); return a.call(1, stageSent, "") }},
	{CallOrder, "refused once sent", func(s *story) entry.Entry {
		a := open(s)
		a.call(1, stageSent, "")
		return a.call(1, "refused", "gated")
	}},
	{CallOrder, "number 0", func(s *story) entry.Entry { return open(s).call(0, stageSent, "") }},
	{CallOrder, "sent with an outcome", func(s *story) entry.Entry { return open(s).call(1, stageSent, "gated") }},
	{CallOrder, "refused yet answered", func(s *story) entry.Entry { return open(s).call(1, "refused", answered) }},
	{CallOrder, "never settled", func(s *story) entry.Entry {
		a := open(s)
		a.call(2, stageSent, "")
		a.says(approve)
		return a.ends(approve, entry.Authorized).end
	}},
	{DecisionOrder, "skipped", func(s *story) entry.Entry { return open(s).decide(2) }},
	{DecisionOrder, "repeated", func(s *story) entry.Entry { a := open(s); a.decide(1); return a.decide(1) }},
	{HookOrder, "skipped", func(s *story) entry.Entry { return open(s).hook(2) }},
	{HookOrder, "repeated", func(s *story) entry.Entry { a := open(s); a.hook(1); return a.hook(1) }},
	{ResultDecided, "before its decision", func(s *story) entry.Entry { a := open(s); defer a.decide(1); return a.result(1) }},
	{ResultDecided, "of decision 0", func(s *story) entry.Entry { a := open(s); a.decide(1); return a.result(0) }},
	{ResultDecided, "of another job's decision", func(s *story) entry.Entry { open(s).decide(1); return s.reserve("b", "y", "work").result(1) }},
	{ResultDecided, "twice", func(s *story) entry.Entry { a := open(s); a.decide(1); a.result(1); return a.result(1) }},
	{SubmissionFits, "other content", func(s *story) entry.Entry { e := open(s).says(reject); e.Content = digest("y"); return e }},
	{SubmissionFits, "no call", func(s *story) entry.Entry { return open(s).submit(approve) }},
}

// saying is an attempt whose model submits each verdict in turn.
func saying(s *story, verdicts ...receipt.Verdict) *player {
	a := open(s)
	a.call(1, stageSent, "")
	for _, verdict := range verdicts {
		a.submit(verdict)
	}
	a.call(1, stageSettled, answered)
	return a
}

func unreserved(s *story, verdict receipt.Verdict, attempt int, reasons ...string) entry.Entry {
	a := s.newPlayer("a", "a", "x")
	a.attempt.Attempt, a.attempt.Round = attempt, attempt
	return a.ends(verdict, entry.Uncounted, reasons...).statement
}

var verdictBreaches = []breachCase{
	{VerdictReserved, "approve", func(s *story) entry.Entry { return unreserved(s, approve, 1) }},
	{VerdictReserved, "checked", func(s *story) entry.Entry { return unreserved(s, receipt.Checked, 0, "no_model") }},
	{VerdictReserved, "refusal that counts", func(s *story) entry.Entry { return unreserved(s, incomplete, 1, "attempt_cap") }},
	{EndingMatches, "authorized as spent", func(s *story) entry.Entry { return saying(s, approve).ends(approve, entry.Spent).end }},
	{EndingMatches, "spent as authorized", func(s *story) entry.Entry {
		return saying(s, reject).ends(reject, entry.Authorized, "not_approved").end
	}},
	{EndingMatches, "attempt as uncounted", func(s *story) entry.Entry { return saying(s).ends(incomplete, entry.Uncounted, "no_answer").end }},
	{EndingMatches, "fault without one", func(s *story) entry.Entry { return saying(s).ends(incomplete, entry.Fault, "no_answer").end }},
	{EndingMatches, "fault after an answer", func(s *story) entry.Entry { return saying(s, approve).ends(incomplete, entry.Fault, providerFault).end }},
	{EndingMatches, "fault as spent", func(s *story) entry.Entry { return open(s).ends(incomplete, entry.Spent, interrupted).end }},
	{EndingMatches, "cancelled after output", func(s *story) entry.Entry { return saying(s).ends(incomplete, entry.Fault, cancelled).end }},
	{EndingMatches, "cancelled after a decision", func(s *story) entry.Entry {
		a := open(s)
		a.decide(1)
		return a.ends(incomplete, entry.Fault, cancelled).end
	}},
	{EndingMatches, "abandoned unheard", func(s *story) entry.Entry { return open(s).ends(incomplete, entry.Abandoned, cancelled).end }},
	{EndingMatches, "checks as spent", func(s *story) entry.Entry {
		return s.checks("a", "x").ends(receipt.Checked, entry.Spent, "no_model").end
	}},
	{EndingMatches, "refusal as fault", func(s *story) entry.Entry { a := s.refused("a", "x"); a.end.Ending = entry.Fault; return a.end }},
	{VerdictEarned, "approve never submitted", func(s *story) entry.Entry { return saying(s).ends(approve, entry.Authorized).statement }},
	{VerdictEarned, "approve of an unreadable answer", func(s *story) entry.Entry { return saying(s, "").ends(approve, entry.Authorized).statement }},
	{VerdictEarned, "reject never submitted", func(s *story) entry.Entry {
		return saying(s, approve).ends(reject, entry.Spent, "not_approved").statement
	}},
	{VerdictEarned, "no answered call", func(s *story) entry.Entry {
		a := open(s)
		a.call(1, stageSent, "")
		a.submit(approve)
		a.call(1, stageSettled, "truncated")
		return a.ends(approve, entry.Authorized).statement
	}},
	{ObjectionShown, "as incomplete", func(s *story) entry.Entry {
		return saying(s, revise).ends(incomplete, entry.Spent, interrupted).statement
	}},
	{ObjectionShown, "reject as revise", func(s *story) entry.Entry {
		return saying(s, reject, revise).ends(revise, entry.Spent, "not_approved").statement
	}},
	{ObjectionShown, "taken back", func(s *story) entry.Entry {
		return saying(s, reject, approve).ends(approve, entry.Spent, "worktree").statement
	}},
	{AuthorityEarned, "despite a reason", func(s *story) entry.Entry {
		a := s.approved("a", "x")
		a.end.Reasons = []string{"diff_unread"}
		return a.statement
	}},
	{AuthorityEarned, "withheld without a reason", func(s *story) entry.Entry { a := s.rejected("a", "x"); a.end.Reasons = nil; return a.statement }},
	{AuthorityEarned, "own blocker", func(s *story) entry.Entry {
		a := open(s)
		a.says(approve).Blocker = true
		return a.ends(approve, entry.Authorized).statement
	}},
	{AuthorityEarned, "after a reject", func(s *story) entry.Entry { s.rejected("a", "x"); return s.approved("b", "x").statement }},
	{AuthorityEarned, "after a revise", func(s *story) entry.Entry {
		saying(s, revise).ends(revise, entry.Spent, "not_approved")
		return s.approved("b", "x").statement
	}},
	{AuthorityEarned, "after a blocker", func(s *story) entry.Entry {
		a := open(s)
		a.says(approve).Blocker = true
		a.ends(approve, entry.Spent, "blocker_stands")
		return s.approved("b", "x").statement
	}},
	{AuthorityEarned, "after an abandoned attempt", func(s *story) entry.Entry { s.abandoned("a", "x"); return s.approved("b", "x").statement }},
	{AuthorityEarned, "restated after a reject", func(s *story) entry.Entry {
		a := s.approved("a", "x")
		s.rejected("b", "x")
		return a.restated("c").statement
	}},
}

var reuseBreaches = []breachCase{
	{RestatementMatches, "of no job", func(s *story) entry.Entry {
		b := s.approved("a", "x").restated("b")
		b.end.Restates = jobID("other")
		return b.statement
	}},
	{RestatementMatches, "of an open job", func(s *story) entry.Entry {
		a := s.approved("a", "x")
		b := a.restated("b")
		s.drop(a.end)
		s.drop(a.statement)
		return b.statement
	}},
	{RestatementMatches, "of a restatement", func(s *story) entry.Entry { return s.approved("a", "x").restated("b").restated("c").statement }},
	{RestatementMatches, "of the checks", func(s *story) entry.Entry {
		return s.checks("a", "x").ends(revise, entry.Uncounted, "blocker_stands").restated("b").statement
	}},
	{RestatementMatches, "of an incomplete", func(s *story) entry.Entry { return s.abandoned("a", "x").restated("b").statement }},
	{RestatementMatches, "with another verdict", func(s *story) entry.Entry {
		v := s.rejected("a", "x").restated("b").statement
		v.Verdict = approve
		return v
	}},
	{RestatementMatches, "gains authority", func(s *story) entry.Entry {
		b := saying(s, approve).ends(approve, entry.Spent, "worktree").restated("b")
		b.end.Reasons, b.statement.Authorizes = nil, true
		return b.statement
	}},
	{RestatementMatches, "by a reserved job", func(s *story) entry.Entry {
		s.approved("a", "x")
		b := s.approved("b", "x")
		b.end.Restates = jobID("a")
		return b.end
	}},
	{RepeatMatches, "of no job", func(s *story) entry.Entry { return s.newPlayer("a", "a", "x").repeated("b", "other") }},
	{RepeatMatches, "of an approve", func(s *story) entry.Entry { return s.approved("a", "x").repeated("b", "other") }},
	{RepeatMatches, "of the checks", func(s *story) entry.Entry {
		return s.checks("a", "x").ends(revise, entry.Uncounted, "blocker_stands").repeated("b", "other")
	}},
	{GrantMatches, "for an open job", func(s *story) entry.Entry { return open(s).granted() }},
	{GrantMatches, "other content", func(s *story) entry.Entry { e := s.refused("a", "x").granted(); e.Content = digest("y"); return e }},
	{GrantMatches, "other lineage", func(s *story) entry.Entry { e := s.rejected("a", "x").granted(); e.Lineage = digest("y"); return e }},
	{GrantMatches, "of nothing", func(s *story) entry.Entry { e := s.refused("a", "x").granted(); e.Attempts = 0; return e }},
	{ReleaseMatches, "artifact in a verdict", func(s *story) entry.Entry { v := s.approved("a", "x").statement; v.Artifact = digest(""); return v }},
	{ReleaseMatches, "of no job", func(s *story) entry.Entry { e, v := s.approved("a", "x").released(); e.Job = jobID("b"); return v }},
	{ReleaseMatches, "of another entry", func(s *story) entry.Entry { e, v := s.approved("a", "x").released(); e.Of--; return v }},
	{ReleaseMatches, "other artifact", func(s *story) entry.Entry { e, v := s.approved("a", "x").released(); e.Artifact = digest(""); return v }},
	{ReleaseMatches, "other evidence", func(s *story) entry.Entry { _, v := s.approved("a", "x").released(); v.Evidence = digest(""); return v }},
	{ReleaseMatches, "without authority", func(s *story) entry.Entry {
		_, v := saying(s, approve).ends(approve, entry.Spent, "worktree").released()
		v.Authorizes = true
		return v
	}},
	{ReleaseMatches, "superseded", func(s *story) entry.Entry {
		a := s.approved("a", "x")
		s.abandoned("b", "x")
		_, v := a.released()
		return v
	}},
}

func TestSignedLogThatBreaksOneRuleIsCaught(t *testing.T) {
	for _, c := range breaches() {
		t.Run(string(c.rule)+"/"+c.name, func(t *testing.T) {
			t.Parallel()
			s := newStory()
			blamed := c.tell(s)
			r := logOf(t, s).audit()
			if v := wantBroken(t, r, c.rule); len(r.Violations) != 1 || *v.Entry != uint64(s.indexOf(blamed)) {
				t.Errorf("entry %d is blamed, want %d alone: %+v", *v.Entry, s.indexOf(blamed), r.Violations)
			}
		})
	}
}

func TestOddButHonestLogsPass(t *testing.T) {
	for name, tell := range map[string]func(*story){
		"a crash with a call in flight": func(s *story) {
			a := open(s)
			a.call(1, stageSent, "")
			a.submit(reject)
			a.ends(reject, entry.Spent, interrupted, "not_approved")
		},
		"calls that overlap": func(s *story) {
			a := open(s)
			a.call(3, stageSent, "")
			a.call(2, "refused", "no-route")
			a.says(approve)
			a.call(3, stageSettled, "cancelled")
			a.ends(approve, entry.Authorized)
		},
		"an objection in a reply that broke off": func(s *story) {
			a := open(s)
			a.call(1, stageSent, "")
			a.call(1, stageSettled, "truncated")
			a.submit(revise)
			a.ends(revise, entry.Spent, providerFault, "not_approved")
		},
		"authority after a masked secret was allowed": func(s *story) {
			saying(s, approve).ends(revise, entry.Spent, "secret_masked")
			s.approved("b", "x").released()
		},
		"one commit against two bases": func(s *story) {
			a, b := s.rejected("a", "x").attempt, s.reserve("b", "y", "work")
			b.attempt.Commit, b.attempt.Tree, b.attempt.Base = a.Commit, a.Tree, objectID("older")
			b.says(approve)
			b.ends(approve, entry.Authorized)
		},
		"probes that refuse": func(s *story) {
			a := s.refused("a", "x")
			a.probes.Probes[0] = "files FAIL"
			s.insertBefore(a.end, a.probes)
		},
		"an objection restated elsewhere": func(s *story) {
			v := s.rejected("a", "x").restated("b").statement
			for _, line := range []string{"repo", "tree", "base", "policy"} {
				changes[line](v)
			}
		},
		"an approve restated without its authority": func(s *story) {
			a := s.approved("a", "x")
			s.abandoned("b", "x")
			c := a.restated("c")
			c.end.Reasons, c.statement.Authorizes = []string{"earlier_cancel"}, false
		},
		"a release of a restatement, with an extension": func(s *story) {
			_, v := s.approved("a", "x").restated("b").released()
			v.Extensions = []receipt.Extension{{Name: "x-version", Value: "1.0"}}
		},
		"a clock that steps back":          func(s *story) { s.approved("a", "x").end.Time = 0 },
		"a checkpoint inside of one batch": func(s *story) { s.drop(s.approved("a", "x").statement) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStory()
			tell(s)
			wantPassed(t, logOf(t, s).audit())
		})
	}
}

func TestSuccessionIsFirstAndVerifies(t *testing.T) {
	earlier := newStory()
	earlier.approved("a", "x")
	old, stranger := logOf(t, earlier), openLog(t, t.TempDir())
	last := base64.StdEncoding.EncodeToString(old.reader().Checkpoint().Signed)

	s := newStory()
	s.add(&entry.Succession{Key: old.Key(), Checkpoint: last})
	s.approved("a", "x").saysUnknown()
	log := logOf(t, s)
	r := log.audit()
	wantPassed(t, r)
	if want := (Predecessor{old.reader().Checkpoint().Origin, old.Key(), old.Size(), 0}); r.Predecessor == nil || *r.Predecessor != want {
		t.Errorf("the predecessor is %+v, want %+v", r.Predecessor, want)
	}
	earlier.rejected("left out", "x")
	dir := t.TempDir()
	wantPassed(t, auditIn(t, dir, old.write(earlier), old.trust))
	if r := auditIn(t, dir, log, log.trust); r.Outcome != Passed || r.Predecessor.Seen != old.Size() {
		t.Errorf("an auditor who saw %d entries is told %+v", old.Size(), r.Predecessor)
	}
	s.add(s.entries[0])
	wantBroken(t, log.write(s).audit(), SuccessionFirst)

	for _, e := range []*entry.Succession{
		{Key: stranger.Key(), Checkpoint: last}, {Key: "no-key", Checkpoint: last}, {Key: old.Key(), Checkpoint: "!" + last},
	} {
		r := logOf(t, &story{entries: []entry.Entry{e}}).audit()
		if wantBroken(t, r, SuccessionFirst); r.Predecessor != nil {
			t.Errorf("believed %+v", r.Predecessor)
		}
	}
}

func TestUnknownEntryLeavesTheAuditUnfinished(t *testing.T) {
	s := newStory()
	a := s.approved("a", "x")
	s.add(&raw{"sequester/later/v1\n"}, a.statement) // A later version may write this.
	r := logOf(t, s).audit()
	if want := (Unknown{8, "sequester/later/v1"}); r.Outcome != Unfinished || *r.Unknown != want || r.Totals.Entries != 8 || r.Size != 10 {
		t.Errorf("%+v, unknown %+v", r, r.Unknown)
	}
	a.probes.Probes = nil
	wantBroken(t, logOf(t, s).audit(), ProbesPassed)
}

func TestViolationsKeptAreBounded(t *testing.T) {
	s := newStory()
	for i := range 3 * maxViolations {
		s.newPlayer(fmt.Sprint(i), "a", "x").decide(1)
	}
	if r := logOf(t, s).audit(); len(r.Violations) != maxViolations || r.Totals.Violations != 3*maxViolations {
		t.Errorf("%d kept of %d", len(r.Violations), r.Totals.Violations)
	}
}

func TestManualHasEveryRule(t *testing.T) {
	manual := string(must(os.ReadFile("../../../docs/auditing.md"))(t))
	rules := []Rule{Signed, Intact, Retired, NoFork, NoRollback, SuccessionFirst}
	for _, c := range breaches() {
		rules = append(rules, c.rule)
	}
	for _, rule := range rules {
		if !strings.Contains(manual, "\n| `"+string(rule)+"` |") {
			t.Errorf("the manual lacks the rule %s", rule)
		}
	}
}
