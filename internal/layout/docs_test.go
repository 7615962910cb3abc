package layout_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = os.DirFS("../..")

// read returns the files of the module whose names end in suffix.
func read(t *testing.T, suffix string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if name == ".tools" || name == "firmware/build" { // They hold others' files.
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, suffix) {
			return err
		}
		data, err := fs.ReadFile(root, name)
		files[name] = string(data)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("%d files, %v", len(files), err)
	}
	return files
}

func TestManualNamesOnlyTestsAndFilesThatExist(t *testing.T) {
	var tests strings.Builder
	for _, source := range read(t, "_test.go") {
		tests.WriteString(source)
	}
	testName, link := regexp.MustCompile("`((?:Test|Fuzz)[A-Z]\\w+)`"), regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	for page, text := range read(t, ".md") {
		for _, match := range testName.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(tests.String(), "func "+match[1]+"(") {
				t.Errorf("%s names %s, which is gone", page, match[1])
			}
		}
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if _, err := fs.Stat(root, path.Join(path.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestManualHasEveryReasonOfTheAuthorityAndNoOther(t *testing.T) {
	var defined, told []string
	for name, source := range read(t, ".go") {
		if path.Dir(name) != "internal/actor" {
			continue
		}
		for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(source, -1) {
			defined = append(defined, match[1])
		}
	}
	_, section, _ := strings.Cut(read(t, "authority.md")["docs/authority.md"], "\n## Reasons\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, firstCell := range regexp.MustCompile("(?m)^\\| `[^|]+").FindAllString(section, -1) {
		told = append(told, regexp.MustCompile(`\w+`).FindAllString(firstCell, -1)...)
	}
	slices.Sort(defined)
	if slices.Sort(told); len(told) == 0 || !slices.Equal(told, defined) {
		t.Errorf("the manual has\n%v\nand the code\n%v", told, defined)
	}
}
