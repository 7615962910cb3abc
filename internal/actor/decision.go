package actor

import (
	"slices"
	"strings"
	"time"
)

// Via is the place where a call was judged.
type Via string

// One act may pass each of the first three, and is charged where it comes first.
const (
	ViaCheck  Via = "check"  // the actor asked beforehand
	ViaWire   Via = "wire"   // the broker saw the call in a model's reply
	ViaHook   Via = "hook"   // the host is about to run it
	ViaDevice Via = "device" // a device asked
	ViaSelf   Via = "self"   // the authority itself does it, if it is allowed
)

// Call asks for a decision.
type Call struct {
	Via Via
	// Scope is as ParseScope reads it. For ViaWire and ViaHook it is always a tool's name.
	Scope string
	// Input is the tool's arguments: JSON, as a rule. It is untrusted.
	Input []byte
	// ID is the provider's id of the call, by which the hook's turn is tied to the wire's.
	ID string
}

// GateProbe is a tool that is always denied, to show that the gate is in place.
const GateProbe = "sequester_gate_probe"

// Tools are the names of the authority's own MCP tools, in the spelling that every
// host accepts.
func Tools() []string {
	return []string{"identity_whoami", "memory_get", "memory_put", "permission_check", "cap_mint", "cap_revoke", "audit_append"}
}

// ownPrefixes are what hosts put before the names of Tools.
var ownPrefixes = []string{"mcp__sequester__", "mcp_sequester_", "sequester__"}

// NamesOwnTools reports whether s is one of Tools by a host's name for it, or a pattern
// that singles some of them out.
func (s Scope) NamesOwnTools() bool {
	return slices.ContainsFunc(ownPrefixes, func(prefix string) bool {
		start := Scope(Tool) + ":" + Scope(prefix)
		return (start + "*").Covers(s) && slices.ContainsFunc(Tools(), func(tool string) bool { return s.Covers(start + Scope(tool)) })
	})
}

// OwnToolOf returns the one of Tools that a host calls by this name, or "".
func OwnToolOf(name string) string {
	for _, prefix := range ownPrefixes {
		if tool, ok := strings.CutPrefix(name, prefix); ok && slices.Contains(Tools(), tool) {
			return tool
		}
	}
	return ""
}

// DenialArgument makes permission_check decide nothing, and only repeat the argument's
// text. The broker sends such a call in place of one that is denied.
const DenialArgument = "relayed_denial"

// Relayed is the reason in the answer to such a call.
const Relayed Reason = "relayed_denial"

// Reason is the stable word for why a decision went as it did.
type Reason string

// The reasons to allow.
const (
	Granted        Reason = "granted"
	WithinDailyCap Reason = "within_daily_cap"
	AlreadyCharged Reason = "already_charged"
	OwnerApproved  Reason = "owner_approved"
	OwnTool        Reason = "own_tool"
)

// The reasons to deny.
const (
	NotGranted        Reason = "scope_not_granted"
	ScopeRevoked      Reason = "scope_revoked"
	ScopeExpired      Reason = "scope_expired"
	Removed           Reason = "actor_revoked"
	OutsideCapability Reason = "outside_capability"
	CapabilityExpired Reason = "capability_expired"
	CapabilityRevoked Reason = "capability_revoked"
	CapabilityUnknown Reason = "capability_unknown"
	SpendCapExceeded  Reason = "daily_spend_cap_exceeded"
	TokenCapExceeded  Reason = "daily_token_cap_exceeded"
	SpendUnknown      Reason = "spend_unknown"
	MissingAmount     Reason = "missing_amount"
	NegativeAmount    Reason = "negative_amount"
	AmbiguousAmount   Reason = "ambiguous_amount"
	MissingCurrency   Reason = "missing_currency"
	CurrencyMismatch  Reason = "currency_mismatch"
	Forbidden         Reason = "forbidden_by_rule"
	RuleFailed        Reason = "rule_failed"
	PolicyUnreadable  Reason = "policy_unreadable"
	HeldForOwner      Reason = "held_for_owner"
	OwnerDenied       Reason = "owner_denied"
	ApprovalTimedOut  Reason = "approval_timed_out"
	LimitReached      Reason = "limit_reached"
	NonceReplayed     Reason = "nonce_replayed"
	BadRequest        Reason = "bad_request"
	GateProven        Reason = "gate_probe"
)

// Decision is an answer that is in the ledger. The zero value denies.
type Decision struct {
	Allowed bool   `json:"allowed"`
	Reason  Reason `json:"reason"`
	// Explanation is for people and models, and may change.
	Explanation string `json:"explanation"`
	// Scope is the one that decided.
	Scope Scope `json:"scope,omitempty"`
	// Entry is its index in the ledger.
	Entry uint64 `json:"entry"`
	// Charged is what this decision added to the day's spend, and Remaining is what is
	// then left of the cap.
	Charged   Money `json:"charged,omitzero"`
	Remaining Money `json:"remaining,omitzero"`
}

// Denial words a denial for a model or a terminal.
func (d Decision) Denial() string {
	return "Sequester denied this (" + string(d.Reason) + "): " + d.Explanation
}

// Limits on memory and claims.
const (
	MaxMemory = 64 << 10
	MaxClaim  = 8 << 10
	// MaxRecall bounds the text of all namespaces in one answer.
	MaxRecall = 16 * MaxMemory
)

// Memory is the text of one namespace.
type Memory struct {
	Namespace string    `json:"namespace"`
	Content   string    `json:"content"`
	Updated   time.Time `json:"updated,omitzero"`
	// By is who wrote it last: an actor's name, or the owner as "owner:" and a caller's name.
	// An actor is told its own name, ByOwner or ByAnother.
	By string `json:"by,omitempty"`
	// Omitted says that a recall had no room for the content.
	Omitted bool `json:"omitted,omitempty"`
}

// What an actor is told of a writer other than itself. Neither can be a name.
const (
	ByOwner   = "the owner"
	ByAnother = "another agent"
)

// Held is a call that waits for the owner. Its Input is untrusted.
type Held struct {
	ID      string    `json:"id"`
	Actor   string    `json:"actor"`
	Scope   Scope     `json:"scope"`
	Input   string    `json:"input"`
	Amount  Money     `json:"amount,omitzero"`
	Why     string    `json:"why"`
	Expires time.Time `json:"expires"`
}
