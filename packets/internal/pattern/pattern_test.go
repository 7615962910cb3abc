package pattern

import (
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/spell"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		scope             Scope
		patterns, yes, no string
	}{
		{Broad, "*.js", "a.js d/a.js .js a.js/b", "a.jsx"},
		{Broad, "/a", "a a/b", "d/a ab"},
		{Broad, "d/a", "d/a d/a/b", "e/d/a"},
		{Broad, "d/", "d/a e/d/a/b", "d e/d"},
		{Broad, "d/**", "d/a d/e/a", "d e/d/a"},
		{Broad, "d/**/a", "d/a d/e/f/a", "a"},
		{Broad, "d/ !*.md d/x.md", "d/a d/x.md", "d/y.md"},
		{Broad, "*.{c,h} [x-z]?", "a.c d/a.h y1", "a.o a1"},
		{Broad, "**", "a d/a", ""},
		{Narrow, "*.png /a", "d/x.png a", "x.png/b a/b"},
		{Narrow, "d/ e/**", "d/x/y e/x/y", "d e"},
	} {
		list, err := Compile(strings.Fields(c.patterns), c.scope)
		if err != nil {
			t.Fatal(err)
		}
		for want, paths := range map[bool]string{true: c.yes, false: c.no} {
			for _, path := range strings.Fields(paths) {
				if list.Match(path) != want {
					t.Errorf("%q on %q: want %v", c.patterns, path, want)
				}
			}
		}
	}
	for _, bad := range []string{"", "/", "!", "a[", "a{b", `a\`, "./a", "a//b", "a/../b", "a\n"} {
		if _, err := Compile([]string{bad}, Broad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func FuzzExactly(f *testing.F) {
	f.Add("a/*", "a/b")
	f.Add("d/**", "d/a")
	f.Add(`![a]{b,c}\?`, "b")
	f.Add("a", "a/b")
	f.Fuzz(func(t *testing.T, path, other string) {
		if !spell.Valid(path) || !spell.Valid(other) {
			return
		}
		list, err := Compile([]string{Exactly(path)}, Narrow)
		if err != nil || !list.Match(path) || list.Match(other) != (other == path) {
			t.Errorf("%q for %q, against %q: %v", Exactly(path), path, other, err)
		}
	})
}
