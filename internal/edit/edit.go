// Package edit holds what package packets and an agent's working copy say to each
// other. Paths are as a manifest spells them, and so are safe to print.
package edit

// Mode is the type and permission of a path, as git writes it.
type Mode string

// The modes that a commit can hold, and that of a path which it does not.
const (
	Absent     Mode = ""
	Regular    Mode = "100644"
	Executable Mode = "100755"
	Link       Mode = "120000"
	Submodule  Mode = "160000"
)

// MaxFileSize is the size of the largest file that is copied in or read out.
const MaxFileSize = 32 << 20

// Source is one path of the commit that an agent starts from.
type Source struct {
	Path string
	Mode Mode
	// Data is a file's content or a link's target.
	Data []byte
	// Masked, unless nil, is what the agent gets for Data. It has as many lines.
	Masked []byte
	// Show is set with Masked. It returns what an agent or a reviewer would get for another
	// version of the file, or nil if that would be withheld.
	Show func(data []byte) []byte
	// Withheld, unless empty, is why the agent gets nothing.
	Withheld string
}

// File is the new state of one path. Absent deletes it.
type File struct {
	Path string `json:"path"`
	Mode Mode   `json:"mode,omitempty"`
	// Old and New are the ids of its blobs, and empty where it is absent.
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
	Data []byte `json:"-"`
}

// Result is what some Files make of a commit.
type Result struct {
	Tree    string
	Content string // what a review of the new commit against the old computes
	Files   []File // those that change something, by path, with their ids
}
