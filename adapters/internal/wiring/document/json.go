package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/sequester/sequester/internal/lazy"
)

// JSON may have comments and trailing commas.
type JSON struct{}

// Name implements Format.
func (JSON) Name() string { return "json" }

// Parse refuses a key that is there twice, since programs differ on which one counts.
func (JSON) Parse(text []byte) (Table, error) {
	tree, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	for node := range tree.All() {
		seen := map[string]bool{}
		for _, key := range keysOf(node) {
			if seen[key] {
				return nil, fmt.Errorf("the key %.60q is there twice", key)
			}
			seen[key] = true
		}
	}
	tree.Standardize()
	var root Table
	if tree.Value.Kind() != '{' || decodeJSON(tree.Pack(), &root) != nil {
		return nil, errors.New("it is not a JSON object")
	}
	return root, nil
}

// Set implements Format.
func (JSON) Set(text []byte, at Path, value any) ([]byte, error) {
	return editJSON(text, at, func(c *container, i int) error { return c.set(i, at[len(at)-1], value) })
}

// Delete implements Format.
func (JSON) Delete(text []byte, at Path) ([]byte, error) {
	return editJSON(text, at, func(c *container, i int) error { c.delete(i); return nil })
}

// maxNesting keeps a recursive parser within its stack.
const maxNesting = 10_000

var jsonPlace = lazy.Regexp(`line \d+, column \d+`)

func parseJSON(text []byte) (hujson.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	if depth(text) > maxNesting {
		return hujson.Value{}, errors.New("it is nested too deeply")
	}
	tree, err := hujson.Parse(text)
	if err != nil { // Its own message may quote a secret.
		return tree, fmt.Errorf("%s: it is not JSON", jsonPlace().FindString(err.Error()))
	}
	return tree, nil
}

// depth is a rough one: it counts the brackets in strings too.
func depth(text []byte) (deepest int) {
	open := 0
	for _, c := range text {
		switch c {
		case '[', '{':
			open++
			deepest = max(deepest, open)
		case ']', '}':
			open = max(0, open-1)
		}
	}
	return deepest
}

func keysOf(node *hujson.Value) (keys []string) {
	if object, ok := node.Value.(*hujson.Object); ok {
		for _, member := range object.Members {
			keys = append(keys, member.Name.Value.(hujson.Literal).String())
		}
	}
	return keys
}

// editJSON calls edit with the path's parent and the place in it, which for a new key
// is the end.
func editJSON(text []byte, at Path, edit func(*container, int) error) ([]byte, error) {
	tree, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	root := open(&tree)
	unit := "  "
	if indent, broken := root.indent(); broken {
		unit = indent
	}
	node, outer := &tree, ""
	for i, key := range at {
		c := open(node)
		c.unit, c.outer = unit, outer
		place := slices.Index(keysOf(node), key)
		if !c.object {
			place, _ = strconv.Atoi(key)
		} else if place < 0 {
			place = len(c.members)
		}
		if i == len(at)-1 {
			err = edit(c, place)
			c.store(node)
			break
		}
		if indent, broken := c.indent(); broken {
			outer = indent
		}
		node = c.child(node, place)
	}
	return tree.Pack(), err
}

// container is an object, or a list as one whose members have no names.
type container struct {
	object  bool
	members []hujson.ObjectMember
	// closing is the space and comments before the closing bracket.
	closing hujson.Extra
	// outer is the indent of the line on which it opens, and unit is one level more.
	outer, unit string
}

func open(node *hujson.Value) *container {
	if object, ok := node.Value.(*hujson.Object); ok {
		return &container{object: true, members: object.Members, closing: object.AfterExtra}
	}
	list := node.Value.(*hujson.Array)
	c := &container{closing: list.AfterExtra}
	for _, item := range list.Elements {
		c.members = append(c.members, hujson.ObjectMember{Value: item})
	}
	return c
}

func (c *container) child(node *hujson.Value, i int) *hujson.Value {
	if c.object {
		return &c.members[i].Value
	}
	return &node.Value.(*hujson.Array).Elements[i]
}

func (c *container) store(node *hujson.Value) {
	if c.object {
		node.Value = &hujson.Object{Members: c.members, AfterExtra: c.closing}
		return
	}
	list := &hujson.Array{AfterExtra: c.closing}
	for _, member := range c.members {
		list.Elements = append(list.Elements, member.Value)
	}
	node.Value = list
}

// before is the space and comments ahead of a member, or of the closing bracket.
func (c *container) before(i int) *hujson.Extra {
	switch {
	case i == len(c.members):
		return &c.closing
	case c.object:
		return &c.members[i].Name.BeforeExtra
	}
	return &c.members[i].Value.BeforeExtra
}

// indent is that of the last member, if it begins a line.
func (c *container) indent() (indent string, broken bool) {
	if len(c.members) == 0 {
		return "", false
	}
	_, space := splitComments(*c.before(len(c.members) - 1))
	_, indent, broken = strings.Cut(space, "\n")
	return indent[strings.LastIndexByte(indent, '\n')+1:], broken
}

// splitComments parts comments from the white space that follows the last of them.
func splitComments(extra hujson.Extra) (comments, space string) {
	comments = strings.TrimRight(string(extra), " \t\r\n")
	return comments, string(extra[len(comments):])
}

func (c *container) set(i int, key string, value any) error {
	indent, broken := c.indent()
	if len(c.members) == 0 {
		indent, broken = c.outer+c.unit, true
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if broken {
		encoder.SetIndent(indent, c.unit)
	}
	if err := encoder.Encode(value); err != nil {
		return err
	}
	parsed, err := hujson.Parse(text.Bytes())
	if err != nil {
		return err
	}
	if i < len(c.members) {
		c.members[i].Value.Value = parsed.Value
		return nil
	}

	member := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(key)}, Value: hujson.Value{Value: parsed.Value}}
	member.Value.BeforeExtra = hujson.Extra(" ")
	comments, space := splitComments(c.closing) // A comment stays beside the member that it followed.
	lead := " "
	if broken || comments != "" {
		lead = "\n" + indent
	}
	if i == 0 {
		space = "\n" + c.outer
	} else if c.members[i-1].Value.AfterExtra != nil { // which is how hujson marks a trailing comma
		member.Value.AfterExtra = hujson.Extra{}
	}
	c.members, c.closing = append(c.members, member), hujson.Extra(space)
	*c.before(i) = hujson.Extra(comments + lead)
	return nil
}

// delete keeps the comments around the member.
func (c *container) delete(i int) {
	comments, space := splitComments(*c.before(i))
	trailingComma := c.members[len(c.members)-1].Value.AfterExtra != nil
	c.members = slices.Delete(c.members, i, i+1)
	next := string(*c.before(i))
	if comments != "" && !strings.HasPrefix(strings.TrimLeft(next, " \t\r"), "\n") {
		comments += "\n"
	}
	if i == 0 && len(c.members) > 0 && comments == "" && next == " " {
		next = space // The next one is now the first on its line.
	}
	if len(c.members) == 0 && strings.TrimSpace(comments+next) == "" {
		next = ""
	}
	*c.before(i) = hujson.Extra(comments + next)
	if len(c.members) == 0 {
		return
	}
	last := &c.members[len(c.members)-1].Value
	if !trailingComma {
		c.closing, last.AfterExtra = slices.Concat(last.AfterExtra, c.closing), nil
	} else if last.AfterExtra == nil {
		last.AfterExtra = hujson.Extra{}
	}
}
