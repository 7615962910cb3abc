package protocol

import (
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
)

// MaxMembers is the most keys that a roster holds.
const MaxMembers = 256

// A Roster lists a channel's members.
type Roster struct {
	Channel string
	Members []PublicKey
	Event   nostr.Event
}

// NewRoster lists exactly these members: no terminal opens unless the owner and the
// agent are among them. The date is from [DateAfter].
func NewRoster(owner Key, channel string, members []PublicKey, date time.Time) (Roster, error) {
	members = slices.Compact(slices.Sorted(slices.Values(members)))
	if len(members) > MaxMembers {
		return Roster{}, problem.Input("a channel has at most %d members", MaxMembers).Hint("remove one first")
	}
	tags := nostr.Tags{{"d", channel}, {"h", channel}}
	for _, member := range members {
		tags = append(tags, nostr.Tag{"p", string(member)})
	}
	event, err := sign(owner, KindRoster, date, tags, nil)
	if err != nil {
		return Roster{}, err
	}
	return ReadRoster(event, date)
}

// ReadRoster reads anyone's roster.
func ReadRoster(event nostr.Event, now time.Time) (Roster, error) {
	if err := checkStored(event, KindRoster, 0, MaxMembers+3, now); err != nil {
		return Roster{}, err
	}
	roster := Roster{Channel: tag(event, "d"), Event: event}
	if !isUUID(roster.Channel) || tag(event, "h") != roster.Channel {
		return Roster{}, Malformed.because("it must name one channel")
	}
	for _, words := range event.Tags {
		if len(words) == 0 || words[0] != "p" {
			continue
		}
		// A further value would be a role, which might be one that may not post.
		if len(words) != 2 || !isHex(words[1], 32) || roster.Has(PublicKey(words[1])) {
			return Roster{}, Malformed.because("a member is misspelt or listed twice")
		}
		roster.Members = append(roster.Members, PublicKey(words[1]))
	}
	return roster, nil
}

// Has reports whether key is a member.
func (r Roster) Has(key PublicKey) bool { return slices.Contains(r.Members, key) }

// RosterFilter finds the owner's roster of a channel.
func RosterFilter(owner PublicKey, channel string) nostr.Filter {
	return nostr.Filter{Kinds: []int{KindRoster}, Authors: []string{string(owner)}, Tags: nostr.TagMap{"d": {channel}}}
}
