package isolation

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/layout"
)

// resolveMounts follows the sources' links here, so that no backend has to.
//
// What a sandbox writes is there at the next launch. So a writable source may not
// hold another source, nor a link on the way to one: the sandbox could point that
// anywhere. Nor may it hold one of the programs, which the host runs.
func resolveMounts(mounts []Mount, programs []string) ([]layout.Bind, error) {
	binds, trails := make([]layout.Bind, len(mounts)), make([]trail, len(mounts))
	for i, m := range mounts {
		t, err := follow(m.Source)
		switch {
		case err != nil:
			return nil, problem.Input("mount source for %s: %w", m.Target, err)
		case !t.info.IsDir() && !t.info.Mode().IsRegular():
			return nil, problem.Input("mount source for %s: %s is neither a file nor a folder", m.Target, m.Source)
		case !t.info.IsDir() && layout.Replaceable(m.Target):
			return nil, problem.Input("mount source for %s: %s is not a folder", m.Target, m.Source)
		case t.info.Mode()&unix.S_IXUSR == 0 && layout.Replaceable(m.Target):
			// A sandbox can leave it so. A backend's own error would pass for a fault of the machine's.
			return nil, problem.Refused("%s is closed to its owner, so the sandbox cannot enter %s", m.Source, m.Target).
				Hint("open it with `chmod u+rwx`")
		}
		binds[i], trails[i] = layout.Bind{Source: t.end, Target: m.Target, Writable: m.Writable}, t
	}
	for i, m := range mounts {
		if !m.Writable {
			continue
		}
		for j, other := range mounts {
			if j != i && trails[j].meets(trails[i].info) || trails[j].searched(trails[i].info) {
				return nil, problem.Input("the sandbox may write to %s, so it could swap %s for any other path", m.Source, other.Source).
					Hint("mount only one of the two, or move one out of the other")
			}
		}
		for _, program := range programs {
			t, err := follow(program)
			if err != nil {
				return nil, err
			}
			if t.meets(trails[i].info) {
				return nil, problem.Input("the sandbox may write to %s, so it could replace %s, which runs on the host", m.Source, program).
					Hint("install that program elsewhere, or mount a narrower folder")
			}
		}
	}
	return binds, nil
}

// A trail is how a path was resolved.
type trail struct {
	folders []fs.FileInfo // each one in which a name was looked up
	end     string        // absolute, and free of links
	info    fs.FileInfo   // of end
}

func (t trail) searched(folder fs.FileInfo) bool {
	for _, on := range t.folders {
		if os.SameFile(on, folder) {
			return true
		}
	}
	return false
}

func (t trail) meets(file fs.FileInfo) bool { return os.SameFile(t.info, file) || t.searched(file) }

func follow(path string) (t trail, err error) {
	const maxLinks = 40 // as in the kernel
	if t.info, err = os.Stat(path); err != nil {
		return trail{}, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return trail{}, err
	}
	t.end = "/"
	for names, links := strings.Split(path, "/"), 0; len(names) > 0; {
		name := names[0]
		if names = names[1:]; name == "" || name == "." {
			continue
		}
		folder, err := os.Stat(t.end)
		if err != nil {
			return trail{}, err
		}
		t.folders = append(t.folders, folder)
		target, err := os.Readlink(filepath.Join(t.end, name))
		if err != nil { // it is no link, or the next Stat fails too
			t.end = filepath.Join(t.end, name)
			continue
		}
		if links++; links > maxLinks {
			return trail{}, &fs.PathError{Op: "resolve", Path: path, Err: unix.ELOOP}
		}
		if filepath.IsAbs(target) {
			t.end = "/"
		}
		names = append(strings.Split(target, "/"), names...)
	}
	t.info, err = os.Lstat(t.end)
	return t, err
}
