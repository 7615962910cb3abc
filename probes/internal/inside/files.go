//go:build linux

package inside

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A FileID tells a file from every other, under any name and in any mount.
type FileID struct{ Device, Inode uint64 }

// Identify returns the zero FileID if there is no file at path.
func Identify(path string) FileID {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return FileID{}
	}
	return FileID{stat.Dev, stat.Ino}
}

// A HostFile is a file outside the sandbox.
type HostFile struct {
	Path string
	ID   FileID
}

type filesReport struct {
	Hidden       []bool // for each of Request.Hidden: it is nowhere to be found
	Tools        int    // how many were found
	Undeclared   int    // files and folders
	Surveyed     bool   // every folder outside the mounts could be listed
	RootReadOnly bool
}

func observeFiles(r Request) filesReport {
	report := filesReport{RootReadOnly: ReadOnly("/")}
	for _, file := range r.Hidden {
		// Only "no such file" will do: "permission denied" means that the host's
		// folders are there, and Landlock does not hide what it guards.
		_, err := os.Lstat(file.Path)
		report.Hidden = append(report.Hidden, errnoOf(err) == unix.ENOENT && !Mounted(file, r.Declared))
	}
	for _, tool := range r.Tools {
		// A runtime may have a file of its own at a tool's path.
		if Identify(tool.Path) == tool.ID || Mounted(tool, r.Declared) {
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

// Mounted reports whether a declared mount shows the file, or a folder above it,
// under another name.
func Mounted(file HostFile, d Declared) bool {
	if file.ID == (FileID{}) {
		return false
	}
	parts := strings.Split(file.Path, "/")
	for _, target := range slices.Concat(d.ReadOnly, d.Kept) {
		for i := 1; i <= len(parts); i++ {
			if Identify(path.Join(target, path.Join(parts[i:]...))) == file.ID {
				return true
			}
		}
	}
	return false
}

// survey counts the entries under dir that are not places and lead to none.
func survey(dir string, places []string) (undeclared int, complete bool) {
	names, err := List(dir)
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

// List returns the names in a folder.
func List(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

// ReadOnly reports whether path is on a mount that refuses writes.
func ReadOnly(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0
}
