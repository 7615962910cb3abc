//go:build linux

package probe

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func judgeLandlock(e evidence) Finding {
	abi, seen := e.sandbox.Info().Landlock, e.inside.Landlock
	f := Finding{Name: "landlock", Proof: fmt.Sprintf("ABI %d refuses a write that the mounts would allow", abi)}
	if abi == 0 {
		f.Gap = "this kernel does not offer Landlock"
		return f
	}
	f.require(seen.Create != 0, "a folder without a rule can be written to")
	f.control(seen.Permitted && seen.Create == unix.EACCES, "the write would have failed without Landlock")
	return f
}
