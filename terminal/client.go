package terminal

import (
	"context"

	"github.com/sequester/sequester/terminal/internal/client"
)

// These are internal types, and so serve only the command.
type (
	// Client is the owner's or a requester's connection to a relay.
	Client = client.Client
	// ClientOptions say where a Client goes, and as whom.
	ClientOptions = client.Options
	// Identity is the public half of a key file.
	Identity = client.Identity
	// Members is the roster.
	Members = client.Members
	// Session is one request and what became of it.
	Session = client.Session
	// Sessions is a list of them.
	Sessions = client.Sessions
	// Approval is what the owner says of a request.
	Approval = client.Approval
	// Attachment says which terminal to open, and where.
	Attachment = client.Attachment
	// Outcome is how a terminal ended.
	Outcome = client.Outcome
)

// Connect returns a Client, which must be closed.
func Connect(ctx context.Context, options ClientOptions) (*Client, error) {
	return client.Open(ctx, options)
}

// NewIdentity makes a key in a file that must not exist.
func NewIdentity(path string) (*Identity, error) { return client.NewIdentity(path) }

// ReadIdentity reads a key file.
func ReadIdentity(path string) (*Identity, error) { return client.ReadIdentity(path) }

// ParseSession returns a session's id in its one spelling.
func ParseSession(text string) (string, error) { return client.ParseSession(text) }

// SameAgent reports whether two addresses lead to one daemon.
func SameAgent(address, other string) bool { return client.SameAgent(address, other) }
