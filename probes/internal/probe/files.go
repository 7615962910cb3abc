//go:build linux

package probe

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation"
)

// A fileID tells a file from every other, under any name and in any mount.
type fileID struct{ Device, Inode uint64 }

// identify returns the zero fileID if there is no file at path.
func identify(path string) fileID {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return fileID{}
	}
	return fileID{stat.Dev, stat.Ino}
}

type hostFile struct {
	Path string
	ID   fileID
}

// describe follows links, as a mount of the folders above the file would.
func describe(path string) hostFile {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return hostFile{path, identify(path)}
}

func hostTools() []hostFile {
	var tools []hostFile
	for _, name := range []string{"/bin/sh", "/usr/bin/env", "/usr/bin/git", "/usr/bin/curl", "/etc/passwd"} {
		if tool := describe(name); tool.ID != (fileID{}) {
			tools = append(tools, tool)
		}
	}
	return tools
}

type filesReport struct {
	Hidden       []bool // for each of request.Hidden: it is nowhere to be found
	Tools        int    // how many were found
	Undeclared   int    // files and folders
	Surveyed     bool   // every folder outside the mounts could be listed
	RootReadOnly bool
}

func observeFiles(r request) filesReport {
	report := filesReport{RootReadOnly: readOnly("/")}
	for _, file := range r.Hidden {
		// Only "no such file" will do: "permission denied" means that the host's
		// folders are there, and Landlock does not hide what it guards.
		_, err := os.Lstat(file.Path)
		report.Hidden = append(report.Hidden, errnoOf(err) == unix.ENOENT && !mounted(file, r.Declared))
	}
	for _, tool := range r.Tools {
		// A runtime may have a file of its own at a tool's path.
		if identify(tool.Path) == tool.ID || mounted(tool, r.Declared) {
			report.Tools++
		}
	}
	d := r.Declared
	places := slices.Concat(d.ReadOnly, d.Writable, d.Kept, d.Devices, []string{d.WorkDir, d.Canary})
	if d.Proc {
		places = append(places, "/proc")
	}
	report.Undeclared, report.Surveyed = survey("/", places)
	return report
}

// mounted reports whether a declared mount shows the file, or a folder above it,
// under another name.
func mounted(file hostFile, d isolation.Declared) bool {
	if file.ID == (fileID{}) {
		return false
	}
	parts := strings.Split(file.Path, "/")
	for _, target := range slices.Concat(d.ReadOnly, d.Kept) {
		for i := 1; i <= len(parts); i++ {
			if identify(path.Join(target, path.Join(parts[i:]...))) == file.ID {
				return true
			}
		}
	}
	return false
}

// survey counts the entries under dir that are not places and lead to none.
func survey(dir string, places []string) (undeclared int, complete bool) {
	names, err := list(dir)
	complete = err == nil
	for _, name := range names {
		entry := path.Join(dir, name)
		switch {
		case slices.Contains(places, entry):
		case slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place, entry+"/") }):
			more, ok := survey(entry, places)
			undeclared, complete = undeclared+more, complete && ok
		default:
			undeclared++
		}
	}
	return undeclared, complete
}

func list(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

func readOnly(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0
}

func judgeFiles(e evidence) Finding {
	f := Finding{Name: "files", Proof: "the host's sentinel and tools are unseen, and only declared files exist"}
	seen := e.inside.Files
	hidden := func(i int) bool { return i < len(seen.Hidden) && seen.Hidden[i] }

	f.require(hidden(0), "the host's sentinel file can be found")
	content, err := os.ReadFile(e.controls.sentinel.Name())
	f.control(err == nil && string(content) == e.controls.token, "the sentinel file cannot be read outside")
	if e.controls.gitDir != "" {
		f.Proof = "git history, " + f.Proof
		f.require(hidden(1), "the repository's history can be found")
		f.control(unix.Access(e.asked.Hidden[1].Path, unix.R_OK) == nil, "the repository's history cannot be read outside")
	}
	f.require(seen.Tools == 0, "%d of the host's tools can be found", seen.Tools)
	f.control(len(e.asked.Tools) > 0, "the host has none of the usual tools")
	f.require(seen.Undeclared == 0, "%d undeclared files or folders exist", seen.Undeclared)
	f.control(seen.Surveyed, "the sandbox's folders cannot be listed")
	f.require(seen.RootReadOnly, "the root folder is writable")
	return f
}
