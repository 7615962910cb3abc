package protocol

import (
	"time"

	"github.com/nbd-wtf/go-nostr"
)

// A Delegation lets a gateway ask for terminals in a channel until it expires.
type Delegation struct {
	Channel   string
	Gateway   PublicKey
	ExpiresAt time.Time // Zero in a withdrawal.
	Event     nostr.Event
}

type delegationBody struct {
	Version   int   `json:"version"`
	ExpiresAt int64 `json:"expires_at"`
}

// NewDelegation replaces the gateway's delegation, or with a zero expires withdraws
// it. The date is from [DateAfter]. It has no expiration tag, so that a relay keeps
// it and no older one can come back.
func NewDelegation(owner Key, channel string, gateway PublicKey, expires, date time.Time) (Delegation, error) {
	tags := nostr.Tags{{"d", delegationAddress(channel, gateway)}, {"h", channel}, {"p", string(gateway)}}
	event, err := sign(owner, KindDelegation, date, tags, delegationBody{version, max(expires.Unix(), 0)})
	if err != nil {
		return Delegation{}, err
	}
	return ReadDelegation(event, date)
}

// ReadDelegation reads anyone's delegation, even one that has expired or is a withdrawal.
func ReadDelegation(event nostr.Event, now time.Time) (Delegation, error) {
	if err := checkStored(event, KindDelegation, maxBody, maxTags, now); err != nil {
		return Delegation{}, err
	}
	var body delegationBody
	if err := decode(event.Content, &body); err != nil {
		return Delegation{}, err
	}
	const endOfYear9999 = 253402300799
	d := Delegation{Channel: tag(event, "h"), Gateway: PublicKey(tag(event, "p")), Event: event}
	if body.Version != version || body.ExpiresAt < 0 || body.ExpiresAt > endOfYear9999 ||
		!isUUID(d.Channel) || !isHex(string(d.Gateway), 32) || tag(event, "d") != delegationAddress(d.Channel, d.Gateway) {
		return Delegation{}, Malformed.because("it is not a delegation")
	}
	if body.ExpiresAt != 0 {
		d.ExpiresAt = time.Unix(body.ExpiresAt, 0)
	}
	return d, nil
}

// Live reports whether d is neither withdrawn nor expired.
func (d Delegation) Live(now time.Time) bool { return now.Before(d.ExpiresAt) }

// DelegationFilter finds the owner's delegations in a channel.
func DelegationFilter(owner PublicKey, channel string) nostr.Filter {
	return nostr.Filter{Kinds: []int{KindDelegation}, Authors: []string{string(owner)}, Tags: nostr.TagMap{"h": {channel}}}
}

func delegationAddress(channel string, gateway PublicKey) string {
	return "sequester:gateway:" + channel + ":" + string(gateway)
}
