package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// endingKey holds an end entry until its statement, which a replay may reach only
// after a restart.
const endingKey = "v1/replay/end"

// CatchUp appends what export has beyond a restored ledger, with the counts that
// follow, and returns the size from which it began. Until then no attempt may be
// closed, so it opens the ledger itself.
func CatchUp(ctx context.Context, options ledger.Options, export *tiles.Reader) (from uint64, err error) {
	log, err := ledger.Open(ctx, options)
	if err != nil {
		return 0, err
	}
	from = log.Size()
	return from, cmp.Or(log.CatchUp(ctx, export, replay), log.Close())
}

// replay returns the values and claims that were written with an entry, as far as
// the entries tell them: every count and objection, but no name or setting.
func replay(stored ledger.Entry, read reader) (set []ledger.Value, claim []string, err error) {
	parsed, err := entry.Parse(stored.Data)
	switch e := parsed.(type) {
	case *entry.Attempt:
		outline := outlineOfAttempt(e)
		set, err = replayAttempt(outline, read)
		claim = attemptClaims(outline)
	case *entry.Custody:
		set = replayCustody(e)
	case *entry.Origin:
		set, err = replayOrigin(e, read)
	case *entry.Panel:
		set, err = replayPanel(e, read)
	case *entry.Seat:
		set, claim, err = replaySeat(e, read)
	case *entry.Assignment:
		set, err = replayAssignment(e, read)
	case *entry.Admission:
		set = replayAdmission(e)
	case *entry.Qualification:
		set, claim = replayQualification(e)
	case *entry.Transport:
		set, err = replayTransport(e, read)
	case *entry.Test:
		set, claim, err = replayTest(e, read)
	case *entry.TestOutcome:
		set, err = replayTestOutcome(e, read)
	case *entry.Run:
		set, claim = replayRun(e, stored.Index)
	case *entry.RunEnd:
		set, err = replayRunEnd(e, read)
	case *entry.Authorship:
		set, err = replayAuthorship(e, read)
	case *entry.Terminal:
		set, claim, err = replayTerminal(e, read)
	case *entry.Submission:
		set, err = replaySubmission(e, read)
	case *entry.Grant:
		var c counts
		c, err = readCounts(read, e.Content, evidence.Lineage{ID: e.Lineage})
		c.grant(e.Attempts)
		set = c.values()
	case *entry.Repeat:
		var l lineageCounts
		l, err = get[lineageCounts](read, lineagePrefix+e.Lineage)
		l.SentBack = e.Job
		set = []ledger.Value{value(lineagePrefix+e.Lineage, l)}
	case *entry.Ruling:
		set, err = replayRuling(e, stored.Index, read)
	case *entry.End:
		set = []ledger.Value{value(endingKey, e)}
	case *entry.Verdict:
		set, claim, err = replayVerdict(e, stored, read)
	case *entry.OfAuthority:
		set, err = replayAuthority(e, read)
	case *entry.Unknown:
		err = problem.Refused("its type is %s", e.Type()).Hint("upgrade sequester")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("replay entry %d: %w", stored.Index, err)
	}
	return set, claim, nil
}

func outlineOfAttempt(a *entry.Attempt) *evidence.Evidence {
	e := &evidence.Evidence{
		Format: evidence.Format, Job: a.Job, Salt: NewSalt(), Attempt: a.Attempt, Round: a.Round,
		Candidate: evidence.Candidate{LostRepository: a.Repo, Commit: a.Commit, Tree: a.Tree, Base: a.Base, Content: a.Content},
		Lineage:   evidence.Lineage{ID: a.Lineage},
		Policy:    evidence.Policy{Format: evidence.PolicyFormat, Host: a.Host, Lost: a.Policy},
		Packet:    evidence.Packet{Digest: a.Packet},
		Sandbox:   &evidence.Sandbox{Identity: a.Identity},
	}
	if a.Attempt > 0 {
		e.Policy.Model = &evidence.ModelPolicy{}
	}
	return e
}

func replayAttempt(e *evidence.Evidence, read reader) ([]ledger.Value, error) {
	if e.Attempt == 0 {
		return []ledger.Value{openValue(e)}, nil
	}
	c, err := readCounts(read, e.Candidate.Content, e.Lineage)
	c.begin(e.Job)
	e.History, e.Origin = c.content.History, c.lineage.Origin
	return append(c.values(), c.lastRound(e.Job), openValue(e)), err
}

func replaySubmission(s *entry.Submission, read reader) ([]ledger.Value, error) {
	e, err := get[*evidence.Evidence](read, openPrefix+s.Job)
	if e == nil {
		return nil, errors.Join(err, fmt.Errorf("job %s is not open", s.Job))
	}
	e.Submissions = append(e.Submissions, evidence.Submission{Verdict: s.Verdict, Blocker: s.Blocker})
	return []ledger.Value{openValue(e)}, nil
}

func replayVerdict(v *entry.Verdict, stored ledger.Entry, read reader) (set []ledger.Value, claim []string, err error) {
	end, err := get[*entry.End](read, endingKey)
	if end == nil { // It is a release or a lift, which changes no count.
		return nil, nil, err
	}
	set = []ledger.Value{
		{Key: endingKey}, {Key: openPrefix + end.Job},
		value(verdictKey(end.Job), verdictPlace{From: stored.Index, Statement: string(stored.Data)}),
	}
	e, err := get[*evidence.Evidence](read, openPrefix+end.Job)
	switch {
	case e == nil:
		return set, []string{jobClaim(&evidence.Evidence{Job: end.Job})}, err
	case e.Attempt == 0:
		return set, nil, nil
	}
	if err := readSeats(e, read); err != nil {
		return nil, nil, err
	}
	// The verdict that was stored for this packet is no longer the latest.
	set = append(append(set, closedSeats(e)...), ledger.Value{Key: settledKey(e)})
	c, err := readCounts(read, e.Candidate.Content, e.Lineage)
	e.Verdict, e.Authorizes = v.Verdict, v.Authorizes
	c.settle(e, end.Ending)
	return append(set, c.values()...), nil, err
}
