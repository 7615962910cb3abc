package audit

import (
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/probes"
)

func enrolled(s *story) *story {
	s.records(actor.PairingRecord{Actor: lamp, Change: actor.ChangePaired, Kind: actor.Sandbox, Key: lampKey, Detail: digest("")})
	return s.scopes(actor.ChangeGranted)
}

func (s *story) sandboxIs(identity string, stage actor.Stage, found ...string) entry.Entry {
	return s.records(actor.SandboxRecord{Actor: lamp, Identity: identity, Backend: "userns", Purpose: actor.ForBot, Stage: stage, Probes: found, Detail: digest("")})
}

func (s *story) proves(identity string, more ...string) entry.Entry {
	for _, name := range probes.Required() {
		more = append(more, name+" PASS")
	}
	return s.sandboxIs(identity, actor.StageProven, more...)
}

// provesFor is proves for another purpose than a bot's. Only the first entry's counts.
func (s *story) provesFor(purpose actor.Purpose, identity string) entry.Entry {
	r := actor.SandboxRecord{Actor: lamp, Identity: identity, Backend: "userns", Purpose: purpose, Stage: actor.StageProven, Detail: digest("")}
	for _, name := range probes.Required() {
		r.Probes = append(r.Probes, name+" PASS")
	}
	return s.records(r)
}

func (s *story) upholds(identity string, more ...string) entry.Entry {
	return s.sandboxIs(identity, actor.StageUpheld, append(more, "work-folder PASS", "runtime PASS", "private PASS", "unlisted-port PASS", "unlisted-host PASS")...)
}

func (s *story) connects(identity string, allowed bool) entry.Entry {
	return s.records(actor.ConnectionRecord{Actor: lamp, Identity: identity, Route: actor.RouteHost, Allowed: allowed, Reason: actor.Granted, Detail: digest("")})
}

var sandboxBreaches = []breachCase{
	{ActorPaired, "a sandbox of nobody", func(s *story) entry.Entry { return s.proves("a") }},
	{ActorPaired, "a connection after removal", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), s.pairs(actor.ChangeRevoked).connects("a", true))
	}},
	{IdentityOnce, "an actor's sandbox", func(s *story) entry.Entry { return last(enrolled(s).proves("a"), s.proves("a")) }},
	{SandboxProven, "a device's", func(s *story) entry.Entry { return granted(s).proves("a") }},
	{SandboxProven, "no probes", func(s *story) entry.Entry { return enrolled(s).sandboxIs("a", actor.StageProven) }},
	{SandboxProven, "a failed probe", func(s *story) entry.Entry { return enrolled(s).proves("a", "landlock FAIL") }},
	{SandboxProven, "upheld after a refusal", func(s *story) entry.Entry {
		return last(enrolled(s).sandboxIs("a", actor.StageRefused), s.upholds("a"))
	}},
	{SandboxProven, "upheld once broken", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), s.sandboxIs("a", actor.StageBroken), s.upholds("a"))
	}},
	{SandboxProven, "upheld without the named claims", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), s.sandboxIs("a", actor.StageUpheld, "path PASS"))
	}},
	{SandboxProven, "upheld despite a failure", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), s.upholds("a", "port FAIL"))
	}},
	{SandboxProven, "closed twice", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), s.sandboxIs("a", actor.StageClosed), s.sandboxIs("a", actor.StageClosed))
	}},
	{InSandbox, "a call with none", func(s *story) entry.Entry { return enrolled(s).allows(actor.ViaHook) }},
	{InSandbox, "a call from a refused one", func(s *story) entry.Entry {
		return last(enrolled(s).sandboxIs("a", actor.StageRefused), s.allows(actor.ViaHook))
	}},
	{InSandbox, "a call after its close", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), s.upholds("a"), s.sandboxIs("a", actor.StageClosed), s.allows(actor.ViaHook))
	}},
	{InSandbox, "a call before a bot's claims", func(s *story) entry.Entry { return last(enrolled(s).proves("a"), s.allows(actor.ViaHook)) }},
	{InSandbox, "a host before a bot's claims", func(s *story) entry.Entry { return last(enrolled(s).proves("a"), s.connects("a", true)) }},
	{InSandbox, "a call during verify", func(s *story) entry.Entry {
		return last(enrolled(s).provesFor(actor.ForVerify, "a"), s.upholds("a"), s.allows(actor.ViaHook))
	}},
	{InSandbox, "a connection from a broken one", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), s.proves("b"), s.sandboxIs("a", actor.StageBroken), s.connects("a", true))
	}},
	{InSandbox, "a connection from an earlier actor's", func(s *story) entry.Entry {
		return last(enrolled(s).proves("a"), enrolled(s.pairs(actor.ChangeRevoked)).connects("a", true))
	}},
}

func TestAnHonestBotPasses(t *testing.T) {
	s := enrolled(newStory())
	s.sandboxIs("refused", actor.StageRefused, "files FAIL")
	s.proves("bot")
	s.upholds("bot", "path PASS", "port VACUOUS", "disk GAP")
	s.provesFor(actor.ForVerify, "trial")
	s.records(actor.ConnectionRecord{Actor: lamp, Identity: "trial", Route: actor.RoutePort, Allowed: true, Reason: actor.Granted, Detail: digest("")})
	s.sandboxIs("trial", actor.StageBroken, "path FAIL")
	s.sandboxIs("trial", actor.StageClosed)
	s.allows(actor.ViaHook)
	s.connects("bot", true)
	s.pairs(actor.ChangeRevoked).connects("bot", false)
	s.sandboxIs("bot", actor.StageClosed)
	wantPassed(t, logOf(t, s).audit())
}
