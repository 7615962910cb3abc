package packets

import (
	"slices"
	"testing"
)

func TestTracesAreOfTheRangeAlone(t *testing.T) {
	r := history(t, files{"kept": "1\n", "gone": "2\n"})
	r.Git("checkout", "-q", "-b", "side")
	r.Remove("gone")
	r.Commit("on the side")
	r.Git("checkout", "-q", "-b", "work", "main")
	r.Write("new", "3\n")
	r.Commit("in line")
	r.Git("merge", "-q", "--no-edit", "side")

	traces, err := resolve(t, ResolveOptions{Dir: r.Dir, Range: "main..work"}).Traces(t.Context())
	must(t, err)
	for revision, want := range map[string]bool{"work": true, "work^": true, "side": true, "main": false} {
		if slices.Contains(traces.Trees, r.Git("rev-parse", revision+"^{tree}")) != want {
			t.Errorf("the tree of %s: want %v in %v", revision, want, traces.Trees)
		}
	}
	want := []string{"gone\x00-" + r.Git("rev-parse", "main:gone"), "new\x00+" + r.Git("rev-parse", "work:new")}
	if !slices.Equal(traces.Files, want) {
		t.Errorf("got %q, want %q", traces.Files, want)
	}
}
