package audit

// Rule is the stable name of something that a log must keep to.
type Rule string

// The rules of the log as a whole.
const (
	Signed     Rule = "signed"
	Intact     Rule = "intact"
	Retired    Rule = "retired"
	NoFork     Rule = "no-fork"
	NoRollback Rule = "no-rollback"
)

// The rules of its entries.
const (
	WellFormed      Rule = "well-formed"
	Paired          Rule = "paired"
	SuccessionFirst Rule = "succession"

	ProbesPassed Rule = "probes-passed"
	JobOnce      Rule = "job-once"
	IdentityOnce Rule = "identity-once"
	OneAtATime   Rule = "one-at-a-time"
	Counted      Rule = "counted"
	SameChange   Rule = "same-change"

	InAttempt      Rule = "in-attempt"
	CallOrder      Rule = "call-order"
	DecisionOrder  Rule = "decision-order"
	HookOrder      Rule = "hook-order"
	ResultDecided  Rule = "result-decided"
	SubmissionFits Rule = "submission"

	VerdictReserved Rule = "verdict-reserved"
	VerdictMatches  Rule = "verdict-matches"
	EndingMatches   Rule = "ending-matches"
	VerdictEarned   Rule = "verdict-earned"
	ObjectionShown  Rule = "objection-shown"
	AuthorityEarned Rule = "authority-earned"

	PanelSeated   Rule = "panel-seated"
	VoteEarned    Rule = "vote-earned"
	QuorumReached Rule = "quorum-reached"

	TestOrder Rule = "test-order"
	TestShown Rule = "test-shown"

	TerminalOnce  Rule = "terminal-once"
	TerminalShown Rule = "terminal-shown"

	RestatementMatches Rule = "restatement"
	RepeatMatches      Rule = "repeat"
	GrantMatches       Rule = "grant"
	ReleaseMatches     Rule = "release"

	ActorPaired    Rule = "actor-paired"
	ScopeHeld      Rule = "scope-held"
	CapabilityLive Rule = "capability-live"
	ChargedOnce    Rule = "charged-once"
	ApprovalGiven  Rule = "approval-given"
	UsageAllowed   Rule = "usage-allowed"
	PermitMatches  Rule = "permit"
	SandboxProven  Rule = "sandbox-proven"
	InSandbox      Rule = "in-sandbox"
)

// Violation is one breach of a rule.
type Violation struct {
	Rule Rule `json:"rule"`
	// Entry is nil for a rule of the log as a whole.
	Entry   *uint64  `json:"entry,omitempty"`
	Message string   `json:"message"`
	Hints   []string `json:"hints,omitempty"`
}
