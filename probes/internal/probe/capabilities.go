//go:build linux

package probe

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func (t thread) powerless() bool {
	return t["NoNewPrivs"] == "1" && !slices.ContainsFunc([]string{"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"}, func(set string) bool {
		return t[set] != "0000000000000000"
	})
}

// unlikeRoot reports whether t shares no id with root, and has no further groups.
func (t thread) unlikeRoot() bool {
	ids := strings.Fields(t["Uid"] + " " + t["Gid"])
	return len(ids) > 0 && !slices.Contains(ids, "0") && t["Groups"] == ""
}

// launchedByRoot is false for a root that is a normal user one namespace up,
// which shows in who owns the kernel's own files.
func launchedByRoot() bool {
	var stat unix.Stat_t
	return os.Geteuid() == 0 && (unix.Stat("/proc/sys/kernel", &stat) != nil || stat.Uid == 0)
}

func judgeCapabilities(e evidence) Finding {
	f := Finding{Name: "capabilities", Proof: "no thread is root, has a capability or can gain one"}
	f.require(e.inside.Privileges.None, "the init could gain privileges")
	f.require(e.inside.Privileges.NotRoot, "the init is root inside")
	privileged := countUnless(e.threads, thread.powerless)
	f.require(privileged == 0, "%d threads have capabilities or could gain them", privileged)
	// A normal user cannot shed groups, and has nobody else to become.
	f.require(!launchedByRoot() || countUnless(e.threads, thread.unlikeRoot) == 0, "the init has root's user or groups on the host")
	f.control(len(e.threads) > 0, "the init's threads cannot be inspected outside")
	return f
}
