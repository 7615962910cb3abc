package splice

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
)

// author makes up settings, and writes them in the many ways that people do.
type author struct {
	*rand.Rand
	count int
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *author) word() string {
	a.count++
	return fmt.Sprint(a.pick("k", "m", "z"), a.count)
}

func (a *author) text() string {
	return a.word() + a.pick("", "", " é", ": #", ", ]}", "'\"\\", "\nline", " // /*")
}

func (a *author) settings(depth int) map[string]any {
	members := map[string]any{}
	for range 1 + a.IntN(3) {
		members[a.word()] = a.value(depth - 1)
	}
	return members
}

func (a *author) value(depth int) any {
	switch n := a.IntN(7); {
	case depth > 0 && n < 3:
		return a.settings(depth)
	case depth > 0 && n < 5:
		return []any{a.value(depth - 1), a.text()}[a.IntN(2):]
	default:
		return []any{nil, true, int64(n), a.text(), a.text(), map[string]any{}, []any{}}[a.IntN(7)]
	}
}

// grown is v with more members in the collections that have some.
func (a *author) grown(v any) any {
	switch v := v.(type) {
	case map[string]any:
		more := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			more[key] = a.grown(v[key])
		}
		if len(v) > 0 && a.IntN(2) == 0 {
			more[a.word()] = a.value(2)
		}
		return more
	case []any:
		if len(v) > 0 {
			return slices.Insert(slices.Clone(v), a.IntN(len(v)+1), any(a.settings(1)))
		}
	}
	return v
}

// altered is v with some members replaced and some gone.
func (a *author) altered(v any) any {
	switch v := v.(type) {
	case map[string]any:
		other := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			switch a.IntN(5) {
			case 0:
			case 1:
				other[key] = a.value(2)
			default:
				other[key] = a.altered(v[key])
			}
		}
		return other
	case []any:
		other := []any{}
		for _, item := range v[a.IntN(len(v)+1):] {
			other = append(other, a.altered(item))
		}
		return other
	}
	return v
}

func (a *author) flow(v any, comment, indent string) string {
	var parts []string
	brackets := "[]"
	switch v := v.(type) {
	case map[string]any:
		brackets = "{}"
		for _, key := range slices.Sorted(maps.Keys(v)) {
			quote := a.pick("", `"`, "'")
			parts = append(parts, quote+key+quote+": "+a.flow(v[key], comment, indent+"  "))
		}
	case []any:
		for _, item := range v {
			parts = append(parts, a.flow(item, comment, indent+"  "))
		}
	default:
		text, _ := json.Marshal(v)
		return string(text)
	}
	if len(parts) == 0 || a.IntN(2) == 0 {
		return brackets[:1] + strings.Join(parts, ", ") + brackets[1:]
	}
	text := brackets[:1]
	for i, part := range parts {
		if i+1 < len(parts) || a.IntN(2) == 0 {
			part += ","
		}
		text += "\n" + indent + "  " + part + a.pick("", " "+comment+" a, }")
	}
	return text + "\n" + indent + brackets[1:]
}

// block continues a line that ends in a colon or a dash.
func (a *author) block(v any, indent string) (text string) {
	remark := a.pick("", "", " # a: b") + a.pick("\n", "\n", "\n\n", "\n# - c\n")
	if !hasMembers(v) || a.IntN(5) == 0 && indent != "" {
		return " " + a.flow(v, "#", indent+" ") + remark
	}
	deeper := indent + a.pick("  ", "    ")
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			text += indent + key + ":" + a.block(v[key], deeper)
		}
	case []any:
		for _, item := range v {
			text += indent + "-" + a.block(item, deeper)
		}
	}
	return remark + text
}

func (a *author) write(syntax document.Format) (text string, meaning map[string]any) {
	switch meaning = a.settings(3); syntax {
	case YAML:
		text = a.block(meaning, "")
	case JSON5:
		text = a.flow(meaning, "//", "") + "\n"
	case Dotenv:
		for _, name := range slices.Sorted(maps.Keys(meaning)) {
			meaning[name] = a.text()
			text += fmt.Sprintf("%s%s=%q%s\n", a.pick("", "export ", "# A=b\n\n"), name, meaning[name], a.pick("", " # c"))
		}
	}
	return a.pick("", bom) + strings.ReplaceAll(strings.TrimSuffix(text, a.pick("", "\n")), "\n", a.pick("\n", "\r\n")), meaning
}

func isSubsequence(part, whole string) bool {
	for i := range len(whole) {
		if part != "" && part[0] == whole[i] {
			part = part[1:]
		}
	}
	return part == ""
}

func TestAdditionsTouchNothingAndComeOutAgain(t *testing.T) {
	for _, syntax := range []document.Format{YAML, JSON5, Dotenv} {
		for seed := range uint64(300) {
			a := &author{Rand: rand.New(rand.NewPCG(seed, 1))}
			text, meaning := a.write(syntax)
			if got, err := meaningIn(syntax, []byte(text)); err != nil || !reflect.DeepEqual(got, meaning) {
				t.Fatalf("seed %d: %q was read as %v, %v", seed, text, got, err)
			}
			want := maps.Clone(meaning)
			if want[a.word()] = a.text(); syntax != Dotenv {
				want = a.grown(meaning).(map[string]any)
			}
			after, err := rewritten(syntax, []byte(text), want)
			if err != nil || !isSubsequence(text, string(after)) {
				t.Fatalf("seed %d: %q became %q, %v", seed, text, after, err)
			}
			if back, err := rewritten(syntax, after, meaning); err != nil || string(back) != text {
				t.Fatalf("seed %d: %q became %q and then %q, %v", seed, text, after, back, err)
			}
		}
	}
}

func TestNoChangeIsRefusedWithoutAnchors(t *testing.T) {
	for _, syntax := range []document.Format{YAML, JSON5} {
		for seed := range uint64(500) {
			a := &author{Rand: rand.New(rand.NewPCG(seed, 2))}
			text, meaning := a.write(syntax)
			want := a.grown(a.altered(meaning)).(map[string]any)
			if _, err := rewritten(syntax, []byte(text), want); err != nil {
				t.Fatalf("seed %d: %q to %v: %v", seed, text, want, err)
			}
		}
	}
}
