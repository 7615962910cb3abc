// Package wiring connects a Task Host that someone uses every day to the authority.
//
// A host's folder implements Host. It says what the host's files should hold by calling
// an Editor, which works out what differs, writes nothing until every file has been read,
// and keeps the Record by which it is all undone.
package wiring

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/actor"
)

const (
	// Patience is how long the hook waits for a decision, which the owner may hold up.
	Patience = actor.MaxHold + 20*time.Second
	// HookTimeout is how long a host must wait for the hook.
	HookTimeout = Patience + 30*time.Second
)

// Host is a Task Host as it is wired.
type Host interface {
	// About has the name of its program, and the provider formats that it speaks.
	About() host.About
	// Folder is where this user's settings are.
	Folder(User) string
	// Steps run in order on one Editor, and each sees the edits of those before it. The
	// usual names are hooks, consent, mcp and broker. There is no broker step, and no
	// key is taken, if Target.Broker is nil.
	Steps(Target) []Step
	// Probe reads from the host's files how it would ask about actor.GateProbe.
	Probe(*Editor, Target) (Probe, error)
	Dialect
}

// User is whose host it is.
type User struct {
	Home   string
	Getenv func(string) string
}

// Target is what a host is wired to. All paths are absolute.
type Target struct {
	User
	// Hook and MCP are the arguments, program first, of the hook and of the MCP server on stdio.
	Hook, MCP []string
	Broker    *Broker
}

// Steps names a host's edits, in their order. That of the broker needs one.
func (t Target) Steps(hooks, consent, mcp, broker func(*Editor) error) []Step {
	steps := []Step{{"hooks", hooks}, {"consent", consent}, {"mcp", mcp}}
	if t.Broker != nil {
		steps = append(steps, Step{"broker", broker})
	}
	return steps
}

// Broker stands in for a model's provider.
type Broker struct {
	// Provider is the owner's name for it, and API is one of the host's About.APIs.
	Provider, API string
	// URL has no /v1 at its end.
	URL string
	// Model is the provider's default one, and may be empty.
	Model string
	// Token is the actor's. A host that can ask a program for it should run TokenCommand,
	// so that its files hold no secret.
	Token        string
	TokenCommand []string
	// CAFile, if not empty, holds the roots that vouch for URL.
	CAFile string
}

// Upstream returns a host's present base URL as Key.Upstream wants it: empty if it is
// this broker's, at whatever address.
func (b Broker) Upstream(baseURL string) string {
	if strings.HasSuffix(strings.TrimSuffix(baseURL, "/v1"), "/model/"+b.Provider) {
		return ""
	}
	return baseURL
}

// Step is one line of what `wire` prints.
type Step struct {
	Name string
	// Do says what the files should hold, whatever they hold now. It returns a
	// problem.Error for what only the user can cure.
	Do func(*Editor) error
}

// Probe is a run of the hook as the host would make it.
type Probe struct {
	// Command has the program first.
	Command []string
	// Event goes to its standard input.
	Event []byte
}

// Dialect is how a wired host talks to its hook.
type Dialect interface {
	// ReadEvent fails for any event that wiring does not ask for.
	ReadEvent(input []byte) (Event, error)
	// Allow must leave the host's own permission prompts in force.
	Allow() Answer
	// Deny must stop a tool. It is also the answer to an event that cannot be read.
	Deny(reason string) Answer
	// Brief gives text, which may be empty, to the model.
	Brief(event Event, text string) Answer
}

// Limited is a Dialect whose host passes only so many bytes of a Brief to its model.
type Limited interface{ MaxBrief() int }

// Event is a question from the host.
type Event struct {
	// Name is the host's own.
	Name string
	// Tool is about to run. If it is empty, the host is asking for the permitted memory.
	Tool string
	// ID is the provider's id of the call, if the host tells it.
	ID    string
	Input json.RawMessage
}

// Answer is how the hook ends.
type Answer struct {
	Stdout, Stderr string
	Code           int
}
