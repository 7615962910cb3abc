package splice

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
)

// yamlSyntax is one YAML document, with the booleans of YAML 1.1 as
// Python reads them. An alias that must change is spelled out in its place.
type yamlSyntax struct{}

func (y yamlSyntax) apply(text string, root *node, c change) (string, error) {
	nodes := root.descend(c.path)
	depth := min(len(nodes), len(c.path)) - 1
	parent := nodes[depth]
	if parent.shape == whole || len(nodes) <= len(c.path) && (c.verb != add || depth < len(c.path)-1) {
		return y.spellOut(text, root, nodes, c)
	}
	e := yamlEditor{text, yamlStep(text, root)}
	var holder *item // of parent, unless that is the root or inside brackets
	if depth > 0 && nodes[depth-1].shape == block {
		holder = &nodes[depth-1].items[nodes[depth-1].index(c.path[depth-1])]
	}
	last := c.path[depth]
	i := parent.index(last)
	switch {
	case parent.shape == absent:
		return appendLines(text, e.spell(member(last, c.value), 0)), nil
	case holder != nil && len(parent.items) == 0 && parent.end-parent.start == len("{}"):
		return e.put(*holder, member(last, c.value)), nil
	case c.verb == put && parent.shape == flow && parent.items[i].value.start == parent.items[i].value.end:
		return insert(text, parent.items[i].value.end, " "+e.inFlow(c.value)), nil
	case parent.shape == flow:
		inline := func(v any, _ string) string { return e.inFlow(v) }
		return flowStyle{key: func(key string) string { return e.inFlow(key) }, value: inline}.apply(text, parent, c), nil
	case c.verb == put:
		return e.put(parent.items[i], c.value), nil
	case c.verb == add:
		return e.add(parent, i, member(last, c.value)), nil
	}
	return e.drop(holder, parent, i, last), nil
}

// spellOut gives a borrowed value a text of its own, and then changes that.
func (y yamlSyntax) spellOut(text string, root *node, nodes []*node, c change) (string, error) {
	own := change{verb: put, path: c.path[:len(nodes)-1]}
	if nodes[len(nodes)-1].shape != whole {
		own = change{verb: add, path: c.path[:len(nodes)]}
	}
	meaning, _, err := y.read(text)
	if err != nil || c.verb == drop && len(own.path) == len(c.path) {
		return "", errBorrowed
	}
	own.value, _ = document.Find(meaning, own.path.spelled())
	if text, err = y.apply(text, root, own); err != nil {
		return "", err
	}
	if _, root, err = y.read(text); err != nil {
		return "", errBorrowed
	}
	// Without progress this would never end.
	if reached := root.descend(own.path); len(reached) <= len(own.path) || own.verb == put && reached[len(own.path)].shape == whole {
		return "", errBorrowed
	}
	return y.apply(text, root, c)
}

// member is a collection that holds only value.
func member(step, value any) any {
	if key, named := step.(string); named {
		return map[string]any{key: value}
	}
	return []any{value}
}

// yamlStep is how far the document indents a nested map.
func yamlStep(text string, root *node) int {
	for _, it := range root.items {
		if it.value.shape == block && text[it.value.start] != '-' {
			return min(max(column(text, it.value.start)-column(text, it.start), 2), 8)
		}
	}
	return 2
}

func column(text string, at int) int { return at - lineStart(text, at) }

// yamlEditor edits collections in block style.
type yamlEditor struct {
	text string
	step int
}

func (e yamlEditor) margin(it item) string { return strings.Repeat(" ", column(e.text, it.start)) }

// add puts the collection's one member before item i, or last.
func (e yamlEditor) add(parent *node, i int, collection any) string {
	lines, margin := e.spell(collection, 0), e.margin(parent.items[0])
	if i >= 0 {
		return insert(e.text, parent.items[i].start, indented(e.text, lines+"\n", margin))
	}
	return insert(e.text, lineEnd(e.text, parent.end), indented(e.text, "\n"+lines, margin))
}

func (e yamlEditor) put(it item, value any) string {
	old := it.value
	if hasMembers(value) {
		lines := indented(e.text, "\n"+e.spell(value, 0), e.margin(it)+strings.Repeat(" ", e.step))
		return replace(insert(e.text, lineEnd(e.text, old.end), lines), e.before(old), old.end, "")
	}
	var style yaml.Style
	if _, isText := value.(string); isText && old.shape == whole && old.start < old.end {
		style = map[byte]yaml.Style{'"': yaml.DoubleQuotedStyle, '\'': yaml.SingleQuotedStyle}[e.text[old.start]]
	}
	switch spelled := e.spell(value, style); {
	case old.shape == block && value == nil:
		return replace(e.text, it.mark, old.end, "")
	case old.shape == block:
		return replace(e.text, it.mark, old.end, " "+spelled)
	case old.start == old.end:
		return insert(e.text, old.end, " "+spelled)
	default:
		return replace(e.text, old.start, old.end, spelled)
	}
}

// before is where the blanks before a value begin.
func (e yamlEditor) before(n *node) int { return len(strings.TrimRight(e.text[:n.start], yamlSpace)) }

func (e yamlEditor) drop(holder *item, parent *node, i int, step any) string {
	it, empty := parent.items[i], " []"
	if _, named := step.(string); named {
		empty = " {}"
	}
	emptied, ownLines := len(parent.items) == 1 && holder != nil, beginsLine(e.text, it.start)
	switch {
	case emptied && ownLines:
		// The brackets go after an anchor and before a comment.
		rest, _, _ := strings.Cut(e.text[holder.mark:lineEnd(e.text, holder.mark)], " #")
		return insert(dropLines(e.text, it.start, it.value.end), holder.mark+len(strings.TrimRight(rest, " ")), empty)
	case emptied:
		return replace(e.text, e.before(parent), it.value.end, empty)
	case ownLines || i+1 == len(parent.items):
		return dropLines(e.text, it.start, it.value.end)
	}
	return replace(e.text, it.start, parent.items[i+1].start, "") // It shares a line with a dash.
}

func hasMembers(value any) bool {
	members, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(members)+len(items) > 0
}

// inFlow spells a value for use inside brackets, where more must be quoted.
func (e yamlEditor) inFlow(value any) string {
	return strings.TrimSuffix(strings.TrimPrefix(e.spell([]any{value}, yaml.FlowStyle), "["), "]")
}

func (e yamlEditor) spell(value any, style yaml.Style) string {
	n := yamlNode(value)
	if n.Style != yaml.DoubleQuotedStyle && style != 0 {
		n.Style = style
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(e.step)
	_, _ = encoder.Encode(n), encoder.Close() // What does not encode fails the second reading.
	return strings.TrimSuffix(text.String(), "\n")
}

// yamlNode keeps each scalar on one line.
func yamlNode(value any) *yaml.Node {
	n := &yaml.Node{}
	switch v := value.(type) {
	case map[string]any:
		n.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Content = append(n.Content, yamlNode(key), yamlNode(v[key]))
		}
		return n
	case []any:
		n.Kind = yaml.SequenceNode
		for _, item := range v {
			n.Content = append(n.Content, yamlNode(item))
		}
		return n
	case string:
		if v == "" { // as Python writes it
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.SingleQuotedStyle}
		}
		if v == "<<" || v == "=" || strings.ContainsFunc(v, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: v}
		}
	}
	_ = n.Encode(value) // What does not encode fails the second reading.
	return n
}
