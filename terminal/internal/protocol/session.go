package protocol

import (
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
)

// MaxLifetime is the longest that a request or a grant may last.
const MaxLifetime = time.Hour

// A Stage is which of a session's four events this is.
type Stage string

// The stages, in their order.
const (
	Requested Stage = "request"
	Granted   Stage = "grant"
	Accepted  Stage = "accepted"
	Ended     Stage = "ended"
)

// Address returns the d tag of a session's event at this stage.
func (s Stage) Address(session string) string { return "terminal:" + session + ":" + string(s) }

// StageOf says which Read function an event is for, or "". It checks nothing.
func StageOf(event nostr.Event) Stage {
	const uuidLength = 36
	if address, start := tag(event, "d"), len("terminal:")+uuidLength+1; event.Kind == KindSession && len(address) > start {
		switch stage := Stage(address[start:]); stage {
		case Requested, Granted, Accepted, Ended:
			return stage
		}
	}
	return ""
}

// SessionFilter finds a session's events at these stages.
func SessionFilter(session string, stages ...Stage) nostr.Filter {
	filter := nostr.Filter{Kinds: []int{KindSession}, Tags: nostr.TagMap{}}
	for _, stage := range stages {
		filter.Tags["d"] = append(filter.Tags["d"], stage.Address(session))
	}
	return filter
}

// ChannelFilter finds the events of all sessions in a channel.
func ChannelFilter(channel string) nostr.Filter {
	return nostr.Filter{Kinds: []int{KindSession}, Tags: nostr.TagMap{"h": {channel}}}
}

// Terms are what a request asks for, and what a grant gives.
type Terms struct {
	Session   string
	Scope     Scope
	Requester PublicKey
	ExpiresAt time.Time
}

// A Request asks for one terminal. It allows nothing.
type Request struct {
	Terms
	Event nostr.Event
}

// A Grant approves one request, if its signer is the owner.
type Grant struct {
	Terms
	RequestID string
	Event     nostr.Event
}

type termsBody struct {
	Version   int       `json:"version"`
	Mode      string    `json:"mode"`
	Session   string    `json:"session"`
	Scope     Scope     `json:"scope"`
	ExpiresAt int64     `json:"expires_at"`
	Requester PublicKey `json:"requester"`
	RequestID *string   `json:"request_id"`
}

// NewRequest asks for a terminal in a new session.
func NewRequest(requester Key, scope Scope, expires, now time.Time) (Request, error) {
	event, err := signTerms(requester, Requested, Terms{uuid.NewString(), scope, requester.public, expires}, nil, now)
	if err != nil {
		return Request{}, err
	}
	return ReadRequest(event, now)
}

// NewGrant approves a request until expires, or until the request expires if that is sooner.
func NewGrant(owner Key, request Request, expires, now time.Time) (Grant, error) {
	terms := request.Terms
	if expires.Before(terms.ExpiresAt) {
		terms.ExpiresAt = expires
	}
	event, err := signTerms(owner, Granted, terms, &request.Event.ID, now)
	if err != nil {
		return Grant{}, err
	}
	return ReadGrant(event, now)
}

func signTerms(key Key, stage Stage, terms Terms, requestID *string, now time.Time) (nostr.Event, error) {
	expires, longest := terms.ExpiresAt.Unix(), int64(MaxLifetime/time.Second)
	if expires <= now.Unix() || expires > now.Unix()+longest {
		return nostr.Event{}, problem.Input("a %s must last from a second to an hour", stage)
	}
	date := time.Unix(max(now.Add(-backdating).Unix(), expires-longest), 0)
	tags := append(terms.Scope.tags(terms.Scope.Agent),
		nostr.Tag{"d", stage.Address(terms.Session)}, nostr.Tag{"expiration", strconv.FormatInt(expires, 10)})
	return sign(key, KindSession, date, tags, termsBody{version, mode, terms.Session, terms.Scope, expires, terms.Requester, requestID})
}

// ReadRequest reads a request that has not expired.
func ReadRequest(event nostr.Event, now time.Time) (Request, error) {
	terms, requestID, err := readTerms(event, Requested, now)
	switch {
	case err != nil:
		return Request{}, err
	case requestID != nil:
		return Request{}, Malformed.because("a request names no request")
	case PublicKey(event.PubKey) != terms.Requester:
		return Request{}, Misaddressed.because("its requester is not its signer")
	case !now.Before(terms.ExpiresAt):
		return Request{}, Stale.because("it has expired")
	}
	return Request{terms, event}, nil
}

// ReadGrant reads a grant that has not expired. Anyone can sign one: see [Standing.Authorize].
func ReadGrant(event nostr.Event, now time.Time) (Grant, error) {
	grant, err := readGrant(event, now)
	if err == nil && !now.Before(grant.ExpiresAt) {
		return Grant{}, Stale.because("it has expired")
	}
	return grant, err
}

func readGrant(event nostr.Event, now time.Time) (Grant, error) {
	terms, requestID, err := readTerms(event, Granted, now)
	if err != nil {
		return Grant{}, err
	}
	if requestID == nil || !isHex(*requestID, 32) {
		return Grant{}, Malformed.because("a grant must name its request")
	}
	return Grant{terms, *requestID, event}, nil
}

func readTerms(event nostr.Event, stage Stage, now time.Time) (_ Terms, requestID *string, _ error) {
	if err := checkStored(event, KindSession, maxBody, maxTags, now); err != nil {
		return Terms{}, nil, err
	}
	var body termsBody
	if err := decode(event.Content, &body); err != nil {
		return Terms{}, nil, err
	}
	var err error
	switch created := int64(event.CreatedAt); {
	case body.Version != version || body.Mode != mode:
		err = Malformed.because("it is of another version or mode")
	case !isUUID(body.Session) || !body.Scope.valid() || !isHex(string(body.Requester), 32):
		err = Malformed.because("its session, scope or requester is misspelt")
	case tag(event, "d") != stage.Address(body.Session):
		err = Malformed.because("it is of another session or stage")
	case !body.Scope.addresses(event, body.Scope.Agent):
		err = Misaddressed.because("it must have one each of h, e and p, as in its scope")
	case tag(event, "expiration") != strconv.FormatInt(body.ExpiresAt, 10):
		err = Malformed.because("its expiration tag differs from its content")
	case body.ExpiresAt <= created || body.ExpiresAt-created > int64(MaxLifetime/time.Second):
		err = Malformed.because("it must last from a second to an hour")
	}
	return Terms{body.Session, body.Scope, body.Requester, time.Unix(body.ExpiresAt, 0)}, body.RequestID, err
}
