// Package hookview spells a call on the wire as the host's hook will, so that a grant, a
// rule or an approval means the same at both gates. Only Codex spells the two differently.
package hookview

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Join returns the one name of a tool in a namespace.
func Join(namespace, name string) string {
	switch {
	case namespace == "functions", namespace == "multi_agent_v1" && name == "spawn_agent":
		return name
	case strings.HasPrefix(namespace, "mcp__"):
		return strings.TrimRight(namespace, "_") + "__" + strings.TrimLeft(name, "_")
	}
	return namespace + name
}

// Codex returns the tool and the input of a call on the Responses API.
func Codex(namespace, name string, input []byte) (string, []byte) {
	switch tool := Join(namespace, name); tool {
	case "exec_command":
		return "Bash", command(input, "cmd")
	case "shell_command":
		return "Bash", command(input, "command")
	case "write_stdin": // No hook sees it, and it types into a shell that is still open.
		return "Bash", command(input, "chars")
	case "apply_patch":
		if jsontext.Value(input).Kind() != '{' {
			input = encode(shellInput{Command: string(input)})
		}
		return tool, input
	default:
		return tool, input
	}
}

type shellInput struct {
	Command string `json:"command"`
	// Shell is hidden from the hook. It is kept, since it says what the command means.
	Shell string `json:"shell,omitempty"`
}

// command reads names exactly, as Codex does. Input that is not as Codex takes it stays as
// it is: it may have two readings, or be for another host's tool of the same name.
func command(input []byte, member string) []byte {
	var members map[string]jsontext.Value
	if json.Unmarshal(input, &members) != nil {
		return input
	}
	var seen shellInput
	switch text, shell := members[member], members["shell"]; {
	case member == "chars" && onlyPolls(members):
	case text.Kind() != '"', json.Unmarshal(text, &seen.Command) != nil, shell != nil && json.Unmarshal(shell, &seen.Shell) != nil:
		return input
	}
	return encode(seen)
}

// onlyPolls knows the call of write_stdin that types nothing.
func onlyPolls(members map[string]jsontext.Value) bool {
	for name := range members {
		if name != "session_id" && name != "yield_time_ms" && name != "max_output_tokens" {
			return false
		}
	}
	return true
}

func encode(input shellInput) []byte {
	data, _ := json.Marshal(input) // Its strings came from valid JSON.
	return data
}
