package runtimes

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/internal/layout"
)

// reserved returns the places where a runtime has no files.
func reserved() []string { return append(layout.Reserved(), "/packet", "/sys") }

// reservedPlace returns the reserved place that holds name, or "".
func reservedPlace(name string) string {
	for _, place := range reserved() {
		if layout.Within(name, place) {
			return place
		}
	}
	return ""
}

// MountsAround returns Mounts that also keep clear of the given absolute paths,
// so that the caller can mount its own files there. Mounts cannot nest: a folder
// above such a path, like an image's /etc, is mounted entry by entry, and what
// the runtime has at the path itself is left out.
func (r *Runtime) MountsAround(places ...string) ([]isolation.Mount, error) {
	places = append(reserved(), places...)
	for _, library := range initLibraries() {
		if r.onHost(library) == "" {
			places = append(places, library)
		}
	}
	return r.mountsIn("/", r.root, places)
}

func (r *Runtime) mountsIn(dir, host string, places []string) ([]isolation.Mount, error) {
	entries, err := os.ReadDir(host)
	if err != nil {
		return nil, err
	}
	var mounts []isolation.Mount
	for _, entry := range entries {
		target, source := path.Join(dir, entry.Name()), filepath.Join(host, entry.Name())
		if entry.Type() == fs.ModeSymlink {
			// A mount cannot be a link, so it shows the link's target.
			source = r.onHost(target)
		}
		switch {
		case source == "" || slices.Contains(places, target):
		case slices.ContainsFunc(places, func(place string) bool { return layout.Within(place, target) }):
			if info, err := os.Lstat(source); err != nil || !info.IsDir() {
				continue
			}
			more, err := r.mountsIn(target, source, places)
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, more...)
		default:
			mounts = append(mounts, isolation.Mount{Source: source, Target: target})
		}
	}
	return mounts, nil
}

// Has reports whether the sandbox finds anything at the absolute path name.
func (r *Runtime) Has(name string) bool { return r.onHost(name) != "" }

// onHost returns the path in the store of what the sandbox finds at name, or "".
// It follows links itself, as the host would follow them to its own files.
func (r *Runtime) onHost(name string) string {
	const maxLinks = 40
	at := "/"
	for rest, links := name, 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, part)
		info, err := os.Lstat(r.root + next)
		if err != nil {
			return ""
		}
		if info.Mode().Type() != fs.ModeSymlink {
			at = next
			continue
		}
		target, err := os.Readlink(r.root + next)
		if links++; err != nil || links > maxLinks {
			return ""
		}
		if rest = target + "/" + rest; path.IsAbs(target) {
			at = "/"
		}
	}
	return filepath.Join(r.root, at)
}
