package wire

import (
	"errors"
	"time"
)

// ErrUnauthenticated means that the daemon does not know who is calling, or no
// longer does. It is wrapped in a problem.Error.
var ErrUnauthenticated = errors.New("not authenticated")

// TokenRequest asks for a token.
type TokenRequest struct {
	Name string `json:"name"`
	Role Role   `json:"role" enum:"owner,releaser,operator,auditor"`
	// Lifetime is in seconds. 0 asks for the default.
	Lifetime     int64    `json:"lifetime_seconds,omitempty" minimum:"0"`
	Repositories []string `json:"repositories,omitempty"`
	// Replace ends a live token of the same name.
	Replace bool `json:"replace,omitempty"`
}

// Token describes a token, and is no secret.
type Token struct {
	Name         string    `json:"name"`
	Role         Role      `json:"role"`
	Repositories []string  `json:"repositories,omitempty"`
	Created      time.Time `json:"created"`
	Expires      time.Time `json:"expires"`
}

// NewToken is a token with its secret, which is never shown again.
type NewToken struct {
	Token
	Secret string `json:"secret"`
}

// Tokens are sorted by name.
type Tokens struct {
	Tokens []Token `json:"tokens"`
}

// Login starts a session, with exactly one of its fields.
type Login struct {
	Token string `json:"token,omitempty"`
	Code  string `json:"code,omitempty"`
}

// LoginLink opens the console once, as the caller who asked for it.
type LoginLink struct {
	// URL holds Code in its fragment, which a browser sends to no server.
	URL     string    `json:"url"`
	Code    string    `json:"code"`
	Expires time.Time `json:"expires"`
}

// SessionHeader carries a Session's Secret.
const SessionHeader = "X-Sequester-Session"

// Session is a browser's login. A request needs both its cookie and its Secret.
type Session struct {
	Secret  string    `json:"secret"`
	Caller  Caller    `json:"caller"`
	Expires time.Time `json:"expires"`
}
