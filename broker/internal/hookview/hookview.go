// Package hookview spells a call on the wire as the host's hook will, so that a grant, a
// rule or an approval means the same at both gates. Only Codex spells the two differently.
package hookview

import (
	"encoding/json"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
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
		if !json.Valid(input) {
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

// command leaves input as it is unless it has just one reading.
func command(input []byte, member string) []byte {
	root, err := jsontree.Parse(input)
	if err != nil {
		return input
	}
	seen := shellInput{Command: root.Get(member).Text(), Shell: root.Get("shell").Text()}
	if root.Err() != nil {
		return input
	}
	return encode(seen)
}

// encode escapes no more than it must, as the owner's rules may match the text.
func encode(input shellInput) []byte {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(input) // Strings always encode.
	return []byte(strings.TrimSuffix(text.String(), "\n"))
}
