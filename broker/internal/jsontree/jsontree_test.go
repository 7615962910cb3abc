package jsontree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) *Value {
	t.Helper()
	root, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return root
}

func TestParseRefusesAmbiguousJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":1,"a":2}`:             "repeats a name",
		`{"a":1,"\u0061":2}`:        "repeats a name",
		`{"x":[{"a":1,"a":1}]}`:     "repeats a name",
		"{\"a\":\"\xff\"}":          "not valid",
		`{"a":"\ud800"}`:            "not valid",
		"\uFEFF{}":                  "not valid",
		"{\x00}\x00":                "not valid",
		`{"a":1,}`:                  "not valid",
		`{"a":NaN}`:                 "not valid",
		`{"a":1/**/}`:               "not valid",
		`{"a":[1}`:                  "not valid",
		`{"a":`:                     "not valid",
		`{}{}`:                      "more data",
		"{}\x00":                    "more data",
		`[]`:                        "not an object",
		` `:                         "empty",
		strings.Repeat("[", 100000): "nested more than",

		`{"a":[` + strings.Repeat("0,", maxValues) + `0]}`: "more than 250000 values",
	} {
		if _, err := Parse([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q: err = %v, want %q", text, err, want)
		}
	}
}

func TestLookupRefusesLookAlikeNames(t *testing.T) {
	for _, name := range []string{
		"MAX_TOKENS", "Max_Tokens", "maxTokens", "max-tokens", "_max_tokens", "maxtokens",
		`max_token\u0073`, `max_tokens\u0000`, "max_to\u212aens", "max_token\u017f", "max_tokens ",
	} {
		root := mustParse(t, `{"`+name+`":1}`)
		if root.Get("max_tokens") != nil || root.Err() == nil {
			t.Errorf("%q passed", name)
		}
	}

	root := mustParse(t, `{"max":1,"max_tokens_2":1,"camelCase":1,"max_tokens":7,"schema":{"URL":1,"url":1,"é":1}}`)
	if root.Get("max_tokens").Count() != 7 || root.Get("schema") == nil || root.Err() != nil {
		t.Errorf("harmless names: %v", root.Err())
	}
}

func TestLookupCoercesNothing(t *testing.T) {
	count := func(v *Value) { v.Count() }
	for _, test := range []struct {
		value string
		read  func(*Value)
	}{
		{`"true"`, func(v *Value) { v.Bool() }},
		{`1`, func(v *Value) { v.Bool() }},
		{`1`, func(v *Value) { v.Text() }},
		{`{}`, func(v *Value) { v.Items() }},
		{`[]`, func(v *Value) { v.Get("a") }},
		{`{"a":null}`, func(v *Value) { v.Need("a") }},
		{`"2"`, count}, {`2.0`, count}, {`2e0`, count}, {`-1`, count}, {`9223372036854775808`, count},
	} {
		root := mustParse(t, `{"list":[0,{"v":`+test.value+`}]}`)
		test.read(root.Get("list").Items()[1].Get("v"))
		root.Fault("a later fault")
		if err := fmt.Sprint(root.Err()); !strings.HasPrefix(err, "list[1].v ") {
			t.Errorf("%s: err = %s", test.value, err)
		}
	}
}

func TestEditsKeepOtherBytes(t *testing.T) {
	const text = `{"z": [1.50, "\u00e9"], "n": 5, "gone": 1, "options": null}`
	root := mustParse(t, text)
	if root.SetCount("n", 5); string(root.Bytes()) != text {
		t.Errorf("an edit that changes nothing gives %s", root.Bytes())
	}
	root.SetCount("n", 3)
	root.Delete("gone")
	root.Ensure("options").SetBool("on", true)
	root.SetBool("new", false)
	if got, want := string(root.Bytes()), `{"z":[1.50, "\u00e9"],"n":3,"options":{"on":true},"new":false}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestStringsDecodeWhereverTheirEscapesFall(t *testing.T) {
	pieces := []string{"a", "]", "[[[", "é", "\u071c", "seven b", `\\`, `\"`, `\/`, `\b`, `\f`, `\n`, `\r`, `\t`, `\u0000`, `\u005c`, `\uFFFF`, `\ud83d\ude00`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		quoted := []byte{'"'}
		for range random.IntN(16) {
			quoted = append(quoted, pieces[random.IntN(len(pieces))]...)
		}
		quoted = append(quoted, '"')
		var want string
		if err := json.Unmarshal(quoted, &want); err != nil || unquote(quoted) != want {
			t.Fatalf("%s is %q, want %q (%v)", quoted, unquote(quoted), want, err)
		}
	}
}

// FuzzParse checks that encoding/json reads what was accepted as this package
// does, also after an edit.
func FuzzParse(f *testing.F) {
	f.Add([]byte(` {"a" : [1e3, true, null, {"b":"\n\ud83d\ude00"}], "MODEL":"x"} `))
	f.Add([]byte(`{"model":"m","":{}}`))
	f.Add([]byte(`{"model":"\"\\\/\b\f\n\r\t\u0000\u00E9\uFFFFé\\u0041"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := Parse(data)
		if err != nil {
			return
		}
		want := decode(t, data)
		if got := generic(t, root); !reflect.DeepEqual(got, any(want)) {
			t.Fatalf("read %#v, want %#v", got, want)
		}
		var lenient struct{ Model string }
		if model := root.Get("model").Text(); root.Err() == nil {
			if err := json.Unmarshal(data, &lenient); err != nil || lenient.Model != model {
				t.Fatalf("model is %q here and %q there (%v)", model, lenient.Model, err)
			}
		}
		root.SetBool("store", false)
		if want["store"] = false; root.Err() == nil && !reflect.DeepEqual(decode(t, root.Bytes()), want) {
			t.Fatalf("edited to %s", root.Bytes())
		}
	})
}

func decode(t *testing.T, data []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil || !json.Valid(data) {
		t.Fatalf("%q is not JSON: %v", data, err)
	}
	return object
}

func generic(t *testing.T, v *Value) any {
	switch v.raw[0] {
	case '{':
		object := map[string]any{}
		for _, member := range v.children {
			var name string
			if err := json.Unmarshal([]byte(`"`+string(member.name)+`"`), &name); err != nil {
				t.Fatal(err)
			}
			object[name] = generic(t, member)
		}
		return object
	case '[':
		items := []any{}
		for _, item := range v.Items() {
			items = append(items, generic(t, item))
		}
		return items
	case '"':
		return v.Text()
	case 't', 'f':
		return v.Bool()
	case 'n':
		return nil
	}
	return json.Number(v.raw)
}
