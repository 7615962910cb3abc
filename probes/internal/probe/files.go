//go:build linux

package probe

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/probes/internal/inside"
)

// describe follows links, as a mount of the folders above the file would.
func describe(path string) inside.HostFile {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return inside.HostFile{Path: path, ID: inside.Identify(path)}
}

func hostTools() []inside.HostFile {
	var tools []inside.HostFile
	for _, name := range []string{"/bin/sh", "/usr/bin/env", "/usr/bin/git", "/usr/bin/curl", "/etc/passwd"} {
		if tool := describe(name); tool.ID != (inside.FileID{}) {
			tools = append(tools, tool)
		}
	}
	return tools
}

func judgeFiles(e evidence) Finding {
	f := Finding{Name: "files", Proof: "the host's sentinel and tools are unseen, and only declared files exist"}
	seen := e.inside.Files
	hidden := func(i int) bool { return i < len(seen.Hidden) && seen.Hidden[i] }

	f.require(hidden(0), "the host's sentinel file can be found")
	content, err := os.ReadFile(e.controls.sentinel.Name())
	f.control(err == nil && string(content) == e.controls.token, "the sentinel file cannot be read outside")
	if hasHistory := len(e.asked.Hidden) > 1; hasHistory {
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
