//go:build linux

package inside

import (
	"os"
	"slices"

	"github.com/moby/sys/capability"
	"golang.org/x/sys/unix"
)

type privilegesReport struct {
	None    bool // the bounding set is empty, and no_new_privs is set
	NotRoot bool
}

func observePrivileges() privilegesReport {
	noNew, errNoNew := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	known, errKnown := capability.ListSupported()
	bounded := slices.ContainsFunc(known, func(c capability.Cap) bool {
		held, err := capability.GetBound(c)
		return held || err != nil
	})
	return privilegesReport{
		None:    errNoNew == nil && noNew == 1 && errKnown == nil && !bounded,
		NotRoot: os.Getuid() != 0 && os.Geteuid() != 0,
	}
}

type landlockReport struct {
	Permitted bool       // the canary's mode and mount allow writing
	Create    unix.Errno // the outcome of writing there
}

// observeLandlock uses access(2) as its control, which Landlock does not touch.
func observeLandlock(r Request) landlockReport {
	return landlockReport{
		Permitted: unix.Access(r.Declared.Canary, unix.W_OK|unix.X_OK) == nil,
		Create:    tryCreate(r.Declared.Canary, func(string) {}),
	}
}

// rlimitsReport holds hard limits, and zero for one that could not be read.
type rlimitsReport struct{ Data, Processes uint64 }

func observeRlimits() rlimitsReport {
	hard := func(resource int) uint64 {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil {
			return 0
		}
		return limit.Max
	}
	return rlimitsReport{Data: hard(unix.RLIMIT_DATA), Processes: hard(unix.RLIMIT_NPROC)}
}
