package hermes

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring"
)

// The events that wiring asks for.
const (
	beforeTool = "pre_tool_call"
	beforeTurn = "pre_llm_call"
)

// said is an event on the hook's standard input.
type said struct {
	Event string          `json:"hook_event_name"`
	Tool  string          `json:"tool_name"`
	Input json.RawMessage `json:"tool_input"`
	Extra struct {
		// ID is empty for a tool that a script of execute_code calls.
		ID      string          `json:"tool_call_id"`
		History json.RawMessage `json:"conversation_history,omitempty"`
	} `json:"extra"`
}

// ReadEvent gives a turn the conversation so far as its Input.
func (Wiring) ReadEvent(input []byte) (wiring.Event, error) {
	var said said
	switch err := json.Unmarshal(input, &said); {
	case err != nil:
		return wiring.Event{}, errors.New("it is not the JSON of an event")
	case said.Event == beforeTurn:
		return wiring.Event{Name: said.Event, Input: said.Extra.History}, nil
	case said.Event != beforeTool:
		return wiring.Event{}, fmt.Errorf("the event %.40q is unknown", said.Event)
	case said.Tool == "":
		return wiring.Event{}, errors.New("it names no tool")
	}
	return wiring.Event{Name: said.Event, Tool: said.Tool, ID: said.Extra.ID, Input: said.Input}, nil
}

// Allow is not silence, which the guard around the hook takes for a failure.
func (Wiring) Allow() wiring.Answer { return wiring.Answer{Stdout: "{}\n"} }

// Deny does so in both ways, as AnswerHook does.
func (Wiring) Deny(reason string) wiring.Answer {
	return wiring.Answer{Stdout: block(reason) + "\n", Stderr: reason + "\n", Code: 2}
}

// Brief leaves out what the model has been told last. Hermes asks at every turn, and
// sends each earlier answer again.
func (w Wiring) Brief(event wiring.Event, text string) wiring.Answer {
	if text == "" || toldLast(event.Input, strings.TrimSpace(text)) {
		return w.Allow()
	}
	answer, _ := json.Marshal(object{"context": text}) // Strings always encode.
	return wiring.Answer{Stdout: string(answer) + "\n"}
}

// toldLast reports whether text is the last briefing in a conversation. All briefings
// have the same first line.
func toldLast(history json.RawMessage, text string) bool {
	var messages []struct {
		Role string `json:"role"`
		Sent string `json:"api_content"` // with what hooks have added
	}
	if json.Unmarshal(history, &messages) != nil {
		return false
	}
	heading, _, _ := strings.Cut(text, "\n")
	for _, message := range slices.Backward(messages) {
		if message.Role == "user" && strings.Contains(message.Sent, heading) {
			return strings.Contains(message.Sent, text)
		}
	}
	return false
}
