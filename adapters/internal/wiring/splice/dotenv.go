package splice

import (
	"errors"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/lazy"
)

// dotenvSyntax is a .env file: a flat map of texts, in which no variable is
// expanded. As in the programs that read one, a line that is no assignment is passed
// over, and the last assignment to a name counts.
type dotenvSyntax struct{}

var (
	assignment = lazy.Regexp(`^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*` +
		`(?:("(?s:\\.|[^"\\])*"|'[^']*')[ \t]*(?:#[^\r\n]*)?|([^\r\n]*?)(?:[ \t]+#[^\r\n]*|[ \t]*))(?:[\r\n]|$)`)
	bareValue = lazy.Regexp(`^[\w./:@+,=-]*$`)
)

func (dotenvSyntax) read(text string) (map[string]any, *node, error) {
	meaning, root := map[string]any{}, &node{shape: block}
	for at := 0; at < len(text); at++ {
		match := assignment().FindStringSubmatchIndex(text[at:])
		if match == nil {
			at = lineEnd(text, at)
			continue
		}
		name, quoted := text[at+match[2]:at+match[3]], match[4] >= 0
		place := &node{start: at + max(match[4], match[6]), end: at + max(match[5], match[7])}
		value := text[place.start:place.end]
		switch {
		case quoted && value[0] == '"':
			value = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\r`, "\r").Replace(value[1 : len(value)-1])
		case quoted:
			value = value[1 : len(value)-1]
		}
		meaning[name] = value
		root.items = append(root.items, item{key: name, start: at, value: place})
		at = lineEnd(text, place.end)
	}
	return meaning, root, nil
}

// apply changes each assignment to the name, so that no earlier value lingers.
func (dotenvSyntax) apply(text string, root *node, c change) (string, error) {
	value, isText := c.value.(string)
	if !isText && c.verb != drop {
		return "", errors.New("it can only be text")
	}
	if !bareValue().MatchString(value) {
		value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(value) + `"`
	}
	if c.verb == add {
		return appendLines(text, c.path[0].(string)+"="+value), nil
	}
	for _, it := range slices.Backward(root.items) {
		switch {
		case it.key != c.path[0]:
		case c.verb == drop:
			text = dropLines(text, it.start, it.value.end)
		default:
			text = replace(text, it.value.start, it.value.end, value)
		}
	}
	return text, nil
}
