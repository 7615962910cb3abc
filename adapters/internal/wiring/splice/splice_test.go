package splice

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
)

type example struct {
	name         string
	syntax       document.Format
	before, want string // a text, and its new meaning as JSON
	after        string
	oneWay       bool // going back does not give the very same text
}

func examples() []example {
	const hook = `{"hooks": {"pre": [{"command": "x"}]}}`
	return []example{
		{"empty file", YAML, "", hook, "hooks:\n  pre:\n    - command: x\n", false},
		{"only comments", YAML, "---\n# soon\n", `{"a": 1}`, "---\n# soon\na: 1\n", false},
		{"empty braces", YAML, "hooks: {}  # none\n", hook, "hooks:  # none\n  pre:\n    - command: x\n", true},
		{"null", YAML, "hooks:\n# end\n", hook, "hooks:\n  pre:\n    - command: x\n# end\n", false},
		{"tilde", YAML, "hooks: ~\n", hook, "hooks:\n  pre:\n    - command: x\n", true},
		{"as Python writes lists", YAML, "a:\n- b: 1\n  c: 2\nz: 0\n", `{"a": [{"b": 1, "c": 2}, {"d": 3}], "z": 0}`, "a:\n- b: 1\n  c: 2\n- d: 3\nz: 0\n", false},
		{"first in a list", YAML, "a:\n  - b # mine\n", `{"a": ["x", "b"]}`, "a:\n  - x\n  - b # mine\n", false},
		{"four spaces", YAML, "a:\n    b: 1\n", `{"a": {"b": 1, "c": {"d": 10000000}}}`, "a:\n    b: 1\n    c:\n        d: 10000000\n", false},
		{"quotes stay", YAML, "a: \"é\" # c\nb: 'it''s'\n", `{"a": "x", "b": "w"}`, "a: \"x\" # c\nb: 'w'\n", false},
		{"flow", YAML, "a: {b: [1], c: d}\n", `{"a": {"b": [1, "x, y"], "c": "d", "e": {"f": null}}}`, "a: {b: [1, 'x, y'], c: d, e: {f: null}}\n", false},
		{"after a block scalar", YAML, "a:\n  s: |\n    one\n\n    # two\n\n# next\n", `{"a": {"s": "one\n\n# two\n", "t": 1}}`, "a:\n  s: |\n    one\n\n    # two\n  t: 1\n\n# next\n", false},
		{"folded by Python", YAML, "a: one\n  two\nb: \"x\\\n  \\ y\"", `{"a": "one two", "b": "x y", "c": "no"}`, "a: one\n  two\nb: \"x\\\n  \\ y\"\nc: \"no\"", false},
		{"old booleans", YAML, "a: off\non: yes\n", `{"a": false, "on": false}`, "a: off\non: false\n", true},
		{"other anchors", YAML, "a: &x [1]\nb: *x\n", `{"a": [1], "b": [1], "c": 2}`, "a: &x [1]\nb: *x\nc: 2\n", false},
		{"through an alias", YAML, "a: &x {k: 1}\nb: *x\n", `{"a": {"k": 1}, "b": {"k": 1, "l": 2}}`, "a: &x {k: 1}\nb:\n  k: 1\n  l: 2\n", true},
		{"over a merge", YAML, "a: &x {k: [1]}\nb:\n  <<: *x\n", `{"a": {"k": [1]}, "b": {"k": [1, 2]}}`, "a: &x {k: [1]}\nb:\n  <<: *x\n  k:\n    - 1\n    - 2\n", true},
		{"a merged scalar", YAML, "a: &x {k: 1}\nb:\n  <<: *x\n", `{"a": {"k": 1}, "b": {"k": 2}}`, "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n", true},
		{"last key", YAML, "a: # c\n  # d\n  b: 1\n", `{"a": {}}`, "a: {} # c\n  # d\n", true},
		{"key beside a dash", YAML, "a:\n- b: 1\n  c: 2\n", `{"a": [{"c": 2}]}`, "a:\n- c: 2\n", true},

		{"empty file", JSON5, "", `{"a": [1]}`, "{\n  \"a\": [\n    1\n  ]\n}\n", true},
		{"strict", JSON5, "{\n\t\"a\": 1\n}\n", `{"a": 1, "b": {"c": "<d>"}}`, "{\n\t\"a\": 1,\n\t\"b\": {\n\t\t\"c\": \"<d>\"\n\t}\n}\n", false},
		{"relaxed", JSON5, "// top\n{\n  a: 'x', // mine\n}", `{"a": "x", "b-c": 1, "d": 2}`, "// top\n{\n  a: 'x', // mine\n  \"b-c\": 1,\n  d: 2,\n}", false},
		{"comma before a comment", JSON5, "{\n  a: 1 // mine\n}", `{"a": 1, "b": 2}`, "{\n  a: 1, // mine\n  b: 2\n}", false},
		{"one line", JSON5, "{ a: [ 'x', ], default: +.5 }", `{"a": ["w", "x", "y"], "default": 0.5}`, `{ a: [ "w", 'x', "y", ], default: +.5 }`, false},
		{"empty object", JSON5, "{\n  a: {},\n}", `{"a": {"b": 1}}`, "{\n  a: {\n    b: 1\n  },\n}", false},
		{"escapes", JSON5, `{\u0061: '\x41\'\ud83d\ude00\` + "\n" + `\t'}`, `{"a": "A'😀\t", "b": 1}`, `{\u0061: '\x41\'\ud83d\ude00\` + "\n" + `\t', b: 1}`, false},

		{"add", Dotenv, "# keys\nexport A = 'x y' # c\n", `{"A": "x y", "B": "p q"}`, "# keys\nexport A = 'x y' # c\nB=\"p q\"\n", false},
		{"drop each", Dotenv, "K=1\nA=a#b # c\nnoise\nK=\"2\"\n", `{"A": "a#b"}`, "A=a#b # c\nnoise\n", true},
		{"put each", Dotenv, "K=1 # old\nK=\n", `{"K": "x"}`, "K=x # old\nK=x\n", true},
		{"inside quotes", Dotenv, "A='x\nK=1'\nK=2\n", `{"A": "x\nK=1"}`, "A='x\nK=1'\n", false},
	}
}

func meaningOf(t testing.TB, text string) document.Table {
	t.Helper()
	meaning, err := meaningIn(document.JSON{}, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return meaning
}

const bom = "\uFEFF"

func meaningIn(format document.Format, text []byte) (document.Table, error) {
	d, err := document.Parse(format, text)
	if err != nil {
		return nil, err
	}
	meaning, _ := d.Get(nil)
	return meaning.(document.Table), nil
}

func rewritten(format document.Format, text []byte, want document.Table) ([]byte, error) {
	d, err := document.Parse(format, text)
	if err != nil {
		return nil, err
	}
	err = d.Set(nil, want)
	return d.Bytes(), err
}

func TestRewrite(t *testing.T) {
	for _, e := range examples() {
		t.Run(e.syntax.Name()+"/"+e.name, func(t *testing.T) {
			e.check(t)
			if strings.Contains(e.before, "\n") && e.name != "inside quotes" {
				windows := strings.NewReplacer("\n", "\r\n")
				e.before, e.after = bom+windows.Replace(e.before), bom+windows.Replace(e.after)
				e.check(t)
			}
		})
	}
}

func (e example) check(t *testing.T) {
	t.Helper()
	after, err := rewritten(e.syntax, []byte(e.before), meaningOf(t, e.want))
	if err != nil || string(after) != e.after {
		t.Fatalf("got %q, %v\nwant %q", after, err, e.after)
	}
	old, _ := meaningIn(e.syntax, []byte(e.before))
	if back, err := rewritten(e.syntax, after, old); err != nil || !e.oneWay && string(back) != e.before {
		t.Errorf("going back gave %q, %v\nwant %q", back, err, e.before)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		syntax          document.Format
		text, want, why string
	}{
		{YAML, "a: &x {k: 1}\nb: *x\n", `{"a": {"k": 2}, "b": {"k": 1}}`, "share an anchor"},
		{YAML, "a: &x {k: 1}\nb: {<<: *x}\n", `{"a": {"k": 1}, "b": {}}`, "is defined elsewhere"},
		{YAML, "a: 1\n---\nb: 2\n", `{}`, "more than one"},
		{YAML, "a: 1\na: 2\n", `{}`, "already defined"},
		{YAML, "a:\n\tb: 1\n", `{}`, "line 2"},
		{YAML, "a: !!int secret\n", `{}`, "makes no sense"},
		{YAML, "- a\n", `{}`, "not a map"},
		{YAML, "\xff\xfea\x00", `{}`, "not UTF-8"},
		{YAML, strings.Repeat("#", maxSize+1), `{}`, "larger than 2 MiB"},
		{JSON5, "{\na: 1\nb: 2}", `{}`, "line 3: expected a comma or }"},
		{JSON5, "{a: 1, 'a': 2}", `{}`, `the key "a" only once`},
		{JSON5, "{a: sk_secret}", `{}`, "line 1: expected a value"},
		{JSON5, "{a: 01}", `{}`, "expected a value"},
		{JSON5, `{a: "\1"}`, `{}`, "expected a value"},
		{JSON5, "{} /* open", `{}`, "expected the end"},
		{JSON5, "[]", `{}`, "expected {"},
		{JSON5, "{a:" + strings.Repeat("[", 1000), `{}`, "less nesting"},
		{Dotenv, "", `{"A": 1}`, "can only be text"},
	} {
		if _, err := rewritten(c.syntax, []byte(c.text), meaningOf(t, c.want)); err == nil || !strings.Contains(err.Error(), c.why) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.why)
		}
	}
}

func FuzzYAML(f *testing.F)   { fuzz(f, YAML) }
func FuzzJSON5(f *testing.F)  { fuzz(f, JSON5) }
func FuzzDotenv(f *testing.F) { fuzz(f, Dotenv) }

// fuzz rewrites one text to mean what another does.
func fuzz(f *testing.F, syntax document.Format) {
	for _, e := range examples() {
		if e.syntax == syntax {
			f.Add([]byte(e.before), []byte(e.after))
			f.Add([]byte(e.after), []byte(e.before))
		}
	}
	f.Fuzz(func(t *testing.T, text, other []byte) {
		have, err := meaningIn(syntax, text)
		if err != nil {
			return
		}
		if same, err := rewritten(syntax, text, have); err != nil || string(same) != string(text) {
			t.Fatalf("no change gave %q, %v", same, err)
		}
		strict, err := meaningIn(document.JSON{}, text)
		if syntax == JSON5 && err == nil && !reflect.DeepEqual(have, strict) && !strings.Contains(string(text), `\u`) {
			t.Fatalf("read %v, and as JSON %v", have, strict)
		}
		want, err := meaningIn(syntax, other)
		if err != nil {
			return
		}
		if after, err := rewritten(syntax, text, want); err == nil {
			if got, err := meaningIn(syntax, after); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q means %v, %v; want %v", after, got, err, want)
			}
		}
	})
}
