package protocol

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip44"
)

const (
	// MaxFrameAge is how long after its date a frame is still taken.
	MaxFrameAge = 15 * time.Second
	// MaxFrameContent is the length of NIP-44's payload for a packet of MaxData bytes.
	MaxFrameContent = 32860

	grantTag  = "grant"
	ticketTag = "ticket"
)

// A Frame carries a packet, and acknowledges the peer's frames up to Ack. Seq counts
// from 1, and is 0 exactly when the packet is an Ack.
type Frame struct {
	Seq, Ack uint64
	Packet   Packet
}

type frameBody struct {
	Grant  string     `json:"grant"`
	Seq    *uint64    `json:"seq"`
	Ack    *uint64    `json:"ack"`
	Packet packetBody `json:"packet"`
}

// A Conversation seals and opens one end's frames under one grant.
type Conversation struct {
	key    Key
	peer   PublicKey
	scope  Scope
	grant  string
	claim  string
	shared func() [32]byte // A function, for the reason given at Key.
}

// NewConversation speaks with peer under the grant whose id is given. The claim
// tells apart two attaches that race under one grant. It is "" with a peer that has none.
func NewConversation(key Key, peer PublicKey, scope Scope, grant, claim string) (*Conversation, error) {
	if !scope.valid() || !isHex(grant, 32) || claim != "" && !isUUID(claim) || (key.public == scope.Agent) == (peer == scope.Agent) {
		return nil, errors.New("a conversation needs a scope and a grant, and has the agent at one end")
	}
	shared, err := key.share(peer)
	if err != nil {
		return nil, err
	}
	return &Conversation{key, peer, scope, grant, claim, func() [32]byte { return shared }}, nil
}

// FrameFilter finds the frames that peer sends to recipient in a scope.
func FrameFilter(scope Scope, peer, recipient PublicKey) nostr.Filter {
	return nostr.Filter{Kinds: []int{KindFrame}, Authors: []string{string(peer)}, Tags: nostr.TagMap{"e": {scope.Thread}, "p": {string(recipient)}}}
}

// Seal encrypts and signs a frame afresh. The serial counts this end's events, from
// 0, and chooses the ticket.
func (c *Conversation) Seal(frame Frame, serial uint64, now time.Time) (nostr.Event, error) {
	if err := frame.Packet.Check(); err != nil {
		return nostr.Event{}, err
	}
	plaintext, err := json.Marshal(frameBody{c.grant, &frame.Seq, &frame.Ack, frame.Packet.body()})
	if err != nil {
		return nostr.Event{}, err
	}
	content, err := nip44.Encrypt(string(plaintext), c.shared())
	if err != nil {
		return nostr.Event{}, err
	}
	event := nostr.Event{
		Kind: KindFrame, CreatedAt: nostr.Timestamp(now.Add(-backdating).Unix()), Content: content,
		Tags: append(c.scope.tags(c.peer), nostr.Tag{grantTag, c.grant}, nostr.Tag{ticketTag, c.ticket(c.key.public, serial)}),
	}
	if c.claim != "" {
		event.Tags = append(event.Tags, nostr.Tag{claimTag, c.claim})
	}
	return event, c.key.Sign(&event)
}

// ScreenFrame checks a frame's shape and date, which takes no key.
func ScreenFrame(event nostr.Event, now time.Time) error {
	if err := checkShape(event, KindFrame, MaxFrameContent, maxTags); err != nil {
		return err
	}
	switch {
	case int64(event.CreatedAt) > now.Unix():
		return Future
	case int64(event.CreatedAt) < now.Add(-MaxFrameAge).Unix():
		return Stale
	}
	return nil
}

// Screen makes those checks of Open that need no cryptography. Anyone can pass them.
func (c *Conversation) Screen(event nostr.Event, now time.Time) error {
	if err := ScreenFrame(event, now); err != nil {
		return err
	}
	if PublicKey(event.PubKey) != c.peer || !c.scope.addresses(event, c.key.public) || ClaimOf(event) != c.claim {
		return Misaddressed
	}
	return nil
}

// Open checks and decrypts a frame of the peer's.
func (c *Conversation) Open(event nostr.Event, now time.Time) (Frame, error) {
	if err := c.Screen(event, now); err != nil {
		return Frame{}, err
	}
	if err := Verify(event); err != nil {
		return Frame{}, err
	}
	plaintext, err := decrypt(event.Content, c.shared())
	if err != nil {
		return Frame{}, err
	}
	return c.readFrame(plaintext)
}

// decrypt keeps line ends from the library, whose base64 skips them and which then
// panics on a payload that has nothing else.
func decrypt(payload string, shared [32]byte) (string, error) {
	if !strings.ContainsAny(payload, "\r\n") {
		if plaintext, err := nip44.Decrypt(payload, shared); err == nil {
			return plaintext, nil
		}
	}
	return "", Forged.because("it does not decrypt")
}

func (c *Conversation) readFrame(plaintext string) (Frame, error) {
	var body frameBody
	if err := decode(plaintext, &body); err != nil {
		return Frame{}, err
	}
	if body.Grant != c.grant {
		return Frame{}, Misaddressed.because("it is under another grant")
	}
	packet, err := body.Packet.packet()
	if err != nil {
		return Frame{}, err
	}
	if body.Seq == nil || body.Ack == nil || (*body.Seq == 0) != (packet.Type == Ack) {
		return Frame{}, Malformed.because("its numbers are missing or do not suit its packet")
	}
	return Frame{*body.Seq, *body.Ack, packet}, nil
}

// NewClaim makes the name of one attach.
func NewClaim() string { return uuid.NewString() }

// ClaimOf returns the claim that an event shows, or "". It checks nothing.
func ClaimOf(event nostr.Event) string { return tag(event, claimTag) }

// GrantOf returns the id of the grant that a frame shows, or "". It is a hint for
// routing: what counts is the id inside the frame.
func GrantOf(event nostr.Event) string { return tag(event, grantTag) }

// TicketOf returns the ticket that a frame shows, or "".
func TicketOf(event nostr.Event) string { return tag(event, ticketTag) }

// PeerTicket returns the ticket of the peer's event with this serial. Only the two
// ends can foresee it, so a lookup tells the peer's next frames from a flood. It
// earns a frame its checks, and replaces none of them.
func (c *Conversation) PeerTicket(serial uint64) string { return c.ticket(c.peer, serial) }

func (c *Conversation) ticket(sender PublicKey, serial uint64) string {
	// NIP-44 gives this keyed hash at most 65 bytes, so it shares no input with this.
	shared := c.shared()
	mac := hmac.New(sha256.New, shared[:])
	fmt.Fprintf(mac, "sequester:ticket:%s:%s:%s:%d", c.grant, c.claim, sender, serial)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
