package workcopy

import (
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/spell"
)

const (
	maxDepth    = 64
	maxPathSize = 1024
)

// The reasons for which a path is dropped.
const (
	whyIgnored    = "ignored by the commit's .gitignore"
	whyGitFolder  = "git would take it for its own folder"
	whyName       = "its name has characters that a terminal or a checkout would misread"
	whyTooDeep    = "its path is too long or too deep"
	whyTwin       = "some file systems take its name for that of another path"
	whySpecial    = "a FIFO, a socket or a device"
	whyTooLarge   = "larger than 32 MiB"
	whyWithheld   = "it would replace a file that was withheld"
	whyInTheWay   = "it would replace a path that stays"
	whySubmodule  = "submodules cannot be changed"
	whyLinkedRule = "git reads a file of this name, so it cannot be a link"
	whyLink       = "the link leads out of the tree, into .git, to a withheld file or in a circle"
	whyMasked     = "a line with a masked secret was edited or copied"
	whyUnmasked   = "after the edit, a secret in it would no longer be masked"
)

// faultOf returns why no change may put mode at path, in whatever tree; "" if one may.
func faultOf(path string, mode edit.Mode) string {
	names := strings.Split(path, "/")
	if len(path) > maxPathSize || len(names) > maxDepth {
		return whyTooDeep
	}
	for _, name := range names {
		switch {
		case readsAs(name, ".git", "git~"):
			return whyGitFolder
		case readsAs(name, ".gitmodules", "gitmod~", "gi7eba~"):
			return whySubmodule
		case !spell.Valid(name), spell.Text(name) != name, strings.Contains(name, `\`), strings.TrimRight(name, ". ") == "":
			return whyName
		}
	}
	last := names[len(names)-1]
	if mode == edit.Link && (readsAs(last, ".gitattributes", "gitatt~", "gi7d29~") ||
		readsAs(last, ".gitignore", "gitign~", "gi250a~") || readsAs(last, ".mailmap", "mailma~", "maba30~")) {
		return whyLinkedRule
	}
	return ""
}

// readsAs reports whether some file system takes name for special. NTFS also knows a file
// by its streams, after a colon, and by short names: a start of one of stems, "~" and digits.
// What HFS+ skips in a name is invisible, and refused as such.
func readsAs(name, special string, stems ...string) bool {
	name, _, _ = strings.Cut(name, ":")
	name = fold(name)
	start, digits, short := strings.Cut(name, "~")
	if !short || digits == "" || strings.Trim(digits, "0123456789") != "" {
		return name == special
	}
	for _, stem := range stems {
		if stem == start+"~" || len(name) == 8 && strings.HasPrefix(stem, start) {
			return true
		}
	}
	return false
}

// fold gives one spelling to the paths that NTFS, HFS+ or APFS cannot tell apart.
func fold(path string) string {
	names := strings.Split(strings.ToLower(strings.ToUpper(norm.NFD.String(path))), "/")
	for i, name := range names {
		names[i] = strings.TrimRight(name, ". ")
	}
	return strings.Join(names, "/")
}
