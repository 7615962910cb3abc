package splice

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/lazy"
)

type json5Syntax struct{}

var bareKey = lazy.Regexp(`^[A-Za-z_$][\w$]*$`)

func (json5Syntax) apply(text string, root *node, c change) (string, error) {
	spelling, step := json5Spelling{}, "  "
	if len(root.items) > 0 {
		first := root.items[0].start
		spelling.bare = !strings.ContainsRune(`"'`, rune(text[first]))
		if indent := indentation(text, first); indent != "" && beginsLine(text, first) {
			step = indent
		}
	}
	if root.shape == absent {
		return appendLines(text, spelling.value(map[string]any{c.path[0].(string): c.value}, step)), nil
	}
	parent := root.descend(c.path)[len(c.path)-1]
	return flowStyle{step, spelling.key, spelling.value}.apply(text, parent, c), nil
}

// json5Spelling quotes keys as the document's first is quoted.
type json5Spelling struct{ bare bool }

func (s json5Spelling) key(key string) string {
	if s.bare && bareKey().MatchString(key) {
		return key
	}
	return s.value(key, "")
}

func (s json5Spelling) value(v any, step string) string {
	var parts []string
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, s.key(key)+": "+s.value(v[key], step))
		}
		return bracket("{", parts, "}", step)
	case []any:
		for _, item := range v {
			parts = append(parts, s.value(item, step))
		}
		return bracket("[", parts, "]", step)
	}
	var scalar bytes.Buffer
	encoder := json.NewEncoder(&scalar)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // What does not encode fails the second reading.
	return strings.TrimSuffix(scalar.String(), "\n")
}

func bracket(open string, parts []string, shut, step string) string {
	if step == "" || len(parts) == 0 {
		return open + strings.Join(parts, ", ") + shut
	}
	return open + strings.ReplaceAll("\n"+strings.Join(parts, ",\n"), "\n", "\n"+step) + "\n" + shut
}
