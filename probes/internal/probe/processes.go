//go:build linux

package probe

import (
	"golang.org/x/sys/unix"
)

func judgeProcesses(e evidence) Finding {
	f := Finding{Name: "processes", Proof: "the init is alone, and a live host process cannot be found"}
	seen := e.inside.Processes
	f.require(seen.First, "the init is not process 1")
	f.require(seen.HostUnseen, "a host process can be found")
	f.require(seen.Alone && seen.Listed <= 1, "other processes are visible")
	f.control(unix.Kill(e.asked.HostPID, 0) == nil, "the host process cannot be found outside")
	f.control(seen.Listed > 0 || !e.asked.Declared.Proc, "/proc does not list the init")
	return f
}
