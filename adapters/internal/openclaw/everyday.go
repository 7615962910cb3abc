package openclaw

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring"
)

// The events that everyday.mjs sends.
const (
	beforeTool   = "before_tool_call"
	beforePrompt = "before_prompt_build"
)

// said is an event on the hook's standard input.
type said struct {
	Event string          `json:"event"`
	ID    string          `json:"id"`
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
}

// answer is what everyday.mjs reads.
type answer struct {
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty"`
	Context string `json:"context,omitempty"`
}

func (a answer) exiting(code int) wiring.Answer {
	text, _ := json.Marshal(a) // It always encodes.
	return wiring.Answer{Stdout: string(text) + "\n", Code: code}
}

// ReadEvent implements wiring.Dialect.
func (Wiring) ReadEvent(input []byte) (wiring.Event, error) {
	var said said
	switch err := json.Unmarshal(input, &said); {
	case err != nil:
		return wiring.Event{}, errors.New("it is not the JSON of an event")
	case said.Event == beforePrompt:
		return wiring.Event{Name: said.Event}, nil
	case said.Event != beforeTool:
		return wiring.Event{}, fmt.Errorf("the event %.40q is unknown", said.Event)
	case said.Tool == "":
		return wiring.Event{}, errors.New("it names no tool")
	}
	// On Responses, OpenClaw joins the call's id and its item's.
	callID, _, _ := strings.Cut(said.ID, "|")
	return wiring.Event{Name: said.Event, Tool: said.Tool, ID: callID, Input: said.Input}, nil
}

// Allow implements wiring.Dialect.
func (Wiring) Allow() wiring.Answer { return answer{Allowed: true}.exiting(0) }

// Deny implements wiring.Dialect.
func (Wiring) Deny(reason string) wiring.Answer { return answer{Reason: reason}.exiting(2) }

// Brief implements wiring.Dialect.
func (Wiring) Brief(_ wiring.Event, text string) wiring.Answer {
	return answer{Context: text}.exiting(0)
}
