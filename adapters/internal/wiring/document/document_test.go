package document

import (
	"strings"
	"testing"
)

func parse(t *testing.T, format Format, text string) *Document {
	t.Helper()
	d, err := Parse(format, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func at(path string) Path { return strings.Split(path, "/") }

func TestAnAdditionChangesNothingElseAndIsUndoneToTheByte(t *testing.T) {
	hook := Table{"hooks": List{Table{"command": `a "b"`}}}
	for _, c := range []struct {
		format       Format
		before, path string
		value        any
		after        string
	}{
		{JSON{}, "{}\n", "a", Table{"b": 1}, "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"},
		{JSON{}, "{\n\t\"z\": 1 // why\n}", "a", List{"<"}, "{\n\t\"z\": 1, // why\n\t\"a\": [\n\t\t\"<\"\n\t]\n}"},
		{JSON{}, `{"z": [1, 2,], "y": 1e400}`, "z/2", 3, `{"z": [1, 2, 3,], "y": 1e400}`},
		{JSON{}, "\uFEFF{\r\n  \"z\": {}\r\n}\r\n", "z/a", true, "\uFEFF{\r\n  \"z\": {\r\n    \"a\": true\r\n  }\r\n}\r\n"},
		{TOML{}, "", "a", "x", "a = \"x\"\n"},
		{TOML{}, "z = 1 # why\n\n# next\n[t]\ny = 2\n", "a", "x", "z = 1 # why\na = \"x\"\n\n# next\n[t]\ny = 2\n"},
		{TOML{}, "t.y = '''\n[t]\n'''\nz = nan\n", "t/a", 1, "t.y = '''\n[t]\n'''\nt.a = 1\nz = nan\n"},
		{TOML{}, "t = {y = 2} # why\n", "t/a", 1, "t = {a = 1, y = 2} # why\n"},
		{TOML{}, "\uFEFF[t.u]\r\ny = 2\r\n", "t/a.b", Table{"c": true}, "\uFEFF[t.u]\r\ny = 2\r\n\r\n[t.\"a.b\"]\r\nc = true\r\n"},
		{
			TOML{}, "[[h]]\n[[h.hooks]]\ncommand = 'x'\n[z]\ny = 1\n", "h/1", hook,
			"[[h]]\n[[h.hooks]]\ncommand = 'x'\n[z]\ny = 1\n\n[[h]]\n\n[[h.hooks]]\ncommand = \"a \\\"b\\\"\"\n",
		},
		{Text{}, "", Whole, "x\n", "x\n"},
	} {
		d := parse(t, c.format, c.before)
		if err := d.Set(at(c.path), c.value); err != nil || string(d.Bytes()) != c.after {
			t.Errorf("%q became %q, %v; want %q", c.before, d.Bytes(), err, c.after)
		}
		if err := d.Delete(at(c.path)); err != nil || string(d.Bytes()) != c.before {
			t.Errorf("%q came back as %q, %v", c.before, d.Bytes(), err)
		}
	}
}

func TestAReplacementStaysInPlaceWithItsComments(t *testing.T) {
	for _, c := range []struct {
		format       Format
		before, path string
		value        any
		after        string
	}{
		{JSON{}, `{/*a*/"a": /*b*/ 1 /*c*/, "z": 2}`, "a", "x", `{/*a*/"a": /*b*/ "x" /*c*/, "z": 2}`},
		{JSON{}, `{"a": null}`, "a/b", 1, `{"a": {"b":1}}`},
		{TOML{}, "  a  =  'old' # why\nz = 1", "a", "x", "  a  =  \"x\" # why\nz = 1"},
		{TOML{}, "a = [\n 1, # one\n 2,\n]\n", "a/1", 3, "# one\na = [1, 3]\n"},
		{TOML{}, "z = 1\n\n[[h]]\na = 1\n\n[[h]]\na = 2\n", "h/0", Table{"b": 3}, "z = 1\n\n[[h]]\nb = 3\n\n[[h]]\na = 2\n"},
		{TOML{}, "[t.u]\ny = 2", "t/a", 1, "[t.u]\ny = 2\n\n[t]\na = 1\n"},
	} {
		d := parse(t, c.format, c.before)
		if err := d.Set(at(c.path), c.value); err != nil || string(d.Bytes()) != c.after {
			t.Errorf("%q became %q, %v; want %q", c.before, d.Bytes(), err, c.after)
		}
	}
}

func TestWhatCannotBeReadIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{JSON{}, "{\n\"key\": sk-secret}", "line 2"},
		{JSON{}, `{"a": {"b": 1, "\u0062": 2}}`, "twice"},
		{JSON{}, `[]`, "not a JSON object"},
		{JSON{}, `null`, "not a JSON object"},
		{JSON{}, strings.Repeat("[", 1<<20), "too deeply"},
		{JSON{}, "\xff\xfe{\x00}\x00", "not UTF-8"},
		{TOML{}, "a = 1\nkey = sk-secret", "line 2"},
		{TOML{}, "a = 1\na = 2", "line 2"},
	} {
		if _, err := Parse(c.format, []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: %v", c.text, err)
		}
	}
}

// careless loses the rest of the file.
type careless struct{ JSON }

func (c careless) Set(_ []byte, at Path, value any) ([]byte, error) {
	return c.JSON.Set(nil, at, value)
}

func TestAnEditThatMeansSomethingElseIsNotKept(t *testing.T) {
	const before = `{"a": "text"}`
	d := parse(t, careless{}, before)
	for _, err := range []error{d.Set(at("b"), 1), d.Set(at("a/b"), 1), d.Append(at("a"), 1)} {
		if err == nil || string(d.Bytes()) != before {
			t.Errorf("%q, %v", d.Bytes(), err)
		}
	}
}

func FuzzEdit(f *testing.F) {
	f.Add("{\"a\": [1, {\"b\": 2}], // c\n}", "a/1/b")
	f.Add("a.b = [1, # c\n{d = 2}]\n[[e]]\n[[e.f]]\ng = 1\n[e.h]", "e/0/f")
	f.Fuzz(func(t *testing.T, text, path string) {
		for _, format := range []Format{JSON{}, TOML{}} {
			d, err := Parse(format, []byte(text))
			if err != nil {
				continue
			}
			value := Table{"k": List{Table{"v": path}}}
			if d.Set(at(path), value) != nil {
				if string(d.Bytes()) != text {
					t.Fatalf("a failed edit left %q", d.Bytes())
				}
				continue
			}
			if got, _ := parse(t, format, string(d.Bytes())).Get(at(path)); !Equal(got, value) {
				t.Fatalf("%q holds %v", d.Bytes(), got)
			}
			if d.Delete(at(path)) == nil {
				parse(t, format, string(d.Bytes()))
			}
		}
	})
}
