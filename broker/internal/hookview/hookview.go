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

// command reads names exactly, as Codex does. Input with two readings stays as it is,
// and the owner's rules refuse it.
func command(input []byte, member string) []byte {
	var members map[string]jsontext.Value
	if json.Unmarshal(input, &members) != nil {
		return input
	}
	text := func(name string) (s string) {
		_ = json.Unmarshal(members[name], &s) // What is no string runs nothing.
		return s
	}
	return encode(shellInput{text(member), text("shell")})
}

func encode(input shellInput) []byte {
	data, _ := json.Marshal(input) // Its strings came from valid JSON.
	return data
}
