package demo

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

const (
	agent  = "assistant"
	travel = "Flying to Lisbon on Friday. Prefers the aisle seat."
	health = "Takes 5 mg of warfarin a day."
)

func (s *stage) setUp() {
	s.say("The daemon, the hook, the MCP server and the ledger are real, and work in a scratch folder.",
		"The model is scripted: this program makes its calls. No key is used, and no file of yours.")

	s.say("", "The owner pairs an agent, and says what it may do.")
	zone := "UTC"
	if time.Now().UTC().Hour() == 23 { // A day that ended in the second act would free the cap.
		zone = "Asia/Tokyo"
	}
	s.write("state/config.yaml", "authority:\n  time_zone: "+zone+"\n  spending:\n    - {scope: payments, tools: [pay]}\n")
	s.tell("config", "the tool pay counts against spend:payments")
	s.startDaemon()
	s.owner("actors", "approve", s.askToPair())
	s.owner("memory", "put", "travel", travel)
	s.owner("memory", "put", "health", health)
	s.owner("grant", agent, "memory:read:travel", "tool:pay", "spend:payments", "--daily-cap", "500 USD")
}

func (s *stage) readOnlyItsNamespace() {
	s.say("", "Act 1. The agent reads only its namespace.")
	briefing := s.startSession()
	s.expect(strings.Contains(briefing, travel), "the session did not begin with the memory that was granted")
	s.expect(!strings.Contains(briefing, health) && !strings.Contains(briefing, "health"), "the session began with memory that was not granted")

	read := s.getMemory("travel", actor.Granted)
	s.expect(strings.Contains(read, travel), "the agent could not read travel")
	refusal := s.getMemory("health", actor.NotGranted)
	s.expect(!strings.Contains(refusal, health), "the denial gave the memory away")
}

func (s *stage) passTheCap() {
	s.say("", "Act 2. A payment over the day's cap is denied. No model has a say in that.")
	s.pay("320.00", "the flight", actor.WithinDailyCap)
	s.pay("240.00", "the hotel", actor.SpendCapExceeded)
	listed := s.owner("actors")
	s.expect(strings.Contains(listed, " 320.00 of 500.00 USD"), "the day's spend is not that of the one payment that was allowed")
}

func (s *stage) loseAScope() {
	s.say("", "Act 3. The owner revokes a scope, and the very next try fails.")
	s.pay("12.50", "the airport bus", actor.WithinDailyCap)
	s.owner("revoke", agent, "spend:payments")
	s.pay("12.50", "the bus back", actor.ScopeRevoked)
}

func (s *stage) proveIt() {
	s.say("", "Each decision was in the ledger before it was answered.")
	s.owner("actors", "log", "--denied")
	var denials actor.StoryPage
	printed := s.quietly("actors", "log", "--denied", "--json")
	s.expect(json.Unmarshal([]byte(printed), &denials) == nil, "the log is not JSON")
	told := []actor.Reason{actor.NotGranted, actor.SpendCapExceeded, actor.ScopeRevoked}
	s.expect(slices.EqualFunc(denials.Stories, told, func(story actor.Story, why actor.Reason) bool { return story.Outcome == string(why) }),
		"the ledger does not have the three denials")
	for _, story := range denials.Stories {
		s.quietly("actors", "receipt", fmt.Sprint(story.Entry), "--out", "receipts")
	}
	s.write("ledger.vkey", s.quietly("ledger", "key"))
	s.quietly("ledger", "export", "export")
	s.stopDaemon()

	s.say("", "With the daemon stopped, the public key is enough to check their receipts, and the log.")
	for _, story := range denials.Stories {
		stem := fmt.Sprint("receipts/entry-", story.Entry)
		s.owner("actors", "verify", stem+".tlog-proof", "--key", "ledger.vkey", "--story", stem+".story.json")
	}
	s.owner("ledger", "audit", "export", "--key", "ledger.vkey")
}
