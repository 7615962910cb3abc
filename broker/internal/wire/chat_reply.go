package wire

import (
	"cmp"
	"errors"

	"github.com/sequester/sequester/broker/internal/jsontree"
)

// chatEnd is the data of a stream's last event.
const chatEnd = "[DONE]"

// chatProse names the members of a message that hold text or reasoning.
func chatProse() []string { return []string{"content", "refusal", "reasoning", "reasoning_content"} }

func (r *Reply) completion(root *jsontree.Value) {
	choice := onlyChoice(root)
	if choice == nil {
		root.Fault("has no choice")
	}
	message := choice.Need("message")
	forbid(message, whyOutput, "function_call", "audio")
	r.countProse(message, chatProse()...)
	for _, v := range message.Get("tool_calls").Items() {
		name, input := chatCall(v)
		r.addCall(Call{ID: v.Get("id").Text(), Name: name.Text(), Input: []byte(input.Text())})
	}
	r.StopReason = finishReason(choice.Need("finish_reason"))
	r.Unfinished = len(r.Calls) > 0 && !chatFinished(r.StopReason)
	r.Usage = chatUsage(root.Get("usage"))
}

func onlyChoice(root *jsontree.Value) *jsontree.Value {
	choices := root.Get("choices").Items()
	if len(choices) == 0 {
		return nil
	}
	if len(choices) > 1 || choices[0].Get("index").Count() != 0 {
		root.Fault("has more than one choice")
	}
	forbid(choices[0], "the provider failed", "error")
	return choices[0]
}

// chatCall returns the name and input of a call, or of a piece of one.
func chatCall(call *jsontree.Value) (name, input *jsontree.Value) {
	oneOf(call.Get("type"), whyOutput, "function", "custom", "")
	if custom := call.Get("custom"); custom != nil {
		forbid(call, "a call is of one kind", "function")
		return custom.Get("name"), custom.Get("input")
	}
	function := call.Get("function")
	return function.Get("name"), function.Get("arguments")
}

func finishReason(v *jsontree.Value) string {
	reason := v.Text()
	if reason == "error" || reason == "abort" {
		v.Fault("is %q: the provider failed", reason)
	}
	return reason
}

// chatFinished reports whether the model stopped of its own accord. Several
// servers say "stop" after a call.
func chatFinished(reason string) bool { return reason == "tool_calls" || reason == "stop" }

func chatUsage(report *jsontree.Value) *Usage {
	return openAIUsage(report, "prompt_tokens", "completion_tokens")
}

type chatStream struct {
	places map[int64]int // from a call's index in the stream to its index in Reply.Calls
	first  []byte        // the data of the first chunk that has a choice
	spoke  bool          // some content has come
}

func (s *chatStream) read(reply *Reply, step *Step, data *jsontree.Value) {
	choice := onlyChoice(data)
	delta := choice.Get("delta")
	step.usageOnly = choice == nil
	if s.first == nil && choice != nil {
		s.first = step.Event.Data
	}
	forbid(choice.Get("message"), "a stream has deltas", "tool_calls", "function_call")
	forbid(delta, whyOutput, "function_call", "audio")
	step.addProse(delta, chatProse()...)
	s.spoke = s.spoke || delta.Get("content").IsSet()
	for _, piece := range delta.Get("tool_calls").Items() {
		step.Role = Calling
		s.addPiece(reply, piece)
	}

	// A later reason cannot take back that the model was stopped.
	if reason := finishReason(choice.Get("finish_reason")); reason != "" &&
		(reply.StopReason == "" || chatFinished(reply.StopReason)) {
		reply.StopReason = reason
	}
	if reply.StopReason == "" {
		return // any usage so far is a running count
	}
	if step.Role == Flowing {
		step.Role = Closing
	}
	// Moonshot reports usage within the choice.
	if report := cmp.Or(data.Get("usage"), choice.Get("usage")); report != nil {
		reply.Usage = chatUsage(report)
	}
}

func (s *chatStream) addPiece(reply *Reply, piece *jsontree.Value) {
	if reply.StopReason != "" {
		piece.Fault("comes after the reply's end")
	}
	index := piece.Get("index").Count()
	if _, ok := s.places[index]; !ok {
		s.places[index] = len(reply.Calls)
		reply.addCall(Call{})
	}
	call := &reply.Calls[s.places[index]]
	name, input := chatCall(piece)
	setOnce(&call.ID, piece.Get("id"))
	setOnce(&call.Name, name)
	reply.addInput(call, input)
}

// setOnce refuses a second value, which some clients would append and others
// would put in the place of the first.
func setOnce(field *string, v *jsontree.Value) {
	switch value := v.Text(); {
	case *field == "":
		*field = value
	case value != "" && value != *field:
		v.Fault("changes within one call")
	}
}

// finish reads the mark that ends the stream.
func (s *chatStream) finish(reply *Reply) error {
	if reply.StopReason == "" {
		return errors.New("the stream ends without a finish reason")
	}
	reply.Unfinished = len(reply.Calls) > 0 && !chatFinished(reply.StopReason)
	return reply.check()
}
