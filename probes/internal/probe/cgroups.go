//go:build linux

package probe

import (
	"fmt"
)

// judgeCgroups reads the limits back. Reaching them on every run would take the
// memory that they are there to save.
func judgeCgroups(e evidence) Finding {
	version, want, rlimits := e.sandbox.Info().Cgroup, e.sandbox.Declared().Limits, e.inside.Rlimits
	f := Finding{Name: "cgroups", Proof: fmt.Sprintf("cgroup %s holds the init to %d MiB and %d processes", version, want.Memory>>20, want.Processes)}
	f.require(rlimits.Processes <= uint64(want.Processes), "the process rlimit is above the declared limit")
	f.control(rlimits.Processes > 0 && rlimits.Data > 0, "the rlimits cannot be read inside")
	if version == "none" {
		f.Gap = "no cgroup is delegated here; rlimits bound the number of processes, and the private memory of each"
		f.require(rlimits.Data <= uint64(want.Memory), "the memory rlimit is above the declared limit")
		return f
	}
	memory, processes, err := e.sandbox.CgroupLimits()
	f.control(err == nil, "the init cannot be found in its cgroup")
	f.require(memory <= want.Memory && processes <= int64(want.Processes), "the cgroup's limits are above the declared ones")
	return f
}
