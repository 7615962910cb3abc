package audit

import (
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

func terminalIn(head entry.Head, identity, grant string) *entry.Terminal {
	return &entry.Terminal{Head: head, Identity: identity, Grant: digest(grant), Requester: digest("requester"), Owner: digest("owner")}
}

func (s *story) attaches(identity, grant string) entry.Entry {
	s.add(terminalIn(entry.Head{Time: noon}, identity, grant))
	return s.entries[len(s.entries)-1]
}

func (s *story) detaches(grant string) entry.Entry {
	s.add(&entry.TerminalEnd{Grant: digest(grant), Reason: "closed", BytesIn: 1, BytesOut: 2})
	return s.entries[len(s.entries)-1]
}

func working(s *story) *story {
	enrolled(s).proves("bot")
	s.upholds("bot")
	return s
}

var terminalBreaches = []breachCase{
	{TerminalOnce, "a grant used again", func(s *story) entry.Entry {
		return last(working(s).attaches("bot", "a"), s.detaches("a"), s.attaches("bot", "a"))
	}},
	{TerminalOnce, "an end of nothing", func(s *story) entry.Entry { return s.detaches("a") }},
	{TerminalOnce, "two ends", func(s *story) entry.Entry {
		return last(working(s).attaches("bot", "a"), s.detaches("a"), s.detaches("a"))
	}},
	{TerminalShown, "in a closed sandbox", func(s *story) entry.Entry {
		return last(working(s).sandboxIs("bot", actor.StageClosed), s.attaches("bot", "a"))
	}},
	{TerminalShown, "in a reviewer's, naming no job", func(s *story) entry.Entry {
		return s.attaches(s.reserve("a", "a", "work").probes.Identity, "a")
	}},
	{TerminalShown, "left out of the reasons", func(s *story) entry.Entry {
		a := s.approved("a", "a")
		s.insertBefore(a.end, terminalIn(a.head, a.probes.Identity, "a"))
		return a.end
	}},
	{InAttempt, "a terminal after the verdict", func(s *story) entry.Entry {
		a := s.approved("a", "a")
		s.add(terminalIn(a.head, a.probes.Identity, "a"))
		return s.entries[len(s.entries)-1]
	}},
}

func TestTerminalsInABotPass(t *testing.T) {
	s := working(newStory())
	last(s.attaches("bot", "a"), s.detaches("a"), s.attaches("bot", "b"), s.detaches("b"), s.attaches("bot", "c"))
	wantPassed(t, logOf(t, s).audit())
}
