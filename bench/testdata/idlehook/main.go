// Command idlehook is the least that an agent program can run as a hook: it asks
// nobody, and allows everything.
package main

import (
	"bytes"
	"io"
	"os"
)

func main() {
	event, _ := io.ReadAll(os.Stdin)
	// Codex, which starts it as /bin/sh, is allowed by silence.
	if os.Args[0] != "/bin/sh" && bytes.Contains(event, []byte(`"PreToolUse"`)) {
		_, _ = os.Stdout.WriteString(`{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}`)
	}
}
