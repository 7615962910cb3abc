package bot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is the kernel's limit.
const maxLinks = 40

// trail is every entry that the kernel would look up to reach a path, each by its real name.
// The last is the path's own. Whoever can replace one of them decides where the path leads.
type trail []string

// follow takes an absolute path, of which any part may be missing.
func follow(path string) trail {
	var t trail
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0]) // at holds no link, so this is right for .. too.
		t, rest = append(t, next), rest[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			at = next
			continue
		}
		links, rest = links+1, append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return append(t, at)
}

func (t trail) end() string { return t[len(t)-1] }

// enters reports whether t looks up an entry of folder, or of a folder below it.
func (t trail) enters(folder string) bool {
	return slices.ContainsFunc(t, func(step string) bool { return step != folder && within(step, folder) })
}

// touches reports whether one who can write to a real path has a say in what t leads to.
func (t trail) touches(path string) bool { return t.enters(path) || t.end() == path }

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
