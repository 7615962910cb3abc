package layout

import "github.com/opencontainers/runtime-spec/specs-go"

// Access is what Landlock allows at and under a path.
type Access int

// The kinds of Access. Only Build and Keep allow both writing and executing.
const (
	List   Access = iota // list folders
	Read                 // List, and read files
	Run                  // Read, and execute
	Write                // Read, and create, change and remove
	Device               // read and write one device node
	Build                // Write, and execute
	Keep                 // Build, less making FIFOs and reaching the host's sockets
)

// A Grant is a Landlock rule. What no Grant allows is denied.
type Grant struct {
	Path   string
	Access Access
}

// grants repeats what the mounts say, so that a mistake in the mounts, or a way
// round them, does not open the host's files.
func grants(mounts []specs.Mount, writable bool) []Grant {
	list := []Grant{{"/", List}}
	for _, m := range mounts {
		switch {
		case m.Destination == Canary:
		case m.Type == TypeTmpfs && writable:
			list = append(list, Grant{m.Destination, Build})
		case m.Type == TypeTmpfs:
			list = append(list, Grant{m.Destination, Write})
		case m.Type == TypeProc:
			list = append(list, Grant{m.Destination, Read})
		case IsDevice(m):
			list = append(list, Grant{m.Destination, Device})
		case IsKept(m):
			list = append(list, Grant{m.Destination, Keep})
		default:
			list = append(list, Grant{m.Destination, Run})
		}
	}
	return list
}
