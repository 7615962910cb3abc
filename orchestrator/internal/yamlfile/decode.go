// Package yamlfile reads the YAML files that an operator writes. It walks the nodes
// itself, so that each error has its line and each unknown key its nearest known one.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// maxValues keeps aliases from making much work of a small file.
const maxValues = 200_000

// A File is one that is being read.
type File struct {
	// Kind is what messages call it, and Version is the newest of its format.
	Kind, Path string
	Version    Count
	// Lines gets the line of each value, by its dotted name.
	Lines map[string]int

	root   reflect.Type
	values int
}

// Item is the name of a list's member in Lines.
func Item(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

// Decode reads data over what target has. The fields of T are tagged with their `key`,
// and are structs, maps, slices, strings, scalars, or a yaml.Node for another's parser.
func Decode[T any](f *File, data []byte, target *T) error {
	f.root = reflect.TypeFor[T]()
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for seen := false; ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return problem.Input("%s is not valid YAML: %s", f.Path, strings.TrimPrefix(err.Error(), "yaml: ")).
				Hint("indent with plain spaces, not tabs; quote a value that starts with * or !; save the file as UTF-8")
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if seen {
			return f.OnLine(root.Line, problem.Input("a second YAML document starts here").Hint("remove the --- above it"))
		}
		seen = true
		if err := f.checkVersion(root); err != nil {
			return err
		}
		if err := f.decode("", root, reflect.ValueOf(target).Elem()); err != nil {
			return err
		}
	}
}

// checkVersion comes first, as a newer format's keys would look like typos.
func (f *File) checkVersion(root *yaml.Node) error {
	for i := 0; root.Kind == yaml.MappingNode && i+1 < len(root.Content); i += 2 {
		var version Count
		value := root.Content[i+1]
		if ToKeyword(root.Content[i].Value) == "version" && version.Set(value.Value) == nil && version > f.Version {
			return f.OnLine(value.Line, problem.Input("%s version %d is newer than this program's %d", f.Kind, version, f.Version).
				Hint("upgrade sequester"))
		}
	}
	return nil
}

func (f *File) decode(name string, node *yaml.Node, target reflect.Value) error {
	line := node.Line
	if f.values++; f.values > maxValues {
		return f.OnLine(line, problem.Input("the %s has over %d values", f.Kind, maxValues).Hint("use fewer aliases"))
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		return f.OnLine(line, problem.Input("YAML reads %s as a tag", node.Tag).Hint("put the value in quotes"))
	}
	isList := target.Kind() == reflect.Slice
	isMapping := target.Kind() == reflect.Struct || target.Kind() == reflect.Map
	if isNull(node) && (isList || isMapping) {
		return nil
	}
	f.Lines[name] = line

	switch {
	case target.Type() == reflect.TypeFor[yaml.Node]():
		target.Set(reflect.ValueOf(*node))
		return nil
	case isList:
		return f.decodeList(name, node, target)
	case isMapping && node.Kind == yaml.MappingNode:
		return f.decodeMapping(name, node, target)
	case isMapping:
		return f.wrongShape(name, line, "a set of `key: value` lines")
	case node.Kind != yaml.ScalarNode:
		return f.wrongShape(name, line, "a single value")
	case isNull(node) || strings.TrimSpace(node.Value) == "": // As from a template whose variable was unset.
		return f.OnLine(line, problem.Input("%s has no value", name).Hint("give it one, or remove the line for the default"))
	}
	if s, ok := target.Addr().Interface().(scalar); !ok {
		target.SetString(node.Value)
	} else if err := s.Set(node.Value); err != nil {
		return f.wrongShape(name, line, fmt.Sprintf("%v, not %q", err, safetext.Clip(node.Value, 40)))
	}
	return nil
}

// decodeList also takes a single value, as a list of one.
func (f *File) decodeList(name string, node *yaml.Node, target reflect.Value) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = slices.DeleteFunc(slices.Clone(node.Content), isNull)
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, child := range items {
		if err := f.decode(Item(name, i), child, target.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) decodeMapping(name string, node *yaml.Node, target reflect.Value) error {
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
	}
	firstLine := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, line := canonicalKey(pair[0].Value, target.Type()), pair[0].Line
		child := strings.TrimPrefix(name+"."+key, ".")
		if first, again := firstLine[key]; again {
			return f.OnLine(line, problem.Input("%s is already set on line %d", child, first).Hint("merge the two"))
		}
		firstLine[key] = line

		if target.Kind() == reflect.Map {
			value := reflect.New(target.Type().Elem()).Elem()
			if err := f.decode(child, pair[1], value); err != nil {
				return err
			}
			f.Lines[child] = line
			target.SetMapIndex(reflect.ValueOf(key).Convert(target.Type().Key()), value)
			continue
		}
		known := KeysOf(target.Type())
		field := slices.Index(known, key)
		if field < 0 {
			return f.OnLine(line, f.unknownKey(pair[0].Value, known))
		}
		if err := f.decode(child, pair[1], target.Field(field)); err != nil {
			return err
		}
	}
	return nil
}

// canonicalKey forgives letter case and dashes, except in the user's own names.
func canonicalKey(key string, mapping reflect.Type) string {
	switch {
	case mapping.Kind() == reflect.Struct:
		return strings.ReplaceAll(string(ToKeyword(key)), "-", "_")
	case mapping.Key() == reflect.TypeFor[Keyword]():
		return string(ToKeyword(key))
	}
	return key
}

// KeysOf lists a section's keys by field index; fields without one come last.
func KeysOf(section reflect.Type) []string {
	var keys []string
	for field := range section.Fields() {
		if key := field.Tag.Get("key"); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func (f *File) unknownKey(key string, known []string) error {
	err := problem.Input("unknown key %q; did you mean %q?", safetext.Clip(key, 60), nearest(key, known))
	for section := range f.root.Fields() {
		if section.Type.Kind() == reflect.Struct && slices.Contains(KeysOf(section.Type), key) {
			err = err.Hint("%q is a key of the section %q; check the indentation", key, section.Tag.Get("key"))
		}
	}
	return err.Hint("the keys here are %s", strings.Join(known, ", "))
}

func (f *File) wrongShape(name string, line int, want string) error {
	if name == "" {
		name = "the " + f.Kind
	}
	return f.OnLine(line, fmt.Errorf("%s must be %s", name, want))
}

// OnLine says where in the file err is.
func (f *File) OnLine(line int, err error) error {
	return problem.Input("%s, line %d: %w", f.Path, line, err)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }
