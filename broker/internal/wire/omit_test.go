package wire

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/broker/internal/sse"
)

const note = "that was \"denied\""

// omitting takes out the calls whose bit is set.
func omitting(calls []Call, bits uint8) Omission {
	o := Omission{IDs: map[string]bool{}, Note: note}
	for id := range choose(calls, bits, "") {
		o.IDs[id] = true
	}
	return o
}

func wantOmitted(t *testing.T, before, after *Reply, o Omission) {
	t.Helper()
	want := slices.DeleteFunc(slices.Clone(before.Calls), func(call Call) bool { return o.IDs[call.ID] })
	awaitsResults := after.StopReason == "tool_use" || after.StopReason == "tool_calls"
	if fmt.Sprintf("%q", after.Calls) != fmt.Sprintf("%q", want) || after.Unfinished || len(want) == 0 && awaitsResults ||
		!reflect.DeepEqual(after.Usage, before.Usage) {
		t.Fatalf("%+v became %+v, want the calls %q", before, after, want)
	}
}

// omitted rewrites a stream, and checks that a second reading lacks those calls alone.
func omitted(t *testing.T, format *Format, before reading, o Omission) (events []sse.Event, text string) {
	t.Helper()
	steps, err := before.Omit(before.steps, o)
	if err != nil || len(o.IDs) == 0 {
		return nil, "" // the client gets nothing, or what it would have got
	}
	for _, step := range steps {
		events, text = append(events, step.Event), text+string(step.Event.Append(nil))
	}
	after, ok := readEvents(format, events)
	if !ok || !strings.Contains(text, "denied") {
		t.Fatalf("unreadable, or without the note:\n%s", text)
	}
	wantOmitted(t, &before.Reply, &after.Reply, o)
	return events, text
}

func TestOmissionLeavesNoSpellingOfItsCall(t *testing.T) {
	for lines, format := range map[string]*Format{
		overlappingMessages: Messages(), overlappingResponses: Responses(), searchingResponses: Responses(), overlappingChat: Chat(),
	} {
		before, _ := readEvents(format, eventsOf(lines))
		_, text := omitted(t, format, before, Omission{IDs: map[string]bool{"bad": true}, Note: note})
		if strings.Contains(text, "Z") || strings.Contains(text, `"bad"`) || !strings.Contains(text, "good") {
			t.Errorf("the client gets\n%s", text)
		}
	}
}

func TestOmissionLeavesNoGapInAResponse(t *testing.T) {
	const (
		thought = `{"type":"reasoning"}`
		bad     = `{"type":"function_call","call_id":"bad","name":"Z"}`
		good    = `{"type":"function_call","call_id":"good","name":"f"}`
	)
	var lines string
	items := []string{thought, bad, thought, good}
	for i, item := range items {
		lines += fmt.Sprintf(`{"type":"response.output_item.done","sequence_number":%d,"output_index":%[1]d,"item":%s}`+"\n", i, item)
	}
	before, _ := readEvents(Responses(), eventsOf(lines+`{"type":"response.completed","sequence_number":4,"response":{"output":[`+strings.Join(items, ",")+`]}}`))
	events, text := omitted(t, Responses(), before, Omission{IDs: map[string]bool{"bad": true}, Note: note})

	var done []json.RawMessage
	for i, event := range events {
		var data struct {
			Sequence int `json:"sequence_number"`
			Index    int `json:"output_index"`
			Item     json.RawMessage
			Response *struct{ Output []json.RawMessage }
		}
		err := json.Unmarshal(event.Data, &data)
		if err != nil || data.Sequence != i || data.Response == nil && data.Index != len(done) || data.Response != nil && !reflect.DeepEqual(data.Response.Output, done) {
			t.Fatalf("event %d is out of step: %v\n%s", i, err, text)
		}
		if event.Name == "response.output_item.done" {
			done = append(done, data.Item)
		}
	}
	if len(done) != len(items) {
		t.Errorf("the client gets\n%s", text)
	}
}

func FuzzOmitInStream(f *testing.F) {
	for _, lines := range []string{
		messagesEvents, responsesEvents, chatEvents, overlappingMessages, overlappingResponses, searchingResponses, overlappingChat,
	} {
		for bits := range uint8(4) {
			f.Add(lines, bits)
		}
	}
	f.Fuzz(func(t *testing.T, lines string, bits uint8) {
		for _, format := range []*Format{Messages().Everyday(), Responses().Everyday(), Chat().Everyday()} {
			if before, ok := readEvents(format, eventsOf(lines)); ok {
				omitted(t, format, before, omitting(before.Calls, bits))
			}
		}
	})
}

func FuzzOmitInBody(f *testing.F) {
	for bits := range uint8(4) {
		f.Add(`{"content":[{"type":"tool_use","id":"c","name":"f","input":{}},{"type":"text","text":"t"},{"type":"tool_use","id":"d","name":"g"}],"stop_reason":"tool_use"}`, bits)
		f.Add(`{"output":[{"type":"custom_tool_call","call_id":"c","name":"f"},{"type":"function_call","call_id":"d","namespace":"n","name":"g"}],"status":"completed"}`, bits)
		f.Add(`{"choices":[{"message":{"content":[],"tool_calls":[{"id":"c","function":{"name":"f"}},{"id":"d","custom":{"name":"g"}}]},"finish_reason":"tool_calls"}]}`, bits)
	}
	f.Fuzz(func(t *testing.T, body string, bits uint8) {
		for _, format := range []*Format{Messages().Everyday(), Responses().Everyday(), Chat().Everyday()} {
			before, err := format.ReadReply([]byte(body))
			if err != nil || before.Unfinished {
				continue
			}
			o := omitting(before.Calls, bits)
			rewritten, err := format.Omit([]byte(body), o)
			if err != nil || len(o.IDs) == 0 {
				continue
			}
			after, err := format.ReadReply(rewritten)
			if err != nil {
				t.Fatalf("%s: %v", rewritten, err)
			}
			wantOmitted(t, before, after, o)
		}
	})
}
