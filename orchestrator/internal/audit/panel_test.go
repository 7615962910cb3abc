package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// jury is a panel in a story.
type jury struct {
	*player
	panel   *entry.Panel
	members []*juror
}

type juror struct {
	*player
	seat       *entry.Seat
	submission *entry.Submission
	vote       *entry.Vote
}

// seats reserves a panel on the content x.
func (s *story) seats(quorum, seats int) *jury {
	j := &jury{player: s.reserve("panel", "x", "work")}
	j.attempt.Host, j.panel = entry.PanelHost, &entry.Panel{Head: j.head, Quorum: quorum, Seats: seats}
	s.add(j.panel)
	for range seats {
		j.addSeat()
	}
	return j
}

func (j *jury) addSeat() *juror {
	name := fmt.Sprint("seat ", len(j.members)+1)
	m := &juror{player: j.newPlayer(name, "panel", "x")}
	m.seat = &entry.Seat{
		Head: m.head, Panel: j.head.Job, Seat: len(j.members) + 1, Identity: m.probes.Identity, Host: "builtin", Content: digest("x"), Policy: digest(name),
	}
	j.add(m.probes, m.seat)
	j.members = append(j.members, m)
	return m
}

func (m *juror) votes(vote receipt.Verdict, reasons ...string) *entry.Vote {
	m.vote = &entry.Vote{Head: m.head, Vote: vote, Reasons: reasons}
	m.add(m.vote)
	return m.vote
}

// hears has a panel of so many members, who each say and vote the same. "" is a fault.
func (s *story) hears(quorum int, verdicts ...receipt.Verdict) *jury {
	j := s.seats(quorum, len(verdicts))
	for i, m := range j.members {
		if verdicts[i] != "" {
			m.submission = m.says(verdicts[i])
		}
	}
	for i, m := range j.members {
		if m.votes(verdicts[i]); verdicts[i] == "" {
			m.vote.Reasons = []string{providerFault}
		}
	}
	return j
}

func (j *jury) rules(verdict receipt.Verdict, ending entry.Ending, reasons ...string) *entry.Verdict {
	j.ends(verdict, ending, reasons...).statement.Basis = receipt.BasisPanel
	return j.statement
}

func (j *jury) authorizes() *entry.Verdict { return j.rules(approve, entry.Authorized) }

// spoilSeat changes the second seat of two.
func spoilSeat(spoil func(m, first *juror)) func(*story) entry.Entry {
	return func(s *story) entry.Entry {
		members := s.seats(2, 2).members
		spoil(members[1], members[0])
		return members[1].seat
	}
}

var panelBreaches = []breachCase{
	{PanelSeated, "a quorum for a single reviewer", func(s *story) entry.Entry {
		e := &entry.Panel{Head: open(s).head, Quorum: 2, Seats: 2}
		s.add(e)
		return e
	}},
	{PanelSeated, "a second quorum", func(s *story) entry.Entry { e := *s.seats(2, 2).panel; e.Quorum = 1; s.add(&e); return &e }},
	{PanelSeated, "a quorum of none", func(s *story) entry.Entry { return s.seats(0, 2).panel }},
	{PanelSeated, "a quorum beyond reach", func(s *story) entry.Entry { return s.seats(3, 2).panel }},
	{PanelSeated, "a panel of one", func(s *story) entry.Entry { return s.seats(1, 1).panel }},
	{PanelSeated, "a seat added", func(s *story) entry.Entry { return s.seats(2, 2).addSeat().seat }},
	{PanelSeated, "a seat added past the most", func(s *story) entry.Entry { return s.seats(2, entry.MaxSeats).addSeat().seat }},
	{PanelSeated, "a seat of no panel", spoilSeat(func(m, _ *juror) { m.seat.Panel = jobID("other") })},
	{PanelSeated, "a seat's number repeated", spoilSeat(func(m, _ *juror) { m.seat.Seat = 1 })},
	{PanelSeated, "a reviewer who sits twice", spoilSeat(func(m, first *juror) { m.seat.Policy = first.seat.Policy })},
	{PanelSeated, "a seat on other content", spoilSeat(func(m, _ *juror) { m.seat.Content = digest("y") })},
	{PanelSeated, "a seat for the checks", spoilSeat(func(m, _ *juror) { m.seat.Host = checksHost })},
	{PanelSeated, "a model before the last seat", func(s *story) entry.Entry {
		j := s.seats(2, 2)
		j.panel.Seats = 3
		defer j.addSeat()
		return j.members[0].call(1, stageSent, "")
	}},
	{PanelSeated, "a vote dropped", func(s *story) entry.Entry {
		j := s.hears(2, approve, approve, reject)
		s.drop(j.members[2].vote)
		j.authorizes()
		return j.end
	}},
	{PanelSeated, "a verdict with no seats", func(s *story) entry.Entry {
		j := s.seats(0, 0)
		s.drop(j.panel)
		j.authorizes()
		return j.end
	}},
	{ProbesPassed, "a seat's failed", spoilSeat(func(m, _ *juror) { m.probes.Probes[0] = "files FAIL" })},
	{ProbesPassed, "a seat has none", spoilSeat(func(m, _ *juror) { m.drop(m.probes) })},
	{IdentityOnce, "two seats in one sandbox", func(s *story) entry.Entry {
		members := s.seats(2, 2).members
		members[1].probes.Identity, members[1].seat.Identity = members[0].seat.Identity, members[0].seat.Identity
		return members[1].probes
	}},
	{JobOnce, "a seat's id repeated", spoilSeat(func(m, first *juror) { m.probes.Head, m.seat.Head = first.head, first.head })},
	{JobOnce, "a seat with a verdict", func(s *story) entry.Entry {
		return s.seats(2, 2).members[0].ends(incomplete, entry.Uncounted, cancelled).end
	}},
	{InAttempt, "a call outside any seat", func(s *story) entry.Entry { return s.seats(2, 2).call(1, stageSent, "") }},
	{InAttempt, "a second vote", func(s *story) entry.Entry { return s.hears(2, approve, "").members[0].votes(approve) }},
	{InAttempt, "a call after the vote", func(s *story) entry.Entry { return s.hears(2, approve, "").members[1].call(1, stageSent, "") }},
	{CallOrder, "a vote with a call in flight", func(s *story) entry.Entry {
		m := s.seats(2, 2).members[0]
		m.call(1, stageSent, "")
		return m.votes("", providerFault)
	}},
	{VoteEarned, "by a single reviewer", func(s *story) entry.Entry { return (&juror{player: open(s)}).votes("") }},
	{VoteEarned, "never submitted", func(s *story) entry.Entry { return s.seats(2, 2).members[0].votes(approve) }},
	{VoteEarned, "an objection left out", func(s *story) entry.Entry { v := s.hears(1, approve, reject).members[1].vote; v.Vote = ""; return v }},
	{VoteEarned, "an approve of an unread diff", func(s *story) entry.Entry {
		v := s.hears(2, approve, approve).members[1].vote
		v.Reasons = []string{"diff_unread"}
		return v
	}},
	{VoteEarned, "an approve in no answered call", func(s *story) entry.Entry {
		m := s.seats(2, 2).members[0]
		m.call(1, stageSent, "")
		m.submit(approve)
		m.call(1, stageSettled, "truncated")
		return m.votes(approve)
	}},
	{QuorumReached, "one vote short", func(s *story) entry.Entry { return s.hears(2, approve, "", revise).authorizes() }},
	{QuorumReached, "a failed gate", func(s *story) entry.Entry {
		j := s.hears(2, approve, approve, "")
		j.members[2].vote.Reasons = []string{"gate_failed"}
		return j.authorizes()
	}},
	{QuorumReached, "a blocker outvoted", func(s *story) entry.Entry {
		j := s.hears(2, approve, approve, revise)
		j.members[2].submission.Blocker = true
		return j.rules(approve, entry.Spent, blockerStands)
	}},
	{AuthorityEarned, "a member's blocker", func(s *story) entry.Entry {
		j := s.hears(2, approve, approve)
		j.members[1].submission.Blocker = true
		return j.authorizes()
	}},
	{AuthorityEarned, "after a dissent that stood", func(s *story) entry.Entry {
		s.hears(2, approve, revise).rules(revise, entry.Spent, "no_quorum")
		return s.approved("b", "x").statement
	}},
	{ObjectionShown, "a panel cut short", func(s *story) entry.Entry {
		return s.hears(2, approve, approve, reject).rules(incomplete, entry.Spent, interrupted)
	}},
	{EndingMatches, "a fault after a member's submission", func(s *story) entry.Entry {
		j := s.hears(2, approve, "")
		j.rules(incomplete, entry.Fault, providerFault)
		return j.end
	}},
	{EndingMatches, "a seat's cancel left out", func(s *story) entry.Entry {
		j := s.hears(2, approve, "")
		j.members[1].vote.Reasons = []string{cancelled}
		j.rules(incomplete, entry.Spent, "no_quorum")
		return j.end
	}},
	{VerdictMatches, "a panel as one model", func(s *story) entry.Entry {
		v := s.hears(2, approve, approve).authorizes()
		v.Basis = receipt.BasisModel
		return v
	}},
	{VerdictMatches, "one model as a panel", func(s *story) entry.Entry {
		v := s.approved("a", "x").statement
		v.Basis = receipt.BasisPanel
		return v
	}},
	{ReleaseMatches, "during a panel's dissent", func(s *story) entry.Entry {
		a := s.approved("a", "x")
		s.seats(1, 2).members[0].says(revise)
		_, v := a.released()
		return v
	}},
}

func TestLaterPanelSupersedesUnlessItApproved(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*story)
		why  string
	}{
		"outvoted":     {func(s *story) { s.hears(2, reject, approve, approve).authorizes() }, ""},
		"only faults":  {func(s *story) { s.hears(2, "", "").rules(incomplete, entry.Fault, providerFault) }, ""},
		"open":         {func(s *story) { s.hears(2, reject, approve, approve) }, "model's reject"},
		"not outvoted": {func(s *story) { s.hears(2, revise, approve).rules(revise, entry.Spent, "no_quorum") }, "model's revise"},
		"outvoted, then alone": {func(s *story) {
			s.hears(1, revise, approve).authorizes()
			s.rejected("b", "x")
		}, "model's reject"},
		"open, and another job ends": {func(s *story) { s.hears(1, revise, approve); s.refused("b", "x") }, "model's revise"},
		"blocker": {func(s *story) {
			j := s.hears(1, approve, approve)
			j.members[0].submission.Blocker = true
			j.rules(approve, entry.Spent, blockerStands)
		}, "blocker"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStory()
			s.approved("first", "x")
			log := logOf(t, s)
			proven := log.lastReceipt()
			c.then(s)
			why := must(Superseded(t.Context(), log.write(s).reader(), proven))(t)
			if !strings.Contains(why, c.why) || (why == "") != (c.why == "") {
				t.Errorf("got %q, want %q", why, c.why)
			}

			// The audit's list names the same entry.
			auditor := newAuditor(t, Options{})
			wantPassed(t, must(auditor.Check(t.Context(), log, log.trust))(t))
			for job, err := range auditor.Jobs(t.Context()) {
				by := must(job, err)(t).SupersededBy
				if job.ID == jobID("first") && (by > 0 || why != "") && !strings.HasPrefix(why, fmt.Sprintf("entry %d,", by)) {
					t.Errorf("the list says entry %d, and Superseded %q", by, why)
				}
			}
		})
	}
}
