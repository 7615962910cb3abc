package document

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sequester/sequester/internal/lazy"
)

// TOML is edited a statement at a time: a header, or a key with its value.
type TOML struct{}

// Name implements Format.
func (TOML) Name() string { return "toml" }

// Parse implements Format.
func (TOML) Parse(text []byte) (Table, error) {
	root := Table{}
	err := toml.Unmarshal(text, &root)
	if located := (*toml.DecodeError)(nil); errors.As(err, &located) { // Its own message may quote a secret.
		line, column := located.Position()
		return nil, fmt.Errorf("line %d, column %d: it is not TOML, or repeats a key", line, column)
	}
	return root, err
}

// Set implements Format.
func (t TOML) Set(text []byte, at Path, value any) ([]byte, error) {
	all := statementsOf(text)
	if holder := all.holding(at); holder != nil {
		return t.rewrite(text, *holder, func(root Table) (any, error) { return With(root, at, value) })
	}
	if old := all.under(at); len(old) > 0 {
		if old[0].header && hasHeaders(value) {
			place := old[0].start
			rest, removed := old.cut(text)
			return insertSections(rest, place-removed, all.spell(at), all.isItem(at), value)
		}
		text, _ = old.cut(text)
		all = statementsOf(text)
	}
	if hasHeaders(value) {
		return insertSections(text, len(text), all.spell(at), all.isItem(at), value)
	}
	section, end, found := all.sectionFor(at)
	if !found {
		return insertSections(text, len(text), all.spell(at[:len(at)-1]), false, Table{at[len(at)-1]: value})
	}
	line, err := keyValue(at[len(section):], value)
	return insert(text, end, line), err
}

// Delete implements Format.
func (t TOML) Delete(text []byte, at Path) ([]byte, error) {
	all := statementsOf(text)
	if holder := all.holding(at); holder != nil && len(holder.at) < len(at) {
		return t.rewrite(text, *holder, func(root Table) (any, error) { return Without(root, at), nil })
	}
	text, _ = all.under(at).cut(text)
	return text, nil
}

// rewrite gives a key its new value on one line. Comments from within the old value go
// above it.
func (t TOML) rewrite(text []byte, s statement, change func(Table) (any, error)) ([]byte, error) {
	root, err := t.Parse(text)
	if err != nil {
		return nil, err
	}
	changed, err := change(root)
	if err != nil {
		return nil, err
	}
	value, _ := Find(changed, s.at)
	written, err := inline(value)
	return slices.Concat(text[:s.start], []byte(s.comments), text[s.start:s.value], []byte(written), text[s.valueEnd:]), err
}

// statement has offsets into the text. From start to end are its whole lines.
type statement struct {
	at, section                 Path
	header, listed              bool
	start, value, valueEnd, end int
	// comments are those within its value.
	comments string
}

type statements []statement

// statementsOf takes text that is known to parse.
func statementsOf(text []byte) (all statements) {
	parser := unstable.Parser{KeepComments: true}
	parser.Reset(text)
	var section Path
	items := map[string]int{} // how many each list of tables has so far
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.Comment {
			continue
		}
		s := statement{header: node.Kind != unstable.KeyValue, listed: node.Kind == unstable.ArrayTable}
		if !s.header {
			s.at = section
		}
		keyEnd := 0
		for keys := node.Key(); keys.Next(); {
			key := keys.Node()
			s.at, keyEnd = s.at.Child(string(key.Data)), int(key.Raw.Offset+key.Raw.Length)
			list := fmt.Sprintf("%q", []string(s.at))
			if s.listed && keys.IsLast() {
				items[list]++
			}
			if items[list] > 0 {
				s.at = s.at.Item(items[list] - 1)
			}
		}
		s.start, s.valueEnd = bytes.LastIndexByte(text[:keyEnd], '\n')+1, keyEnd
		if s.header {
			section = s.at
		} else {
			s.value = len(text) - len(bytes.TrimLeft(text[keyEnd:], " \t="))
			s.valueEnd, s.comments = int(node.Raw.Offset+node.Raw.Length), commentsIn(node.Value())
		}
		_, rest, _ := bytes.Cut(text[s.valueEnd:], []byte("\n"))
		s.section, s.end = section, len(text)-len(rest)
		all = append(all, s)
	}
	return all
}

func commentsIn(node *unstable.Node) (lines string) {
	if node.Kind == unstable.Comment {
		lines = string(node.Data) + "\n"
	}
	for children := node.Children(); children.Next(); {
		lines += commentsIn(children.Node())
	}
	return lines
}

func startsWith(path, prefix Path) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// holding returns the key whose value is, or contains, the one at a path.
func (all statements) holding(at Path) *statement {
	for _, s := range all {
		if !s.header && startsWith(at, s.at) {
			return &s
		}
	}
	return nil
}

func (all statements) under(at Path) statements {
	return slices.DeleteFunc(slices.Clone(all), func(s statement) bool { return !startsWith(s.at, at) })
}

// isItem reports whether a path ends with an index into a list of tables.
func (all statements) isItem(at Path) bool {
	return slices.ContainsFunc(all, func(s statement) bool {
		return s.listed && len(s.at) == len(at) && startsWith(s.at, at[:len(at)-1])
	})
}

// spell returns a path as a header has it, without indices.
func (all statements) spell(at Path) (keys Path) {
	for i, key := range at {
		if !all.isItem(at[:i+1]) {
			keys = append(keys, key)
		}
	}
	return keys
}

// sectionFor finds where the siblings of a new key are, and the end of the last one.
func (all statements) sectionFor(at Path) (section Path, end int, found bool) {
	parent := at[:len(at)-1]
	for _, s := range all.under(parent) {
		if len(s.section) <= len(parent) {
			section, end, found = s.section, s.end, true
		}
	}
	return section, end, found || len(parent) == 0
}

// cut removes statements, and the blank line above each header. It returns too how much
// went from ahead of the first.
func (all statements) cut(text []byte) (rest []byte, ahead int) {
	for _, s := range slices.Backward(all) {
		ahead = 0
		if s.header && bytes.HasSuffix(text[:s.start], []byte("\n\n")) {
			ahead = 1
		}
		text = slices.Concat(text[:s.start-ahead], text[s.end:])
	}
	return text, ahead
}

func insert(text []byte, place int, lines string) []byte {
	if place > 0 && text[place-1] != '\n' {
		lines = "\n" + lines
	}
	return slices.Concat(text[:place], []byte(lines), text[place:])
}

func insertSections(text []byte, place int, keys Path, listed bool, value any) ([]byte, error) {
	lines, err := sections(keys, listed, value)
	if place == 0 {
		lines = strings.TrimPrefix(lines, "\n")
	}
	return insert(text, place, lines), err
}

// hasHeaders is true of a table, and of a list of tables.
func hasHeaders(value any) bool {
	if list, ok := value.(List); ok {
		return len(list) > 0 && !slices.ContainsFunc(list, func(item any) bool { _, ok := item.(Table); return !ok })
	}
	_, ok := value.(Table)
	return ok
}

// sections writes a value that hasHeaders.
func sections(keys Path, listed bool, value any) (string, error) {
	var own, nested string
	var errs []error
	add := func(to *string) func(string, error) {
		return func(text string, err error) { *to, errs = *to+text, append(errs, err) }
	}
	table, isTable := value.(Table)
	if !isTable {
		for _, item := range value.(List) {
			add(&nested)(sections(keys, true, item))
		}
		return nested, errors.Join(errs...)
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if hasHeaders(table[key]) {
			add(&nested)(sections(keys.Child(key), false, table[key]))
		} else {
			add(&own)(keyValue(Path{key}, table[key]))
		}
	}
	switch {
	case listed:
		own = "\n[[" + dotted(keys) + "]]\n" + own
	case own != "" || nested == "":
		own = "\n[" + dotted(keys) + "]\n" + own
	}
	return own + nested, errors.Join(errs...)
}

func keyValue(keys Path, value any) (string, error) {
	written, err := inline(value)
	return dotted(keys) + " = " + written + "\n", err
}

var bareKey = lazy.Regexp(`^[A-Za-z0-9_-]+$`)

func dotted(keys Path) string {
	words := slices.Clone(keys)
	for i, key := range keys {
		if !bareKey().MatchString(key) {
			words[i] = quoted(key)
		}
	}
	return strings.Join(words, ".")
}

// quoted writes a basic string, which is how most people write one.
func quoted(s string) string {
	var text strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			text.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&text, `\u%04X`, r)
		default:
			text.WriteRune(r)
		}
	}
	return `"` + text.String() + `"`
}

func inline(value any) (string, error) {
	if s, ok := value.(string); ok {
		return quoted(s), nil
	}
	var text strings.Builder
	err := toml.NewEncoder(&text).SetTablesInline(true).Encode(Table{"v": value})
	return strings.TrimSpace(strings.TrimPrefix(text.String(), "v = ")), err
}
