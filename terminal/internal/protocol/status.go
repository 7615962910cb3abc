package protocol

import (
	"cmp"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

const (
	maxStatusBody = 4 * maxBody
	maxReason     = 32
	claimTag      = "buzz:attach-claim"
)

// A Status is the agent's word that a terminal opened or closed.
type Status struct {
	Stage             Stage // Accepted or Ended
	Grant             Grant // It may have expired.
	BytesIn, BytesOut uint64
	Reason            string // Why it ended, if said: up to 32 of a-z, space, - and _.
	Claim             string // In an acceptance, the attach that won.
	Event             nostr.Event
}

type statusBody struct {
	Version  int       `json:"version"`
	Mode     string    `json:"mode"`
	Session  string    `json:"session"`
	Status   Stage     `json:"status"`
	Grant    eventBody `json:"grant"`
	BytesIn  uint64    `json:"bytes_in"`
	BytesOut uint64    `json:"bytes_out"`
}

// eventBody stands in for nostr.Event, whose decoder lets any member through.
type eventBody struct {
	ID        string          `json:"id"`
	PubKey    string          `json:"pubkey"`
	CreatedAt nostr.Timestamp `json:"created_at"`
	Kind      int             `json:"kind"`
	Tags      nostr.Tags      `json:"tags"`
	Content   string          `json:"content"`
	Sig       string          `json:"sig"`
}

// NewStatus signs status, and returns it with its Event.
func NewStatus(agent Key, status Status, now time.Time) (Status, error) {
	grant, g := status.Grant, status.Grant.Event
	tags := append(grant.Scope.tags(grant.Requester), nostr.Tag{"d", status.Stage.Address(grant.Session)})
	if status.Stage == Accepted {
		tags = append(tags, nostr.Tag{claimTag, cmp.Or(status.Claim, NewClaim())})
	}
	if status.Reason != "" {
		tags = append(tags, nostr.Tag{"reason", status.Reason})
	}
	event, err := sign(agent, KindSession, now.Add(-backdating), tags, statusBody{
		version, mode, grant.Session, status.Stage,
		eventBody{g.ID, g.PubKey, g.CreatedAt, g.Kind, g.Tags, g.Content, g.Sig}, status.BytesIn, status.BytesOut,
	})
	if err != nil {
		return Status{}, err
	}
	return ReadStatus(event, now)
}

func isReason(text string) bool {
	return len(text) <= maxReason && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz -_") == ""
}

// ReadStatus reads a status that the agent of its grant signed.
func ReadStatus(event nostr.Event, now time.Time) (Status, error) {
	if err := checkStored(event, KindSession, maxStatusBody, maxTags, now); err != nil {
		return Status{}, err
	}
	var body statusBody
	if err := decode(event.Content, &body); err != nil {
		return Status{}, err
	}
	g, reason := body.Grant, tag(event, "reason")
	grant, err := readGrant(nostr.Event{
		ID: g.ID, PubKey: g.PubKey, CreatedAt: g.CreatedAt, Kind: g.Kind, Tags: g.Tags, Content: g.Content, Sig: g.Sig,
	}, now)
	switch {
	case err != nil:
		return Status{}, err
	case body.Version != version || body.Mode != mode || body.Status != Accepted && body.Status != Ended:
		return Status{}, Malformed.because("it is of another version, mode or stage")
	case body.Session != grant.Session || tag(event, "d") != body.Status.Address(grant.Session):
		return Status{}, Malformed.because("it is of another session or stage")
	case PublicKey(event.PubKey) != grant.Scope.Agent || !grant.Scope.addresses(event, grant.Requester):
		return Status{}, Misaddressed.because("it is not from its grant's agent to its requester")
	case body.Status == Accepted && !isUUID(ClaimOf(event)):
		return Status{}, Malformed.because("an acceptance must have one claim")
	case !isReason(reason):
		return Status{}, Malformed.because("its reason is not a few plain words")
	}
	return Status{body.Status, grant, body.BytesIn, body.BytesOut, reason, ClaimOf(event), event}, nil
}
