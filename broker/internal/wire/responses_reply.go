package wire

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
)

func (r *Reply) response(root *jsontree.Value) {
	for _, item := range root.Need("output").Items() {
		if call, ok := r.outputItem(item); ok {
			r.addCall(call)
			r.noteStatus(item)
			continue
		}
		for _, part := range slices.Concat(item.Get("content").Items(), item.Get("summary").Items()) {
			r.countProse(part, "text", "refusal")
		}
	}
	r.endResponse(root, root.Need("status").Text())
}

// endResponse reads what the end of a response says about all of it.
func (r *Reply) endResponse(response *jsontree.Value, status string) {
	if status != "completed" && status != "incomplete" {
		response.Fault("has the status %.40q", status)
	}
	oneOf(response.Get("status"), "that is not how the stream ended", status)
	r.StopReason = cmp.Or(response.Get("incomplete_details").Get("reason").Text(), status)
	r.Unfinished = r.Unfinished || len(r.Calls) > 0 && status != "completed"
	r.Usage = openAIUsage(response.Get("usage"), "input_tokens", "output_tokens")
}

// noteStatus heeds a call that says of itself that it is not whole.
func (r *Reply) noteStatus(item *jsontree.Value) {
	if status := item.Get("status"); status != nil && status.Text() != "completed" {
		r.Unfinished = true
	}
}

// outputItem checks an item of a reply, and returns its call if it is one.
func (r *Reply) outputItem(item *jsontree.Value) (Call, bool) {
	r.kind(item, "message", "reasoning", "function_call", "custom_tool_call", "tool_search_call")
	return responsesCall(item)
}

func responsesCall(item *jsontree.Value) (Call, bool) {
	call := Call{ID: item.Get("call_id").Text(), Name: item.Get("name").Text(), Namespace: item.Get("namespace").Text()}
	switch item.Get("type").Text() {
	case "function_call":
		call.Input = []byte(item.Get("arguments").Text())
	case "custom_tool_call":
		call.Input = []byte(item.Get("input").Text())
	case "tool_search_call":
		oneOf(item.Need("execution"), whyOutput, "client")
		call.Name, call.Input = "tool_search", item.Get("arguments").Bytes()
	default:
		return Call{}, false
	}
	return call, true
}

// responsesStream reads a stream that spells each call up to four times: in
// deltas, in a closing event, as a finished item and in the final response.
// Clients differ in which they use, so all must agree.
type responsesStream struct {
	drafts drafts
}

func (s *responsesStream) read(reply *Reply, step *Step, data *jsontree.Value) {
	kind := step.name(data)
	step.Output = strings.HasSuffix(kind, ".done") // these hold the whole of a part
	switch kind {
	case "keepalive", "ping":
		step.Role = Alive
	case "response.output_item.added":
		if call, ok := reply.outputItem(data.Need("item")); ok {
			s.begin(step, data, call)
		}
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		reply.addInput(s.draft(step, data), data.Need("delta"))
	case "response.function_call_arguments.done":
		settleInput(reply, s.draft(step, data), data, []byte(data.Need("arguments").Text()))
	case "response.custom_tool_call_input.done":
		settleInput(reply, s.draft(step, data), data, []byte(data.Need("input").Text()))
	case "response.output_item.done":
		if call, ok := reply.outputItem(data.Need("item")); ok {
			step.Role, step.callID = Calling, call.ID
			s.finish(reply, data, call)
		}
	case "response.completed", "response.incomplete":
		step.Role = Final
		s.end(reply, data.Need("response"), strings.TrimPrefix(kind, "response."))
	default:
		forbid(data.Get("response"), "only the last event may repeat the output", "output")
		forbid(data, whyOutput, "item")
		step.addProse(data, "delta")
	}
}

func (s *responsesStream) begin(step *Step, data *jsontree.Value, call Call) {
	if data.Get("item").Get("type").Text() == "tool_search_call" {
		call.Input = nil // a placeholder: this kind has no deltas
	}
	step.Role, step.callID = Calling, call.ID
	s.drafts.open(data, call)
}

// draft returns the call that a piece of input belongs to.
func (s *responsesStream) draft(step *Step, data *jsontree.Value) *Call {
	draft := s.drafts.find(data)
	if draft == nil {
		data.Fault("belongs to no open call")
		return &Call{}
	}
	step.Role, step.callID = Calling, draft.ID
	return &draft.Call
}

// settleInput checks a call's whole input against what has come so far.
func settleInput(reply *Reply, draft *Call, data *jsontree.Value, input []byte) {
	if len(draft.Input) > 0 && !bytes.Equal(draft.Input, input) {
		data.Fault("contradicts the earlier input of its call")
	}
	reply.Written += int64(len(input) - len(draft.Input))
	draft.Input = input
}

func (s *responsesStream) finish(reply *Reply, data *jsontree.Value, call Call) {
	reply.noteStatus(data.Get("item"))
	draft := s.drafts.find(data)
	if draft == nil {
		reply.addCall(call)
		return
	}
	s.drafts.close(draft)
	settleInput(reply, &draft.Call, data, call.Input)
	if !draft.equal(call) {
		data.Fault("contradicts the start of its call")
	}
	reply.Calls = append(reply.Calls, call)
}

func (s *responsesStream) end(reply *Reply, response *jsontree.Value, status string) {
	reply.Unfinished = reply.Unfinished || s.drafts.count > 0
	streamed := make(map[string]Call, len(reply.Calls))
	for _, call := range reply.Calls {
		streamed[call.ID] = call
	}
	for _, item := range response.Get("output").Items() {
		call, ok := reply.outputItem(item)
		if !ok {
			continue
		}
		reply.noteStatus(item)
		if earlier, ok := streamed[call.ID]; !ok {
			reply.addCall(call)
		} else if !earlier.equal(call) {
			item.Fault("contradicts the call that was streamed")
		}
		delete(streamed, call.ID) // a second mention is a second call
	}
	reply.endResponse(response, status)
}

func (c Call) equal(other Call) bool {
	return c.ID == other.ID && c.Name == other.Name && c.Namespace == other.Namespace && bytes.Equal(c.Input, other.Input)
}
