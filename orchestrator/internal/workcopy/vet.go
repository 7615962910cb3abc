package workcopy

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/spell"
)

const (
	maxRounds = 16  // Each drop brings a path of the base back, which can cause another.
	maxSteps  = 256 // names on the way to where a link leads
)

// vet returns the files that may change the base, and why the others may not. Where one is
// dropped, the base stays as it is, at that path and below.
func vet(base outline, files []edit.File) (kept []edit.File, faults map[string]string, err error) {
	faults = map[string]string{}
	for _, f := range files {
		if why := faultOf(f.Path, f.Mode); why != "" {
			faults[f.Path] = why
		}
	}
	kept = slices.Clone(files)
	for range maxRounds {
		kept = slices.DeleteFunc(kept, func(f edit.File) bool { return covered(faults, f.Path) })
		found := faultsAfter(base, kept)
		if len(found) == 0 {
			return kept, faults, nil
		}
		maps.Copy(faults, found)
	}
	return nil, nil, errors.New("the change's links and names depend on each other too deeply")
}

// faultsAfter judges files by the tree that they make.
func faultsAfter(base outline, files []edit.File) map[string]string {
	named := map[string]bool{}
	for _, f := range files {
		named[f.Path] = true
	}
	after := outline{}
	for p, n := range base {
		if n.mode != folder && (!named[p] || n.withheld || n.mode == edit.Submodule) {
			after.put(p, n)
		}
	}
	faults := map[string]string{}
	for _, f := range files {
		if why := after.obstacle(f.Path, f.Mode); why != "" {
			faults[f.Path] = why
		} else if f.Mode != edit.Absent {
			after.add(edit.Source{Path: f.Path, Mode: f.Mode, Data: f.Data}).edited = true
		}
	}
	if len(faults) > 0 {
		return faults
	}

	folded, spellings := outline{}, map[string]int{}
	for p, n := range after {
		key := fold(p)
		folded[key] = n
		spellings[key]++
	}
	for p, n := range after {
		if base[p] == nil && spellings[fold(p)] > 1 {
			faults[p] = whyTwin
		}
		if n.mode == edit.Link {
			// A checkout may be on a file system of either kind.
			for _, blamed := range slices.Concat(after.strays(p, path.Clean), folded.strays(p, fold)) {
				faults[blamed.path] = whyLink
			}
		}
	}
	return faults
}

// obstacle returns why path cannot take mode in a tree that has only what stays.
func (o outline) obstacle(path string, mode edit.Mode) string {
	in := o[path]
	if mode == edit.Absent && o.mode(path) == folder {
		return "" // The file has made way for a folder.
	}
	for parent := range above(path) {
		if n := o[parent]; n != nil && n.mode != folder && mode != edit.Absent {
			in = cmp.Or(in, n)
		}
	}
	switch {
	case in == nil:
		return ""
	case in.mode == edit.Submodule:
		return whySubmodule
	case in.withheld:
		return whyWithheld
	}
	return whyInTheWay
}

// strays follows a link as a checkout would. If it leads where none may, it returns the
// edited links on the way; the base's own are the operator's business. key spells a name as o does.
func (o outline) strays(link string, key func(string) string) (blamed []*node) {
	var at []string
	todo := strings.Split(link, "/")
	for steps := 0; len(todo) > 0; steps++ {
		name := todo[0]
		switch todo = todo[1:]; {
		case steps == maxSteps:
			return blamed
		case name == "" || name == ".":
			continue
		case name == ".." && len(at) > 0:
			at = at[:len(at)-1]
			continue
		case strings.TrimRight(name, ". ") == "", readsAs(name, ".git", "git~"), len(at) > maxDepth:
			return blamed
		}
		at = append(at, key(name))
		n := o[strings.Join(at, "/")]
		if n != nil && n.withheld {
			return blamed
		}
		if n == nil || n.mode != edit.Link {
			continue
		}
		if n.edited {
			blamed = append(blamed, n)
		}
		if !plainTarget(n.target) {
			return blamed
		}
		at, todo = at[:len(at)-1], append(strings.Split(n.target, "/"), todo...)
	}
	return nil
}

// plainTarget reports whether every system reads a link's target as the same relative path.
func plainTarget(target string) bool {
	return target != "" && target[0] != '/' && len(target) <= maxPathSize && spell.Printable(target) && !strings.ContainsAny(target, `\:`)
}
