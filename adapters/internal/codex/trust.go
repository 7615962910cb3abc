package codex

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
)

// label is an event as Codex spells it in what it trusts.
func label(event jsonhooks.Event) string {
	return map[jsonhooks.Event]string{jsonhooks.SessionStart: "session_start", jsonhooks.PreToolUse: "pre_tool_use"}[event]
}

// trustKey names the first hook of a group.
func trustKey(file string, event jsonhooks.Event, group int) string {
	return fmt.Sprintf("%s:%s:%d:0", file, label(event), group)
}

// trustedHash is over compact JSON with sorted keys, of the event and the hook with its
// defaults filled in.
func trustedHash(event jsonhooks.Event, handler document.Table) string {
	handler = maps.Clone(handler)
	handler["async"] = false
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(document.Table{"event_name": label(event), "hooks": document.List{handler}}) // Plain values always encode.
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(text.Bytes())))
}
