//go:build linux

package probe

import (
	"fmt"
)

func judgeHome(e evidence) Finding {
	f := Finding{Name: "home", Proof: "HOME, /tmp and the working directory are empty, and the disk limit holds"}
	seen := e.inside.Home
	f.require(seen.InPlace, "HOME or the working directory is not the declared one")
	f.require(seen.Entries == 0, "HOME, /tmp and the working directory hold %d entries", seen.Entries)
	f.require(seen.Unbounded == 0, "%d writable places are not a tmpfs within the disk limit", seen.Unbounded)
	f.control(seen.Listed, "a new file does not show up in its folder")
	if kept := len(e.asked.Declared.Kept); kept > 0 {
		f.Proof = fmt.Sprintf("%d writable mounts are nosuid and nodev; all else that is writable is empty and within the disk limit", kept)
		f.require(e.workshop(), "only a workshop may write to the host's folders")
		f.require(seen.Guarded == kept, "a writable mount is missing, or heeds set-id bits or devices")
	}
	return f
}
