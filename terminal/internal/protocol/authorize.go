package protocol

import (
	"slices"
	"time"
)

// A Refusal says why sound events allow nothing, in one fixed word.
type Refusal string

// The refusals.
const (
	WrongScope   Refusal = "wrong-scope"
	NotOwner     Refusal = "not-owner"
	WrongRequest Refusal = "wrong-request"
	Expired      Refusal = "expired"
	Revoked      Refusal = "revoked"
	NoRoster     Refusal = "no-roster"
	NotMember    Refusal = "not-member"
	NotDelegated Refusal = "not-delegated"
	AgentAsks    Refusal = "agent-asks"
)

func (r Refusal) Error() string {
	switch r {
	case WrongScope:
		return "the request is for another sandbox"
	case NotOwner:
		return "the owner did not sign the grant"
	case WrongRequest:
		return "the grant is not for this request"
	case Expired:
		return "the request or its grant has expired"
	case Revoked:
		return "the request or its grant was taken back"
	case NoRoster:
		return "the owner has signed no roster for this channel"
	case NotMember:
		return "the owner, the agent and the requester must all be members"
	case NotDelegated:
		return "the requester is neither the owner nor a delegated gateway"
	case AgentAsks:
		return "the agent may not ask for a terminal or approve one"
	}
	return string(r)
}

// Standing is all that a request or a grant is judged by. Owner and Scope are the
// judge's own knowledge. The records come from Read functions and may be anyone's:
// those whose signer has no say are ignored.
type Standing struct {
	Owner       PublicKey
	Scope       Scope
	Roster      Roster
	Delegations []Delegation
	Revocations []Revocation
}

// MayAsk returns nil if the request may be put to the owner, or else a Refusal.
func (s Standing) MayAsk(request Request, now time.Time) error {
	switch {
	case request.Scope != s.Scope:
		return WrongScope
	case request.Requester == s.Scope.Agent || s.Owner == s.Scope.Agent:
		return AgentAsks
	case !now.Before(request.ExpiresAt):
		return Expired
	case s.revoked(request.Event.ID, request.Requester):
		return Revoked
	case PublicKey(s.Roster.Event.PubKey) != s.Owner || s.Roster.Channel != s.Scope.Channel:
		return NoRoster
	case !s.Roster.Has(s.Owner) || !s.Roster.Has(s.Scope.Agent) || !s.Roster.Has(request.Requester):
		return NotMember
	case request.Requester != s.Owner && !s.delegated(request.Requester, now):
		return NotDelegated
	}
	return nil
}

// Authorize is the one place that says whether a grant holds. It returns nil or a
// Refusal. Whether the grant was used before is for the ledger to say.
func (s Standing) Authorize(request Request, grant Grant, now time.Time) error {
	switch {
	case PublicKey(grant.Event.PubKey) != s.Owner:
		return NotOwner
	case grant.RequestID != request.Event.ID || grant.Session != request.Session || grant.Scope != request.Scope ||
		grant.Requester != request.Requester || grant.ExpiresAt.After(request.ExpiresAt):
		return WrongRequest
	case !now.Before(grant.ExpiresAt):
		return Expired
	case s.revoked(grant.Event.ID, grant.Requester):
		return Revoked
	}
	return s.MayAsk(request, now)
}

func (s Standing) revoked(id string, requester PublicKey) bool {
	return slices.ContainsFunc(s.Revocations, func(r Revocation) bool {
		signer := PublicKey(r.Event.PubKey)
		return r.Target == id && (signer == s.Owner || signer == requester)
	})
}

// delegated heeds only the owner's newest word on the gateway.
func (s Standing) delegated(gateway PublicKey, now time.Time) bool {
	var newest Delegation
	for _, d := range s.Delegations {
		if PublicKey(d.Event.PubKey) == s.Owner && d.Channel == s.Scope.Channel && d.Gateway == gateway && Newer(d.Event, newest.Event) {
			newest = d
		}
	}
	return newest.Live(now)
}
