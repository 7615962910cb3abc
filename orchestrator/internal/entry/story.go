package entry

import (
	"github.com/sequester/sequester/internal/actor"
)

// Opens reports whether e commits to a story, and agrees with it in all that both say.
// The story's index is the caller's to check.
func (e *OfAuthority) Opens(s actor.Story) bool {
	var detail, outcome string
	var allowed *bool
	var via actor.Via
	switch r := e.Record.(type) {
	case actor.PairingRecord:
		detail, outcome = r.Detail, string(r.Change)
	case actor.ScopeRecord:
		detail, outcome = r.Detail, string(r.Change)
	case actor.PermissionRecord:
		detail, outcome, allowed, via = r.Detail, string(r.Reason), &r.Allowed, r.Via
	case actor.ApprovalRecord:
		if detail, outcome = r.Detail, string(actor.OwnerDenied); r.Approved {
			outcome = string(actor.OwnerApproved)
		}
	case actor.CapabilityRecord:
		detail, outcome = r.Detail, string(r.Change)
	case actor.ClaimRecord:
		detail = r.Detail
	case actor.CustodyRecord:
		detail, outcome = r.Detail, string(r.Action)
	case actor.UsageRecord:
		detail, outcome = r.Detail, r.Outcome
	default: // A permit has no story.
		return false
	}
	sameAnswer := s.Allowed == allowed || s.Allowed != nil && allowed != nil && *s.Allowed == *allowed
	return s.Detail() == detail && "sequester/"+s.Type+"/v1" == e.Type() && s.Time.Unix() == e.Time &&
		s.Outcome == outcome && s.Via == via && sameAnswer
}
