package broker

import "context"

// ToolCall is a call that the model finished writing.
type ToolCall struct {
	Call      int // the Event.Call whose reply holds it
	ID, Name  string
	Namespace string // Responses only: the group that the tool was declared in, if any
	Input     []byte // as the model wrote it; may be bad JSON
}

// Substitute is a function call that the client gets in place of the model's,
// under the same id and with nothing of the original's name or input.
type Substitute struct {
	Namespace string // Responses only
	Name      string
	Input     []byte // a JSON object
}

// ToolResult is what the client says that a call returned. Text parts are
// joined by newlines, and images are left out.
type ToolResult struct{ ID, Text string }

// Gate decides on the tool traffic that crosses the broker. It must be safe for
// concurrent use and return when its context ends. The text of its errors
// reaches the client. A panic counts as an error.
type Gate interface {
	// ToolCall is asked about each call of a reply, in order, once the provider
	// has finished the reply and before the client has any part of any call.
	// It returns nil to let the call pass, or what the client gets in its place.
	// An error cuts the reply, and so does a Substitute that the API cannot carry.
	ToolCall(context.Context, ToolCall) (*Substitute, error)
	// ToolResults is asked before every request leaves, with all the results
	// in it: those of earlier turns too, or none. An error refuses the request.
	ToolResults(context.Context, []ToolResult) error
}

// Recorder keeps the record of calls. It must be safe for concurrent use.
type Recorder interface {
	// Record returns once the event is durable. An error stops this call and
	// all others. The context never ends, so that a cancelled call is recorded.
	Record(context.Context, Event) error
}

// Stage says how far a call has come. A call has one Refused event, or one
// Sent event and then one Settled event.
type Stage string

// The stages of a call.
const (
	Refused Stage = "refused" // the request never left
	Sent    Stage = "sent"    // recorded before the request leaves
	Settled Stage = "settled" // recorded before the client has the reply's end
)

// Outcome says how a call ended.
type Outcome string

// Outcomes of Refused events only.
const (
	BadRequest Outcome = "bad-request" // malformed, ambiguous, or asks for something that is not allowed
	NoRoute    Outcome = "no-route"    // another method or path; honest hosts probe for these
)

// Outcomes of Settled events only.
const (
	Answered      Outcome = "answered"       // the reply is whole, and the Gate passed or replaced every call in it
	Truncated     Outcome = "truncated"      // the reply broke off, or stopped inside a tool call
	ProviderError Outcome = "provider-error" // unreachable, an error status or event, or an unusable reply
)

// Outcomes of both Refused and Settled events.
const (
	OverBudget Outcome = "over-budget"
	Gated      Outcome = "gated"     // the Gate returned an error
	Cancelled  Outcome = "cancelled" // the client left, or the broker stopped
)

// Event is one step of one call.
type Event struct {
	Call    int // from 1, in order of arrival
	Stage   Stage
	Outcome Outcome // empty for Sent

	// Detail is for people. It is free of the key, but may quote a little of
	// the client's or the provider's text.
	Detail string

	// Status is the broker's HTTP status for Refused. For Settled it is the
	// provider's, or 0 if none came.
	Status int

	RequestSHA256  string // of the body as it leaves; for Refused, as far as it came
	ResponseSHA256 string // of the provider's body, as far as it was read

	Usage         Usage // reserved for Sent, charged for Settled
	ChargedInFull bool  // Usage is the reservation, for want of a usable report
	Output        bool  // some model output reached the client, or is about to

	// Texts, for Sent only, holds each text that the request puts before the model
	// as system text, user text or a tool result, decoded. They must not be changed,
	// and count as shown only once the call is Answered.
	Texts []string

	// Ungated, for a reply that was not Answered, holds the calls in it that the
	// Gate did not get. They may be cut short, and no client has them.
	Ungated []ToolCall
}

// Usage is a count of tokens.
type Usage struct {
	Input      int64 `json:"input"`       // cached or not
	Output     int64 `json:"output"`      // reasoning included
	CacheRead  int64 `json:"cache_read"`  // the part of Input that was read from a cache
	CacheWrite int64 `json:"cache_write"` // the part of Input that was written to one
}
