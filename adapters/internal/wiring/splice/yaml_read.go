package splice

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
)

func (yamlSyntax) read(text string) (map[string]any, *node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var parsed yaml.Node
	switch err := decoder.Decode(&parsed); {
	case errors.Is(err, io.EOF):
		return map[string]any{}, &node{shape: absent}, nil
	case err != nil:
		return nil, nil, err
	case !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		return nil, nil, errors.New("it holds more than one YAML document")
	}
	top := parsed.Content[0]
	if top.Tag == "!!null" && top.Value == "" {
		return map[string]any{}, &node{shape: absent}, nil
	}
	if top.Kind != yaml.MappingNode {
		return nil, nil, errors.New("it is not a map of settings")
	}
	c := &yamlCursor{text: text}
	c.skipPreamble()
	root := c.node(top)
	if c.lost {
		return nil, nil, fmt.Errorf("line %d: this way of writing YAML cannot be edited", c.line)
	}
	readOldBooleans(top)
	var decoded any
	var twice *yaml.TypeError
	if err := top.Decode(&decoded); errors.As(err, &twice) {
		return nil, nil, errors.New(twice.Errors[0])
	} else if err != nil { // It may quote a value.
		return nil, nil, errors.New("it has a tag, a merge or an alias that makes no sense")
	}
	meaning, isMap := document.Plain(withTextKeys(decoded)).(map[string]any)
	if !isMap {
		return nil, nil, errors.New("it is not a map of settings")
	}
	return meaning, root, nil
}

// readOldBooleans reads values such as off as YAML 1.1 does.
func readOldBooleans(n *yaml.Node) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		readOldBooleans(child)
		if child.Kind != yaml.ScalarNode || child.Style != 0 {
			continue
		}
		switch child.Value {
		case "yes", "Yes", "YES", "on", "On", "ON":
			child.Tag, child.Value = "!!bool", "true"
		case "no", "No", "NO", "off", "Off", "OFF":
			child.Tag, child.Value = "!!bool", "false"
		}
	}
}

func withTextKeys(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, value := range v {
			v[key] = withTextKeys(value)
		}
	case map[any]any:
		named := make(map[string]any, len(v))
		for key, value := range v {
			named[fmt.Sprint(key)] = withTextKeys(value)
		}
		return named
	case []any:
		for i, item := range v {
			v[i] = withTextKeys(item)
		}
	}
	return v
}

// yamlCursor walks a text along its parsed tree. The parser tells where a value
// starts, but not where it ends, nor where colons, dashes and commas are.
type yamlCursor struct {
	text string
	at   int
	line int  // of the last node that was followed
	lost bool // the text was not as the tree says
}

const yamlSpace = " \t\r\n"

// ahead returns where the next token starts.
func (c *yamlCursor) ahead() int {
	at := c.at
	for {
		at = len(c.text) - len(strings.TrimLeft(c.text[at:], yamlSpace))
		if !strings.HasPrefix(c.text[at:], "#") {
			return at
		}
		at = lineEnd(c.text, at)
	}
}

// take passes token if it comes next.
func (c *yamlCursor) take(token string) bool {
	at := c.ahead()
	found := strings.HasPrefix(c.text[at:], token)
	if found {
		c.at = at + len(token)
	}
	return found
}

func (c *yamlCursor) need(token string) { c.lost = !c.take(token) || c.lost }

// takeWord is take for a token that a blank must follow.
func (c *yamlCursor) takeWord(token string) {
	rest, found := strings.CutPrefix(c.text[c.ahead():], token)
	if found && (rest == "" || strings.ContainsAny(rest[:1], yamlSpace)) {
		c.take(token)
	}
}

func (c *yamlCursor) skipPreamble() {
	for c.take("%") {
		c.at = lineEnd(c.text, c.at)
	}
	c.takeWord("---")
}

// skipProperties passes an anchor and a tag, in either order.
func (c *yamlCursor) skipProperties(n *yaml.Node) {
	anchored := n.Anchor != "" && c.take("&"+n.Anchor)
	if n.Style&yaml.TaggedStyle != 0 && c.take("!") {
		for c.at < len(c.text) && !strings.ContainsAny(c.text[c.at:c.at+1], yamlSpace) {
			c.at++
		}
	}
	if n.Anchor != "" && !anchored {
		c.need("&" + n.Anchor)
	}
}

func (c *yamlCursor) node(n *yaml.Node) *node {
	if c.lost {
		return &node{}
	}
	c.line = n.Line
	c.skipProperties(n)
	found := &node{start: c.ahead()}
	switch {
	case n.Kind == yaml.AliasNode:
		c.need("*" + n.Value)
	case n.Kind != yaml.ScalarNode:
		c.collection(n, found)
	case n.Style&yaml.DoubleQuotedStyle != 0:
		c.quoted(`"`, `\`)
	case n.Style&yaml.SingleQuotedStyle != 0:
		c.quoted(`'`, `''`)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		c.at = lineEnd(c.text, found.start)
		c.words(n.Value)
	case n.Value == "":
		found.start = c.at
	default:
		c.at = found.start
		c.words(n.Value)
	}
	found.end = c.at
	return found
}

// words passes an unquoted scalar, whose text differs from its value only in blanks.
func (c *yamlCursor) words(value string) {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(yamlSpace, r) }) {
		rest, found := strings.CutPrefix(strings.TrimLeft(c.text[c.at:], yamlSpace), word)
		c.at, c.lost = len(c.text)-len(rest), c.lost || !found
	}
}

func (c *yamlCursor) quoted(quote, escape string) {
	for c.need(quote); c.at < len(c.text); c.at++ {
		if rest := c.text[c.at:]; len(rest) > 1 && strings.HasPrefix(rest, escape) {
			c.at++
		} else if strings.HasPrefix(rest, quote) {
			c.at++
			return
		}
	}
	c.lost = true
}

func (c *yamlCursor) collection(n *yaml.Node, found *node) {
	brackets, width := "[]", 1
	if n.Kind == yaml.MappingNode {
		brackets, width = "{}", 2
	}
	// A map in a list may do without its brackets, as in [a: b]. It stays whole.
	if n.Style&yaml.FlowStyle == 0 {
		found.shape = block
	} else if c.take(brackets[:1]) {
		found.shape = flow
	}
	for member := range slices.Chunk(n.Content, width) {
		it := item{start: c.ahead()}
		if n.Kind == yaml.MappingNode {
			c.takeWord("?")
			c.node(member[0])
			c.take(":")
			it.key = member[0].Value
		} else if found.shape == block {
			c.need("-")
		}
		it.mark = c.at
		it.value = c.node(member[width-1])
		if found.shape == flow && c.take(",") {
			it.comma = c.at
		}
		if found.shape != whole {
			found.items = append(found.items, it)
		}
	}
	if found.shape == flow {
		c.need(brackets[1:])
	}
}
