package layout_test

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/frozen"
)

func TestCAPIOnlyGrows(t *testing.T) {
	var (
		ignored   = regexp.MustCompile(`(?s)/\*.*?\*/|#ifdef __cplusplus.*?#endif`)
		directive = regexp.MustCompile(`(?m)^#.*`)
		typedef   = regexp.MustCompile(`(?s)typedef (enum|struct) \{(.*?)\} (\w+);`)
		lines     []string
	)
	for name, text := range read(t, ".h") {
		if path.Base(path.Dir(name)) != "include" {
			continue
		}
		add := func(format string, args ...any) {
			lines = append(lines, path.Base(name)+": "+strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
		}
		text = ignored.ReplaceAllString(text, "")
		for _, line := range directive.FindAllString(text, -1) {
			if strings.HasPrefix(line, "#define") {
				add("%s", line)
			}
		}
		for _, match := range typedef.FindAllStringSubmatch(text, -1) {
			if kind, body, name := match[1], match[2], match[3]; kind == "enum" {
				for _, constant := range parts(body, ",") {
					add("enum %s %s", name, constant)
				}
			} else {
				// A caller may fill a struct by position, so each member keeps its place.
				for i, member := range parts(body, ";") {
					add("struct %s %02d %s", name, i, member)
				}
			}
		}
		for _, declaration := range parts(typedef.ReplaceAllString(directive.ReplaceAllString(text, ""), ""), ";") {
			add("%s", declaration)
		}
	}
	frozen.Hold(t, "testdata/c.golden", lines)
}

func parts(text, separator string) (filled []string) {
	for part := range strings.SplitSeq(text, separator) {
		if strings.TrimSpace(part) != "" {
			filled = append(filled, part)
		}
	}
	return filled
}
