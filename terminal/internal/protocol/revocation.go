package protocol

import (
	"strconv"
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// A Revocation is a NIP-09 deletion of one request or grant. The owner's denies a
// request or revokes a grant, and a requester's gives up its own.
type Revocation struct {
	Target string // The id of the request or grant.
	Event  nostr.Event
}

// NewRevocation takes back the request or grant whose id is target.
func NewRevocation(key Key, scope Scope, target string, now time.Time) (Revocation, error) {
	event, err := sign(key, KindRevocation, now, nostr.Tags{
		{"h", scope.Channel}, {"e", target}, {"p", string(scope.Agent)}, {"k", strconv.Itoa(KindSession)},
	}, nil)
	if err != nil {
		return Revocation{}, err
	}
	return ReadRevocation(event)
}

// ReadRevocation takes no clock, since a wrong one must not keep a terminal open.
func ReadRevocation(event nostr.Event) (Revocation, error) {
	if err := checkShape(event, KindRevocation, maxBody, maxTags); err != nil {
		return Revocation{}, err
	}
	target := tag(event, "e")
	if !isUUID(tag(event, "h")) || !isHex(target, 32) || !isHex(tag(event, "p"), 32) {
		return Revocation{}, Malformed.because("it must have one each of h, e and p")
	}
	if err := Verify(event); err != nil {
		return Revocation{}, err
	}
	return Revocation{target, event}, nil
}

// RevocationFilter finds what these signers have taken back from an agent.
func RevocationFilter(agent PublicKey, signers ...PublicKey) nostr.Filter {
	filter := nostr.Filter{Kinds: []int{KindRevocation}, Tags: nostr.TagMap{"p": {string(agent)}}}
	for _, signer := range signers {
		filter.Authors = append(filter.Authors, string(signer))
	}
	return filter
}
