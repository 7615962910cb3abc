// Package wire holds what the daemon and its clients say to each other. Its JSON
// is the API's: a field may be added, and never changed.
package wire

import (
	"errors"
	"slices"
	"strings"
)

// Role is what a caller may do.
type Role string

// The roles.
const (
	Owner    Role = "owner"    // everything
	Releaser Role = "releaser" // reads jobs and the log; releases and attests
	Operator Role = "operator" // reads jobs and the log; submits; cancels and decides on its own jobs
	Auditor  Role = "auditor"  // reads the log, and never source
)

// Roles returns every role.
func Roles() []Role { return []Role{Owner, Releaser, Operator, Auditor} }

// Caller is someone whose identity the daemon has checked.
type Caller struct {
	// Name is "owner", "user:NAME" or "token:NAME". It outlasts a token's renewal.
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Repositories, if there are any, are the only ones whose jobs it may see or submit.
	Repositories []string `json:"repositories,omitempty"`
}

// OwnerName is the Name of the user who runs the daemon.
const OwnerName = "owner"

// SubmitterName returns the Name that a person means by a text, or "" if it can be none.
// Only a Unix user's own name may have capitals.
func SubmitterName(text string) string {
	kind, own, hasOwn := strings.Cut(text, ":")
	switch kind, own = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(own); {
	case kind == OwnerName && !hasOwn:
		return OwnerName
	case kind == "token" && own != "":
		return "token:" + strings.ToLower(own)
	case kind == "user" && own != "":
		return "user:" + own
	}
	return ""
}

// Reaches reports whether c may deal with a repository at all.
func (c Caller) Reaches(repository string) bool {
	return len(c.Repositories) == 0 || slices.Contains(c.Repositories, repository)
}

// Failures that have an HTTP status of their own. Each is wrapped in a problem.Error.
var (
	ErrForbidden = errors.New("not allowed")
	ErrNotFound  = errors.New("not found") // also for what the caller may not know of
	ErrTooLarge  = errors.New("too large")
	ErrOverQuota = errors.New("over a limit") // the queue or a budget; later it may pass
	ErrDraining  = errors.New("the daemon is stopping")
)
