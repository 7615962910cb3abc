package service

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const pathMark = "[path]"

// Concealer returns a function that replaces each absolute path in a text. Any path
// ends at a space, so it is told the folders whose names may have one.
func Concealer(folders ...string) func(string) string {
	var known []string
	for _, folder := range folders {
		absolute, _ := filepath.Abs(folder)
		resolved, _ := filepath.EvalSymlinks(absolute)
		known = append(known, folder, absolute, resolved)
	}
	known = slices.DeleteFunc(known, func(folder string) bool { return !filepath.IsAbs(folder) || folder == "/" })
	slices.SortFunc(known, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var starts strings.Builder
	for _, folder := range known {
		starts.WriteString(regexp.QuoteMeta(strings.ToValidUTF8(folder, "\uFFFD")) + "|")
	}
	path := regexp.MustCompile("(^|[\\s\"'`(=,<\\[])(?:" + starts.String() + `/[^\s/"'])(?:[^\s"'` + "`" + `]*[^\s"'` + "`" + `:;,.)])?`)
	return func(text string) string { return path.ReplaceAllString(text, "${1}"+pathMark) }
}
