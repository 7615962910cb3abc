package evidence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/packets"
)

// conduct is one thing that a member can do, and what follows from it.
type conduct struct {
	name          string
	spoil         func(*Evidence)
	vote          receipt.Verdict
	blocks, voids bool
}

func fails(code Code) func(*Evidence) { return func(e *Evidence) { e.Fail(code, errors.New("x")) } }

var conducts = []conduct{
	{name: "approve", spoil: func(*Evidence) {}, vote: receipt.Approve},
	{name: "revise", spoil: answers(Submission{Verdict: receipt.Revise}), vote: receipt.Revise},
	{name: "reject", spoil: answers(Submission{Verdict: receipt.Reject}), vote: receipt.Reject},
	{name: "blocker", spoil: answers(Submission{Verdict: receipt.Approve, Blocker: true, Coverage: &Coverage{}}), vote: receipt.Approve, blocks: true},
	{name: "blocker taken back", vote: receipt.Revise, blocks: true, spoil: func(e *Evidence) {
		e.Submissions = []Submission{{Verdict: receipt.Approve, Blocker: true}, {Verdict: receipt.Revise}}
	}},
	{name: "silent", spoil: func(e *Evidence) { e.Submissions = nil }},
	{name: "flawed", spoil: answers(Submission{Verdict: receipt.Approve, Flaw: "x", Coverage: &Coverage{}})},
	{name: "unread", spoil: answers(Submission{Verdict: receipt.Approve, Coverage: &Coverage{UnreadPages: []int{2}}})},
	{name: "fault", spoil: fails(ProviderFault)},
	{name: "gate", spoil: fails(GateFailed), voids: true},
	{name: "unknown failure", spoil: fails("new"), voids: true},
	{name: "cancelled", spoil: func(e *Evidence) { e.Stop(context.Background()) }, voids: true},
	{name: "unprobed", spoil: func(e *Evidence) { e.Probes = nil }, voids: true},
	{name: "fault, and sandbox left", spoil: func(e *Evidence) { fails(ProviderFault)(e); e.Sandbox.Gone = false }, voids: true},
}

func panelOf(quorum int, members ...conduct) *Evidence {
	e := approved()
	e.Submissions, e.Policy.Model, e.Policy.Panel, e.Panel = nil, nil, &PanelPolicy{Quorum: quorum}, &Panel{Quorum: quorum}
	for _, c := range members {
		own := approved()
		c.spoil(own)
		e.Policy.Panel.Members = append(e.Policy.Panel.Members, own.Policy)
		e.Panel.Members = append(e.Panel.Members, &Member{Name: c.name, Evidence: own})
	}
	return e
}

// ruling is the rule as the manual words it.
func ruling(quorum int, members []conduct) (verdict receipt.Verdict, authorizes bool) {
	votes, blocked, void := map[receipt.Verdict]int{}, false, false
	for _, c := range members {
		votes[c.vote]++
		blocked, void = blocked || c.blocks, void || c.voids
	}
	carried := votes[receipt.Approve] >= quorum && !void
	switch {
	case carried && !blocked:
		return receipt.Approve, true
	case votes[receipt.Reject] > 0:
		return receipt.Reject, false
	case votes[receipt.Revise] > 0:
		return receipt.Revise, false
	case carried:
		return receipt.Approve, false
	}
	return receipt.Incomplete, false
}

func TestEveryPanelOfThreeIsJudgedByTheRule(t *testing.T) {
	n := len(conducts)
	for i := range n * n * n * 3 {
		members, quorum := []conduct{conducts[i%n], conducts[i/n%n], conducts[i/n/n%n]}, i/n/n/n+1
		name := fmt.Sprintf("%d of %s, %s and %s", quorum, members[0].name, members[1].name, members[2].name)
		e := panelOf(quorum, members...)
		e.Judge()
		if verdict, authorizes := ruling(quorum, members); e.Verdict != verdict || e.Authorizes != authorizes || authorizes != (len(e.Reasons) == 0) {
			t.Fatalf("%s: got %s, authorizes %v, for %v", name, e.Verdict, e.Authorizes, e.Reasons)
		}
		for seat, m := range e.Members() {
			objects := slices.Contains([]receipt.Verdict{receipt.Revise, receipt.Reject}, m.Vote)
			if m.Outvoted != (objects && e.Authorizes) || m.Vote != members[seat].vote && !slices.ContainsFunc(members, func(c conduct) bool { return c.voids }) {
				t.Fatalf("%s: %s votes %q, outvoted %v", name, m.Name, m.Vote, m.Outvoted)
			}
		}
	}
}

func TestOnlyAnApproveOutvotes(t *testing.T) {
	approve, reject := conducts[0], conducts[2]
	for name, spoil := range map[string]func(*Evidence){
		"interrupted":    fails(Interrupted),
		"unseen file":    func(e *Evidence) { e.Packet.Changes[0].Coverage = packets.Unseen },
		"checks blocker": func(e *Evidence) { e.Checks = &Checks{Findings: blocker} },
		"missing seat":   func(e *Evidence) { e.Policy.Panel.Members = append(e.Policy.Panel.Members, Policy{}) },
	} {
		e := panelOf(2, approve, approve, reject)
		spoil(e)
		if e.Judge(); e.Verdict != receipt.Reject || e.Authorizes {
			t.Errorf("%s: got %s", name, e.Verdict)
		}
	}
}
