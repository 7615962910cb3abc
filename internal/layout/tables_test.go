package layout_test

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/probes"
)

// rows returns the cells of each row, in all of a page's tables that have this head.
func rows(t *testing.T, page, head string) (all [][]string) {
	t.Helper()
	text, err := fs.ReadFile(root, page)
	if err != nil {
		t.Fatal(err)
	}
	for table := range strings.SplitSeq(string(text), "\n\n") {
		if lines := strings.Split(strings.TrimSpace(table), "\n"); lines[0] == head {
			for _, line := range lines[2:] {
				all = append(all, strings.Split(strings.Trim(line, "|"), "|"))
			}
		}
	}
	if len(all) == 0 {
		t.Fatalf("%s has no table that begins %s", page, head)
	}
	return all
}

func codeSpans(cell string) (spans []string) {
	for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
		spans = append(spans, match[1])
	}
	return spans
}

// testsByName counts the tests and fuzz targets of each name.
func testsByName(t *testing.T) map[string]int {
	counts, declaration := map[string]int{}, regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
	for _, source := range read(t, "_test.go") {
		for _, match := range declaration.FindAllStringSubmatch(source, -1) {
			counts[match[1]]++
		}
	}
	return counts
}

func TestEachClaimOfTheThreatModelNamesItsEvidence(t *testing.T) {
	tests, probeNames := testsByName(t), append(probes.Required(), probes.Optional()...)
	for _, row := range rows(t, "docs/threat-model.md", "| Claim | Evidence |") {
		names := codeSpans(row[len(row)-1])
		if len(row) != 2 || len(names) == 0 {
			t.Errorf("no test or probe stands behind%s", row[0])
		}
		for _, name := range names {
			// With two tests of one name, the one that is meant could go unnoticed.
			if tests[name] != 1 && !slices.Contains(probeNames, name) {
				t.Errorf("%s is no probe, and %d tests have that name", name, tests[name])
			}
		}
	}
}

func TestReadmeListsTheTestTargetsOfTheMakefile(t *testing.T) {
	makefile := read(t, "Makefile")["Makefile"]
	var listed []string
	for _, row := range rows(t, "README.md", "| `make` | Runs |") {
		listed = append(listed, codeSpans(row[0])...)
	}
	for _, target := range listed {
		if !strings.Contains(makefile, "\n"+target+":") {
			t.Errorf("the README lists %s, which the Makefile lacks", target)
		}
	}
	for _, match := range regexp.MustCompile(`(?m)^(test[a-z-]*):`).FindAllStringSubmatch(makefile, -1) {
		if !slices.Contains(listed, match[1]) {
			t.Errorf("the README does not list %s", match[1])
		}
	}
}
