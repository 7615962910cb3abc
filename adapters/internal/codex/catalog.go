package codex

import (
	"encoding/json"
	"maps"
)

type object = map[string]any

// maxResultBytes is far above a page of the diff, so that Codex cuts nothing.
const maxResultBytes = 1 << 20

// catalog replaces Codex's own list of models with the one that the broker serves.
//
// The bundled list puts most models in code mode, where calls are JavaScript that
// the broker cannot read. An entry that asks for nothing gets plain function
// calls, and no patch tool or tool search. Without a context window, Codex never
// replaces the diff with a summary.
func catalog(model, instructions string, extras object) ([]byte, error) {
	entry := object{
		"slug": model, "display_name": model, "base_instructions": instructions,
		"shell_type": "disabled", "experimental_supported_tools": []string{}, "input_modalities": []string{"text"},
		"truncation_policy":          object{"mode": "bytes", "limit": maxResultBytes},
		"supported_reasoning_levels": []string{}, "default_reasoning_summary": "none", "support_verbosity": false,
		"visibility": "list", "supported_in_api": true, "priority": 1,
	}
	maps.Copy(entry, extras)
	return json.Marshal(object{"models": []object{entry}})
}
