// Package frozen holds what scripts rely on to a recorded list, to which lines can only be added.
package frozen

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record-surface", false, "add the new lines of the surface to its file")

// Hold fails unless file has exactly these lines. With -record-surface it adds the new ones.
func Hold(t testing.TB, file string, lines []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(recorded, lines); len(gone) > 0 {
		t.Fatalf("these lines of %s were removed or changed, which breaks scripts; put them back:\n%s", file, strings.Join(gone, "\n"))
	}
	added := without(lines, recorded)
	switch {
	case len(added) == 0:
	case *record:
		all := slices.Compact(slices.Sorted(slices.Values(lines)))
		if err := os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("these lines are new; to freeze them in %s, run `go test -run %s -record-surface` in this package:\n%s", file, t.Name(), strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	sorted := slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(sorted, line)
		return found
	})
}
