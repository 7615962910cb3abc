//go:build linux

package probe

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/probes/internal/inside"
)

func filtered(errno unix.Errno) bool { return errno == unix.EPERM || errno == unix.ENOSYS }

func judgeSeccomp(e evidence) Finding {
	f := Finding{Name: "seccomp"}
	calls, seen := inside.ForbiddenCalls(), e.inside.Seccomp
	var reached []string
	proven := 0
	for i, outside := range e.unfiltered {
		switch {
		case i >= len(seen) || !filtered(seen[i]):
			reached = append(reached, calls[i].Name)
		case !filtered(outside):
			proven++
		}
	}
	f.require(len(reached) == 0, "the kernel was reached by %s", strings.Join(reached, ", "))
	unfiltered := countUnless(e.threads, func(t thread) bool { return t["Seccomp"] == "2" })
	f.require(unfiltered == 0, "%d threads have no filter", unfiltered)
	f.control(len(e.threads) > 0, "the init's threads cannot be inspected outside")
	// A container, or a kernel built without them, refuses a few outside as well.
	f.control(proven > len(calls)/2, "most of the forbidden calls are refused outside too")
	f.Proof = fmt.Sprintf("every thread is filtered; %d forbidden calls are refused, of which %d reach the kernel outside", len(calls), proven)
	return f
}
