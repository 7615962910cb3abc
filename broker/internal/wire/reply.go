package wire

import (
	"errors"
	"fmt"

	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/broker/internal/sse"
)

const whyOutput = "only text, reasoning and calls of the client's tools are accepted"

// Reply is what a provider's reply says.
type Reply struct {
	Calls []Call
	// Unfinished means that the model stopped while it may have been writing a
	// call. None of Calls can then be trusted to be whole.
	Unfinished bool
	StopReason string // the provider's own word
	Usage      *Usage // nil unless the provider gave a usable report
	Written    int64  // bytes of text, reasoning and tool input

	compacts bool // the provider may give a summary of the conversation
}

// Call is a tool call.
type Call struct {
	ID, Name  string
	Namespace string
	Input     []byte
}

// ReadReply reads a reply that is not streamed. An error that the provider
// reports in it is returned as an *Error.
func (f *Format) ReadReply(body []byte) (*Reply, error) {
	root, err := jsontree.Parse(body)
	if err != nil {
		return nil, err
	}
	if root.Get("error").IsSet() {
		return nil, readError(root)
	}
	reply := &Reply{compacts: f.everyday}
	f.reply(reply, root)
	if err := root.Err(); err != nil {
		return nil, err
	}
	return reply, reply.check()
}

// kind returns the type of a block or an item, which must be among allowed.
func (r *Reply) kind(v *jsontree.Value, allowed ...string) string {
	if r.compacts {
		allowed = append(allowed, "compaction")
	}
	return oneOf(v.Need("type"), whyOutput, allowed...)
}

// check refuses calls that could not be told apart when their results return.
func (r *Reply) check() error {
	if r.Unfinished {
		return nil
	}
	seen := make(map[string]bool)
	for _, call := range r.Calls {
		if call.ID == "" || call.Name == "" || seen[call.ID] {
			return errors.New("a tool call has no name, or no id of its own")
		}
		seen[call.ID] = true
	}
	return nil
}

// Role says when an event may reach the client.
type Role int

// The roles of events.
const (
	Flowing Role = iota // at once, unless an earlier event is held
	Alive               // at once, in any case: it only shows that the provider is there
	Calling             // when the reply is accepted: it is a part of a tool call
	Closing             // when the reply is accepted: a client could take it for the end
	Final               // like Closing, and nothing follows
)

// Step is one event, understood.
type Step struct {
	Event sse.Event // to send in place of the provider's
	Role  Role
	Prose []Piece
	// Output means that the event holds text or reasoning, in Prose or not.
	Output bool

	usageOnly bool   // Chat only: the event has no choice
	callID    string // Responses only: the call that a Calling step belongs to
}

// Piece is a piece of text or reasoning. A client joins the pieces of a Lane.
type Piece struct{ Lane, Text string }

// Stream reads a streamed reply.
type Stream struct {
	Reply // whole after the Final step

	reader eventReader
}

// eventReader reads the events of one API. It notes faults on data.
type eventReader interface {
	read(reply *Reply, step *Step, data *jsontree.Value)
	// rewriter is for the steps of a stream that was read to its end.
	rewriter(*Reply, Substitutes) rewriter
	// omitter is like rewriter, but gets every step from the first Calling one.
	omitter(*Reply, Omission) rewriter
	// keepAlive returns an event that adds nothing to the reply.
	keepAlive() sse.Event
}

// NewStream returns a reader for one reply.
func (f *Format) NewStream() *Stream {
	return &Stream{Reply: Reply{compacts: f.everyday}, reader: f.stream()}
}

// Next reads the next event. An error ends the reply; one that the provider
// reports is returned as an *Error.
func (s *Stream) Next(event sse.Event) (Step, error) {
	if len(event.Data) == 0 {
		return Step{Role: Alive}, nil
	}
	step := Step{Event: sse.Event{Data: event.Data}}
	if chat, ok := s.reader.(*chatStream); ok && string(event.Data) == chatEnd {
		step.Role = Final
		return step, chat.finish(&s.Reply)
	}

	data, err := jsontree.Parse(event.Data)
	if err != nil {
		return Step{}, err
	}
	kind := data.Get("type").Text()
	switch {
	case event.Name == "error" || kind == "error" || data.Get("error").IsSet():
		return Step{}, readError(data)
	case kind == "response.failed":
		return Step{}, readError(data.Get("response"))
	}

	s.reader.read(&s.Reply, &step, data)
	if err := data.Err(); err != nil {
		return Step{}, err
	}
	// Some clients go by an event's name, and some by its type.
	if event.Name != "" && event.Name != "message" && event.Name != step.Event.Name {
		return Step{}, fmt.Errorf("an event named %.40q has the type %.40q", event.Name, kind)
	}
	for _, piece := range step.Prose {
		s.Written += int64(len(piece.Text))
	}
	if step.Role == Final {
		return step, s.check()
	}
	return step, nil
}

// name gives the step's event its data's type as a name, and returns that.
func (s *Step) name(data *jsontree.Value) string {
	s.Event.Name = data.Need("type").Text()
	if !IsWord(s.Event.Name) {
		data.Fault("has a type that is no event name")
	}
	return s.Event.Name
}

// addProse adds those of v's named members that are text.
func (s *Step) addProse(v *jsontree.Value, names ...string) {
	for _, name := range names {
		member := v.Get(name)
		s.Output = s.Output || member.IsSet()
		if member.IsSet() && member.IsString() {
			s.Prose = append(s.Prose, Piece{Lane: name, Text: member.Text()})
		}
	}
}

// countProse counts those of v's named members that are text.
func (r *Reply) countProse(v *jsontree.Value, names ...string) {
	for _, name := range names {
		if member := v.Get(name); member.IsString() {
			r.Written += int64(len(member.Text()))
		}
	}
}

func (r *Reply) addCall(call Call) {
	r.Calls = append(r.Calls, call)
	r.Written += int64(len(call.Input))
}

// addInput adds a delta to a call's input.
func (r *Reply) addInput(call *Call, delta *jsontree.Value) {
	piece := delta.Text()
	call.Input = append(call.Input, piece...)
	r.Written += int64(len(piece))
}
