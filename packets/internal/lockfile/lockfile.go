// Package lockfile reads the packages that a lockfile pins, and sums up how two versions differ.
package lockfile

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/spell"
)

// maxSize bounds the memory for parsing. A larger file is treated as ordinary text.
const maxSize = 8 << 20

// Lock is a parsed lockfile. The zero Lock is an empty one.
type Lock struct {
	pins    map[pin]bool
	sources map[string]bool
	serves  map[string]string // by specifier, folder or dependent: the package that it gets
}

// A pin is one package with all that decides which bytes are installed for it.
type pin struct{ pkg, detail string }

// Parse reports false unless the name is a lockfile's and all of text is in
// that format. Formats that are programs, such as mix.lock, are left out on purpose.
func Parse(filePath string, text []byte) (*Lock, bool) {
	read := readerFor(path.Base(filePath))
	if read == nil || len(text) > maxSize || hasHiddenBreak(text) {
		return nil, false
	}
	l := &Lock{pins: map[pin]bool{}, sources: map[string]bool{}, serves: map[string]string{}}
	if !read(l, text) || len(l.pins) == 0 {
		return nil, false
	}
	return l, true
}

// hasHiddenBreak reports a line break that only some programs obey. It can end
// a comment for the package manager and not for the readers here.
func hasHiddenBreak(text []byte) bool {
	return bytes.Count(text, []byte("\r")) != bytes.Count(text, []byte("\r\n")) ||
		slices.ContainsFunc([]rune{0x85, 0x2028, 0x2029}, func(r rune) bool { return bytes.ContainsRune(text, r) })
}

func readerFor(name string) func(*Lock, []byte) bool {
	switch name {
	case "go.sum", "go.work.sum":
		return (*Lock).readGoSum
	case "Gemfile.lock":
		return (*Lock).readGemfile
	case "yarn.lock":
		return (*Lock).readYarn
	case "package-lock.json", "npm-shrinkwrap.json":
		return reader(decodeJSON, (*Lock).addNPM)
	case "pnpm-lock.yaml":
		return yamlReader((*Lock).addPNPM)
	case "Cargo.lock", "poetry.lock", "uv.lock", "pdm.lock":
		return reader(decodeTOML, listed("package"))
	case "composer.lock":
		return reader(decodeJSON, listed("packages", "packages-dev"))
	case "Pipfile.lock":
		return reader(decodeJSON, (*Lock).addPipfile)
	case "pubspec.lock":
		return yamlReader(func(l *Lock, doc node) { l.addKeyed(doc.field("packages")) })
	}
	return nil
}

func (l *Lock) add(name, version, detail string, addresses ...string) {
	l.pins[pin{strings.TrimSpace(name + " " + version), detail}] = true
	for _, address := range addresses {
		l.sources[sourceOf(address, name, version)] = true
	}
}

// serve notes which package a request gets. Two answers to one count as neither.
func (l *Lock) serve(request, name, version string) {
	clip := func(s string) string { return withoutCredentials(s[:min(len(s), 1024)]) } // one long name may serve many
	request, pkg := clip(request), strings.TrimSpace(clip(name)+" "+clip(version))
	if other, twice := l.serves[request]; twice && other != pkg {
		pkg = "several versions"
	}
	l.serves[request] = pkg
}

// Summary lists what changed. Each list is sorted and safe to print.
type Summary struct {
	Added, Removed []string // "name version"
	Altered        []string // in both, but with another checksum, source or install script
	Repointed      []string // "request -> name version", where neither is new
	NewSources     []string
}

// Empty reports whether s names no change.
func (s Summary) Empty() bool {
	return len(s.Added)+len(s.Removed)+len(s.Altered)+len(s.Repointed)+len(s.NewSources) == 0
}

// Compare sums up the change from before to after.
func Compare(before, after *Lock) Summary {
	oldPackages, newPackages := before.packages(), after.packages()
	altered := map[string]bool{}
	for p := range after.pins {
		if oldPackages[p.pkg] && !before.pins[p] {
			altered[p.pkg] = true
		}
	}
	repointed := map[string]bool{}
	for request, pkg := range after.serves {
		if old, known := before.serves[request]; known && old != pkg && (oldPackages[pkg] || !newPackages[pkg]) {
			repointed[request+" -> "+pkg] = true
		}
	}
	return Summary{
		Repointed:  onlyIn(repointed, nil),
		Added:      onlyIn(newPackages, oldPackages),
		Removed:    onlyIn(oldPackages, newPackages),
		Altered:    onlyIn(altered, nil),
		NewSources: onlyIn(after.sources, before.sources),
	}
}

func (l *Lock) packages() map[string]bool {
	packages := map[string]bool{}
	for p := range l.pins {
		packages[p.pkg] = true
	}
	return packages
}

func onlyIn(set, other map[string]bool) []string {
	var list []string
	for _, item := range slices.Sorted(maps.Keys(set)) {
		if !other[item] {
			list = append(list, spell.Text(item))
		}
	}
	return list
}
