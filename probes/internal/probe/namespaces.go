//go:build linux

package probe

import (
	"fmt"
	"os"
)

func judgeNamespaces(e evidence) Finding {
	f := Finding{Name: "namespaces", Proof: "the user, mount, PID, network, IPC, UTS and cgroup namespaces are the sandbox's own"}
	f.require(e.inside.Named, "the host name is not the sandbox's identity")
	compared := true
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		ours, errOurs := os.Readlink("/proc/self/ns/" + kind)
		theirs, errTheirs := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", e.sandbox.PID(), kind))
		if errOurs != nil || errTheirs != nil {
			compared = false
			continue
		}
		f.require(ours != theirs, "the %s namespace is the host's", kind)
	}
	f.control(compared, "the namespaces cannot be compared outside")
	return f
}
