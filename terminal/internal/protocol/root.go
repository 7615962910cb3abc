package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip44"
)

const rootPrefix = "sequester:thread:"

// A Root begins the thread of one live sandbox. Its id is the thread's.
type Root struct {
	Scope Scope
	Owner PublicKey
	Event nostr.Event

	sealedName string
}

type rootBody struct {
	Version int    `json:"version"`
	Name    string `json:"name"` // Encrypted for the owner.
}

// NewRoot begins a new thread for the sandbox of this name, in place of any older
// one. The date is from [DateAfter].
func NewRoot(agent Key, owner PublicKey, name string, date time.Time) (Root, error) {
	shared, err := agent.share(owner)
	if err != nil {
		return Root{}, err
	}
	sealed, err := nip44.Encrypt(name, shared)
	if err != nil {
		return Root{}, err
	}
	tags := nostr.Tags{{"d", rootAddress(agent.public, name)}, {"h", Channel(agent.public)}, {"p", string(owner)}}
	event, err := sign(agent, KindRoot, date, tags, rootBody{version, sealed})
	if err != nil {
		return Root{}, err
	}
	return ReadRoot(event, date)
}

// ReadRoot reads the root of any agent's sandbox: see [Root.Is].
func ReadRoot(event nostr.Event, now time.Time) (Root, error) {
	if err := checkStored(event, KindRoot, maxBody, maxTags, now); err != nil {
		return Root{}, err
	}
	var body rootBody
	if err := decode(event.Content, &body); err != nil {
		return Root{}, err
	}
	agent, owner := PublicKey(event.PubKey), tag(event, "p")
	hash, isRoot := strings.CutPrefix(tag(event, "d"), rootPrefix)
	if !isRoot || !isHex(hash, 32) || body.Version != version || body.Name == "" || !isHex(owner, 32) {
		return Root{}, Malformed.because("it is not a root")
	}
	if tag(event, "h") != Channel(agent) {
		return Root{}, Misaddressed.because("it is not in its signer's channel")
	}
	return Root{Scope{Channel(agent), event.ID, agent}, PublicKey(owner), event, body.Name}, nil
}

// Is reports whether r is the root of this agent's sandbox of this name.
func (r Root) Is(agent PublicKey, name string) bool {
	return r.Scope.Agent == agent && tag(r.Event, "d") == rootAddress(agent, name)
}

// Name tells the owner which sandbox this is. The text is the signer's.
func (r Root) Name(owner Key) (string, error) {
	shared, err := owner.share(r.Scope.Agent)
	if err != nil {
		return "", err
	}
	name, err := decrypt(r.sealedName, shared)
	if err != nil || !r.Is(r.Scope.Agent, name) {
		return "", Misaddressed.because("it names no sandbox to this key")
	}
	return name, nil
}

// Deletion asks a relay to forget r.
func (r Root) Deletion(agent Key, now time.Time) (nostr.Event, error) {
	return sign(agent, KindRevocation, now, nostr.Tags{{"h", r.Scope.Channel}, {"e", r.Event.ID}, {"k", strconv.Itoa(KindRoot)}}, nil)
}

// RootsFilter finds the roots of all an agent's sandboxes, past and present.
func RootsFilter(agent PublicKey) nostr.Filter {
	return nostr.Filter{Kinds: []int{KindRoot}, Authors: []string{string(agent)}, Tags: nostr.TagMap{"h": {Channel(agent)}}}
}

// RootFilter finds the root of a sandbox by its name.
func RootFilter(agent PublicKey, name string) nostr.Filter {
	return nostr.Filter{Kinds: []int{KindRoot}, Authors: []string{string(agent)}, Tags: nostr.TagMap{"d": {rootAddress(agent, name)}}}
}

// rootAddress shows no name, though a guess at one can be confirmed.
func rootAddress(agent PublicKey, name string) string {
	hash := sha256.Sum256([]byte(rootPrefix + string(agent) + ":" + name))
	return rootPrefix + hex.EncodeToString(hash[:])
}
