package layout_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	formatsHead = "| What | Version | Where it stands | Sample | Test |"
	samplesDir  = "cmd/sequester/testdata/stored/"
)

func TestEachStoredFormatHasASampleAndEachSampleARow(t *testing.T) {
	tests, link := testsByName(t), regexp.MustCompile(`\]\(([^)]+)\)`)
	var listed []string
	for _, row := range rows(t, "docs/compatibility.md", formatsHead) {
		what, version, sample, test := row[0], codeSpans(row[1]), row[3], codeSpans(row[4])
		var found []string
		for _, pattern := range codeSpans(sample) {
			matches, _ := fs.Glob(root, samplesDir+"v*/"+pattern)
			if found = append(found, matches...); len(matches) == 0 {
				t.Errorf("%s: there is no sample %s", what, pattern)
			}
		}
		for _, match := range link.FindAllStringSubmatch(sample, -1) {
			found = append(found, path.Join("docs", match[1]))
		}
		if len(found) == 0 || len(test) == 0 || slices.ContainsFunc(test, func(name string) bool { return tests[name] == 0 }) {
			t.Errorf("%s: the row needs a sample, and a test that opens it", what)
		}
		for _, name := range version {
			if !slices.ContainsFunc(found, func(sample string) bool { return holds(t, sample, name) }) {
				t.Errorf("%s: no sample has the version %s", what, name)
			}
		}
		listed = append(listed, found...)
	}
	for _, name := range filesIn(t, path.Clean(samplesDir)) {
		if strings.HasPrefix(name, samplesDir+"v") && !slices.ContainsFunc(listed, func(sample string) bool { return within(name, sample) }) {
			t.Errorf("%s has no row in docs/compatibility.md", name)
		}
	}
}

// filesIn lists a folder's files at any depth, or the one file that it is given.
func filesIn(t *testing.T, top string) (names []string) {
	err := fs.WalkDir(root, top, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return names
}

// holds reports whether a sample's file, or one in its folder, has the text.
func holds(t *testing.T, sample, text string) bool {
	return slices.ContainsFunc(filesIn(t, sample), func(name string) bool {
		data, err := fs.ReadFile(root, name)
		return err == nil && strings.Contains(string(data), text)
	})
}

func TestManualHasEveryVersionedName(t *testing.T) {
	pages := read(t, ".md")
	told := pages["docs/compatibility.md"] + pages["docs/ledger.md"]
	versioned := regexp.MustCompile(`sequester/[a-z-]+/v\d+`)
	for file, source := range read(t, ".go") {
		if strings.HasSuffix(file, "_test.go") || within(file, "internal/testkit") {
			continue
		}
		for _, name := range versioned.FindAllString(source, -1) {
			if !strings.Contains(told, name) {
				t.Errorf("%s has %s. Give it a row in docs/compatibility.md, with a sample if it is stored; or in docs/ledger.md, if it is an entry", file, name)
			}
		}
	}
}
