// Package heap sets the garbage collector for a process that serves many calls at once.
package heap

import (
	"os"
	"runtime/debug"
)

// Tighten lets the heap grow by half between collections, and not double, unless GOGC says
// otherwise. Most of such a heap is the buffers of open connections, which are quick to mark.
func Tighten() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
