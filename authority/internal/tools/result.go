package tools

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// unrecorded is an answer that has no entry in the ledger.
type unrecorded struct {
	Allowed     bool         `json:"allowed"`
	Reason      actor.Reason `json:"reason"`
	Explanation string       `json:"explanation,omitempty"`
}

// result has the same JSON as structure and as text, since hosts show one or the other.
func result(answer any, isError bool) (*mcp.CallToolResult, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(answer); err != nil {
		return nil, err
	}
	data := bytes.TrimSpace(buffer.Bytes())
	return &mcp.CallToolResult{StructuredContent: json.RawMessage(data), Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}, IsError: isError}, nil
}

// failure is for a call that could not be judged. A denial is none: after a few errors in
// a row, Hermes stops calling a server.
func failure(why actor.Reason, explanation string) (*mcp.CallToolResult, error) {
	return result(unrecorded{Reason: why, Explanation: explanation}, true)
}

func explain(err error) string {
	return strings.Join(append([]string{err.Error()}, problem.Hints(err)...), "; ")
}
