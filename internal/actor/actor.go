// Package actor is the vocabulary of the authority: what agents, devices and their
// owner say to it, and what it answers and records. The JSON here is the API's.
package actor

import (
	"errors"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

// The errors that a caller can tell apart. A denial is no error, but a Decision.
var (
	// ErrUnknown is a credential that stands for nobody.
	ErrUnknown = errors.New("not paired")
	// ErrPending is the credential of a pairing that waits for the owner.
	ErrPending = errors.New("the pairing is not approved yet")
	// ErrNotFound is an actor, code, call or namespace that the owner named in vain.
	ErrNotFound = errors.New("not found")
	// ErrReplayed is a device's request whose nonce has an answer, or is about to.
	ErrReplayed = errors.New("the request's nonce was used before")
	// ErrBusy is a limit that may pass.
	ErrBusy = errors.New("too many at once")
)

// Kind says how an actor proves itself.
type Kind string

// The kinds.
const (
	Agent  Kind = "agent"  // by a bearer token
	Device Kind = "device" // by signing each request
	// Sandbox has no credential: it is whoever knocks at the door of its sandbox.
	Sandbox Kind = "sandbox"
)

// Info describes an actor.
type Info struct {
	Name   string    `json:"name"`
	Kind   Kind      `json:"kind"`
	Key    Key       `json:"key"`
	Paired time.Time `json:"paired"`
	Grants []Grant   `json:"grants"`
	// Revoked are denied whatever a wider grant says.
	Revoked      []Scope      `json:"revoked"`
	Capabilities []Capability `json:"capabilities"`
}

// Terms narrow a grant.
type Terms struct {
	// DailyCap is required for a spend scope, and HoldAbove is only for one.
	DailyCap  Money `json:"daily_cap,omitzero"`
	HoldAbove Money `json:"hold_above,omitzero"`
	// DailyTokens is for a model scope.
	DailyTokens int64 `json:"daily_tokens,omitempty"`
	// Hold makes every call wait for the owner.
	Hold    bool      `json:"hold,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Grant is a scope that an actor holds.
type Grant struct {
	Scope Scope `json:"scope"`
	Terms
	SpentToday  Money `json:"spent_today,omitzero"`
	TokensToday int64 `json:"tokens_today,omitempty"`
}

// Capability is a short-lived part of an actor's authority.
type Capability struct {
	ID      string    `json:"id"`
	Parent  string    `json:"parent,omitempty"`
	Scopes  []Scope   `json:"scopes"`
	Expires time.Time `json:"expires"`
}

// Identity is what an actor learns of itself.
type Identity struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	Key  Key    `json:"key"`
	// Grants are the live ones. With a Capability, they are those that it can use.
	Grants     []Grant     `json:"grants"`
	Revoked    []Scope     `json:"revoked"`
	Capability *Capability `json:"capability,omitempty"`
}

// Pairing is a request to become an actor, which waits for the owner.
type Pairing struct {
	// Code is shown only to whoever asked, so that the owner must get it from them.
	Code    string    `json:"code,omitempty"`
	Name    string    `json:"name"`
	Kind    Kind      `json:"kind"`
	Key     Key       `json:"key"`
	Expires time.Time `json:"expires"`
}

// ParseName returns the one spelling of an actor's name.
func ParseName(text string) (string, error) { return parseWord("an actor's name", text) }

// ParseNamespace returns the one spelling of a namespace of memory.
func ParseNamespace(text string) (string, error) { return parseWord("a namespace", text) }

const (
	maxWord      = 64
	wordAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789-_."
)

func parseWord(what, text string) (string, error) {
	word := lower(strings.TrimSpace(text))
	if !isWord(word, wordAlphabet, maxWord) || strings.ContainsAny(word[:1], "-_.") {
		return "", problem.Input("%.80q cannot be %s", text, what).
			Hint("use up to %d letters, digits and - _ . and begin with a letter or digit", maxWord)
	}
	return word, nil
}

func isWord(s, alphabet string, limit int) bool {
	return s != "" && len(s) <= limit && strings.Trim(s, alphabet) == ""
}

// lower folds ASCII alone, so that no other letter, such as the kelvin sign, becomes one.
func lower(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}
