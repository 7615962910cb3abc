// Package protocol makes and reads the events of an owner-approved terminal, after
// the draft NIP-TA. It does no I/O but on key files.
//
//	kind   d tag                           signer     what
//	30078  sequester:thread:HASH           agent      the root of a sandbox's thread
//	39002  CHANNEL                         owner      the roster
//	30078  sequester:gateway:CHANNEL:KEY   owner      a delegation, or its withdrawal
//	30624  terminal:SESSION:request        requester  a request
//	30624  terminal:SESSION:grant          owner      its approval
//	30624  terminal:SESSION:accepted       agent      the terminal opened
//	30624  terminal:SESSION:ended          agent      the terminal closed
//	5                                      either     a denial, withdrawal or revocation
//	24203                                  each end   an encrypted frame
//
// Each Read function proves that an event is well formed and that its author signed
// it. Whether that author has any say is for [Standing] to judge. Errors never quote
// an event, and those of Read functions wrap a [Cause].
package protocol

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"github.com/nbd-wtf/go-nostr"
)

// The kinds of event.
const (
	KindRevocation = 5
	KindFrame      = 24203
	KindRoot       = 30078
	KindDelegation = 30078
	KindSession    = 30624
	KindRoster     = 39002
)

const (
	version = 1
	mode    = "terminal"

	maxBody     = 2048
	maxTags     = 16
	maxTagWords = 5
	maxTagWord  = 256

	// No reader tolerates a date in its future, so writers date events this much
	// earlier, and a clock that runs a little ahead does no harm.
	backdating = 5 * time.Second
)

// A Cause says why an event was dropped, in one fixed word.
type Cause string

// The causes. The last four are for whoever keeps a stream of frames.
const (
	Malformed    Cause = "malformed"
	Oversized    Cause = "oversized"
	Forged       Cause = "forged"       // Its id, signature or encryption is wrong.
	Misaddressed Cause = "misaddressed" // It is of another signer, recipient, scope or grant.
	Stale        Cause = "stale"        // It has expired, or is too old.
	Future       Cause = "future"
	Repeated     Cause = "repeated"
	OverRate     Cause = "over-rate"
	OutOfWindow  Cause = "out-of-window"
	Unsent       Cause = "unsent" // It is ours, and the relay did not take it.
)

func (c Cause) Error() string { return string(c) + " event" }

func (c Cause) because(detail string) error { return fmt.Errorf("%w: %s", c, detail) }

// CauseOf returns the Cause that err wraps, or Malformed.
func CauseOf(err error) Cause {
	if cause, ok := errors.AsType[Cause](err); ok {
		return cause
	}
	return Malformed
}

// A Scope is one live sandbox of one daemon.
type Scope struct {
	Channel string    `json:"channel"`
	Thread  string    `json:"thread"`
	Agent   PublicKey `json:"agent"`
}

func (s Scope) valid() bool {
	return isUUID(s.Channel) && isHex(s.Thread, 32) && isHex(string(s.Agent), 32)
}

func (s Scope) tags(recipient PublicKey) nostr.Tags {
	return nostr.Tags{{"h", s.Channel}, {"e", s.Thread}, {"p", string(recipient)}}
}

func (s Scope) addresses(event nostr.Event, recipient PublicKey) bool {
	return tag(event, "h") == s.Channel && tag(event, "e") == s.Thread && tag(event, "p") == string(recipient)
}

// Channel returns the UUID of an agent's one channel.
func Channel(agent PublicKey) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("sequester:channel:"+agent)).String()
}

// Verify checks an event's id and its signature. The library's check of a signature
// ignores the id, and its check of an id panics on a short one.
func Verify(event nostr.Event) error {
	if !spelt(event) {
		return Malformed.because("its id, author or signature is not lower-case hex of the right length")
	}
	if !event.CheckID() {
		return Forged.because("its id is not its hash")
	}
	if signed, _ := event.CheckSignature(); !signed {
		return Forged.because("its author did not sign it")
	}
	return nil
}

// Newer reports whether a replaces b at their address, as NIP-01 has it.
func Newer(a, b nostr.Event) bool {
	return a.CreatedAt > b.CreatedAt || a.CreatedAt == b.CreatedAt && a.ID < b.ID
}

// DateAfter returns the date for a root, roster or delegation that is to replace one
// dated previous, which is 0 if there is none. Dates are whole seconds, so after
// several changes in quick succession it waits for the next.
func DateAfter(ctx context.Context, previous nostr.Timestamp) (time.Time, error) {
	date := time.Unix(max(int64(previous)+1, time.Now().Add(-backdating).Unix()), 0)
	if wait := time.Until(date); wait > backdating {
		return time.Time{}, Future.because("the record to be replaced is dated after this machine's clock")
	} else if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		}
	}
	return date, nil
}

// sign makes an event whose content is body as JSON, or empty for nil. A salt keeps
// its id from being foreseen, since some relays let anyone take an id beforehand.
func sign(key Key, kind int, date time.Time, tags nostr.Tags, body any) (nostr.Event, error) {
	tags = append(tags, nostr.Tag{"salt", rand.Text()})
	event := nostr.Event{Kind: kind, CreatedAt: nostr.Timestamp(date.Unix()), Tags: tags}
	if body != nil {
		content, err := json.Marshal(body)
		if err != nil {
			return nostr.Event{}, err
		}
		event.Content = string(content)
	}
	return event, key.Sign(&event)
}

// checkShape makes the checks that need no cryptography and no clock.
func checkShape(event nostr.Event, kind, maxContent, maxTags int) error {
	if event.Kind != kind {
		return Malformed.because("it is of another kind")
	}
	if len(event.Content) > maxContent || len(event.Tags) > maxTags {
		return Oversized.because("it has too much content or too many tags")
	}
	for _, words := range event.Tags {
		if len(words) > maxTagWords {
			return Oversized.because("a tag has too many values")
		}
		for _, word := range words {
			if len(word) > maxTagWord {
				return Oversized.because("a tag is too long")
			}
		}
	}
	if !spelt(event) || event.CreatedAt <= 0 {
		return Malformed.because("its id, author, signature or date is misspelt")
	}
	return nil
}

// checkStored makes the checks that all stored events share. The date comes last,
// so that Future is said only of an event that its author really signed.
func checkStored(event nostr.Event, kind, maxContent, maxTags int, now time.Time) error {
	if err := checkShape(event, kind, maxContent, maxTags); err != nil {
		return err
	}
	if err := Verify(event); err != nil {
		return err
	}
	if int64(event.CreatedAt) > now.Unix() {
		return Future.because("it is dated after this machine's clock")
	}
	return nil
}

// decode refuses unknown and repeated members. The decoder's own error could quote them.
func decode(content string, body any) error {
	if json.Unmarshal([]byte(content), body, json.RejectUnknownMembers(true)) != nil {
		return Malformed.because("its content is not the JSON of its kind")
	}
	return nil
}

// tag returns the value of the only tag with this name, or "" unless there is exactly one.
func tag(event nostr.Event, name string) string {
	value, count := "", 0
	for _, words := range event.Tags {
		if len(words) > 0 && words[0] == name {
			if count++; len(words) > 1 {
				value = words[1]
			}
		}
	}
	if count != 1 {
		return ""
	}
	return value
}

func spelt(event nostr.Event) bool {
	return isHex(event.ID, 32) && isHex(event.PubKey, 32) && isHex(event.Sig, 64)
}

func isHex(text string, bytes int) bool {
	return len(text) == 2*bytes && strings.Trim(text, "0123456789abcdef") == ""
}

func isUUID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && id.String() == text
}
