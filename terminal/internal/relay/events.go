package relay

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

// events is a list, newest first. It is never changed in place, so it can be read with no lock.
type events []*nostr.Event

// newestFirst is NIP-01's order: of two events of one second, the lower id wins.
func newestFirst(a, b *nostr.Event) int {
	return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.ID, b.ID))
}

func (list events) has(id string) bool {
	return slices.ContainsFunc(list, func(held *nostr.Event) bool { return held.ID == id })
}

func (list events) without(unwanted func(*nostr.Event) bool) events {
	return slices.DeleteFunc(slices.Clone(list), unwanted)
}

// overrule reports whether any of the list replaces or deletes an event.
func (list events) overrule(event *nostr.Event) bool {
	return slices.ContainsFunc(list, func(held *nostr.Event) bool { return overrules(held, event) })
}

func (list events) matching(filters nostr.Filters, now nostr.Timestamp) events {
	var found events
	counts := make([]int, len(filters))
	for _, event := range list {
		wanted := false
		for i, f := range filters {
			if !f.LimitZero && (f.Limit <= 0 || counts[i] < f.Limit) && f.Matches(event) && !expired(event, now) {
				counts[i]++
				wanted = true
			}
		}
		if wanted {
			found = append(found, event)
		}
	}
	return found
}

// overrules reports whether a replaces b (NIP-01) or deletes it (NIP-09).
func overrules(a, b *nostr.Event) bool {
	switch {
	case a.PubKey != b.PubKey || b.Kind == protocol.KindRevocation:
		return false
	case a.Kind == protocol.KindRevocation:
		return a.Tags.ContainsAny("e", []string{b.ID}) ||
			addressable(b) && b.CreatedAt <= a.CreatedAt && a.Tags.ContainsAny("a", []string{address(b)})
	}
	return addressable(a) && a.Kind == b.Kind && tag(a, "d") == tag(b, "d") && newestFirst(a, b) < 0
}

func author(event *nostr.Event) protocol.PublicKey { return protocol.PublicKey(event.PubKey) }

func addressable(event *nostr.Event) bool { return event.Kind >= 30000 && event.Kind < 40000 }

func address(event *nostr.Event) string {
	return strconv.Itoa(event.Kind) + ":" + event.PubKey + ":" + tag(event, "d")
}

// expired follows NIP-40. A time that cannot be read has passed.
func expired(event *nostr.Event, now nostr.Timestamp) bool {
	text := tag(event, "expiration")
	if text == "" {
		return false
	}
	at, err := strconv.ParseInt(text, 10, 64)
	return err != nil || nostr.Timestamp(at) <= now
}

// tag returns the value of the first tag of a name.
func tag(event *nostr.Event, name string) string {
	for _, t := range event.Tags {
		if len(t) >= 2 && t[0] == name {
			return t[1]
		}
	}
	return ""
}
