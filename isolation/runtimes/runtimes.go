// Package runtimes keeps the exact files that a Task Host or a toolchain needs, pinned by digest.
//
// A runtime is collected from an installed program or imported from an OCI
// image. Either way it is a copy that never changes, so it is hashed once. Any
// number of processes may share a Store.
package runtimes

import (
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes/internal/tree"
)

// An Item is a path on the host and its absolute path inside the sandbox.
type Item struct{ From, To string }

// A Source says what to collect from an installed program.
type Source struct {
	Name, Version string
	// Programs are ELF files. Each comes with its loader and libraries, which are
	// found by reading it. The first dynamic one loads the modules in Trees.
	Programs []Item
	// Trees are files or folders, copied whole. Shared objects in them get those
	// of their libraries that the host has. A link is kept only if its target is
	// collected too.
	Trees []Item
	// Links are symbolic links to make: at To, leading to From, both inside the sandbox.
	Links []Item
	// Skip holds glob patterns of names in Trees to leave out. One with a slash
	// is matched against the path below the tree.
	Skip  []string
	Entry []string // the argv that starts the program, inside the sandbox
	Env   []string // NAME=value; the collector adds what the loader needs
}

// A Runtime is a program with all of its files. It is never pruned while open.
type Runtime struct {
	Name, Version string
	// Digest is "sha256:" and the hash of the name, version, Entry, Env and files.
	// It does not depend on where, when or by whom the files were stored.
	Digest     string
	Entry, Env []string
	// Mounts keep clear of the sandbox's own places and of the packet. To keep
	// clear of more, use MountsAround.
	Mounts []isolation.Mount
	Size   int64     // bytes
	Used   time.Time // when it was last opened, to the hour

	folder *os.File // holds the shared lock
	root   string
}

// Close lets the runtime be pruned. Call it after the sandbox has ended.
func (r *Runtime) Close() {
	if r.folder != nil {
		_ = r.folder.Close()
	}
}

// A record is what the store keeps beside a runtime's files.
type record struct {
	Format  string   `json:"format"`
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Entry   []string `json:"entry"`
	Env     []string `json:"env"`
	Size    int64    `json:"size"`
}

const (
	format       = "sequester/runtime/v1"
	digestPrefix = "sha256:"
)

// digest hashes the encoding that docs/runtimes.md describes.
func (r record) digest(files *tree.Tree) (digest string, size int64) {
	hash := sha256.New()
	fmt.Fprint(hash, format+"\x00")
	for _, list := range [][]string{{r.Name, r.Version}, r.Entry, r.Env} {
		fmt.Fprintf(hash, "%d\x00", len(list))
		for _, value := range list {
			fmt.Fprintf(hash, "%s\x00", value)
		}
	}
	size = files.Describe(hash)
	return fmt.Sprintf("%s%x", digestPrefix, hash.Sum(nil)), size
}
