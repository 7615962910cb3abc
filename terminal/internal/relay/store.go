package relay

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// Each author has a share of the stored events, so that none crowds out another.
	ownShare, memberShare = 1024, 32
	// maxEvents stops a long roster's members, and never the owner or the agent.
	maxEvents = 4096

	fileFormat = "sequester/relay/v1"
)

var (
	errFull    = errors.New("the relay is full")
	errUnsaved = errors.New("the relay could not write its file")
)

// A store holds the stored events, under the relay's lock.
type store struct {
	Options
	events  events
	members map[protocol.PublicKey]bool
}

type file struct {
	Format string `json:"format"`
	Events events `json:"events"`
}

func openStore(options Options) (*store, error) {
	s := &store{Options: options}
	text, err := os.ReadFile(s.File)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, problem.Refused("read the relay's file: %w", err)
	}
	if err := later.Format(s.File, text, fileFormat); err != nil {
		return nil, err
	}
	var kept file
	if json.Unmarshal(text, &kept) != nil || kept.Format != fileFormat ||
		slices.ContainsFunc(kept.Events, func(event *nostr.Event) bool { return event == nil || protocol.Verify(*event) != nil }) {
		return nil, problem.Refused("%s is damaged, or is not in the format %s", s.File, fileFormat).
			Hint("move it away, then add the terminal's members and delegations again")
	}
	slices.SortFunc(kept.Events, newestFirst)
	s.hold(s.lasting(kept.Events)) // A former owner's events are left behind.
	return s, nil
}

func (s *store) own(key protocol.PublicKey) bool      { return key == s.Owner || key == s.Agent }
func (s *store) mayWrite(key protocol.PublicKey) bool { return s.own(key) || s.members[key] }

// takes reports whether an event is of a kind that its author has a use for.
func (s *store) takes(event *nostr.Event) bool {
	switch event.Kind {
	case protocol.KindFrame, protocol.KindSession, protocol.KindRevocation:
		return true
	case protocol.KindRoot: // A delegation is of this kind too.
		return s.own(author(event))
	case protocol.KindRoster:
		return author(event) == s.Owner
	}
	return false
}

// lasts reports whether an event outlives a restart. No request or grant does, as no thread does.
func (s *store) lasts(event *nostr.Event) bool {
	return author(event) == s.Owner && event.Kind != protocol.KindSession
}

func (s *store) lasting(list events) events {
	return list.without(func(event *nostr.Event) bool { return !s.lasts(event) })
}

// add stores a genuine event that nothing overrules. If it fails, nothing has changed.
func (s *store) add(event *nostr.Event, now nostr.Timestamp) error {
	next := s.events.without(func(held *nostr.Event) bool { return expired(held, now) || overrules(event, held) })
	next, err := s.makeRoom(next, event)
	if err != nil {
		return err
	}
	at, _ := slices.BinarySearchFunc(next, event, newestFirst)
	next = slices.Insert(next, at, event)
	if s.lasts(event) && s.File != "" {
		text, err := json.Marshal(file{fileFormat, s.lasting(next)})
		if err != nil || wholefile.ReplaceDurably(s.File, text, 0o600) != nil {
			return errUnsaved
		}
	}
	s.hold(next)
	return nil
}

// makeRoom keeps an author within its share, at the cost of its oldest session
// event or revocation, or else of its oldest root. A roster or delegation never gives way.
func (s *store) makeRoom(list events, event *nostr.Event) (events, error) {
	share := ownShare
	if !s.own(author(event)) {
		share = memberShare
	}
	held, passing, root := 0, -1, -1
	for i, other := range list {
		if other.PubKey != event.PubKey {
			continue
		}
		held++
		if other.Kind == protocol.KindSession || other.Kind == protocol.KindRevocation {
			passing = i
		} else if author(other) == s.Agent {
			root = i
		}
	}
	switch {
	case held >= share && passing >= 0:
		return slices.Delete(list, passing, passing+1), nil
	case held >= share && root >= 0:
		return slices.Delete(list, root, root+1), nil
	case held >= share && event.Kind != protocol.KindRevocation, len(list) >= maxEvents && !s.own(author(event)):
		return nil, errFull
	}
	return list, nil
}

// hold makes a list the store's, and its roster the one that counts.
func (s *store) hold(list events) {
	s.events, s.members = list, map[protocol.PublicKey]bool{}
	for _, event := range list {
		if event.Kind != protocol.KindRoster || tag(event, "d") != protocol.Channel(s.Agent) {
			continue
		}
		for _, t := range event.Tags {
			if len(t) >= 2 && t[0] == "p" {
				s.members[protocol.PublicKey(t[1])] = true
			}
		}
	}
}
