//go:build linux

package inside

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

type environmentReport struct {
	Planted    bool // in this process, or in any that /proc shows
	Undeclared int
	Declared   int
	Searched   int // environ files read
}

func observeEnvironment(r Request) environmentReport {
	var report environmentReport
	_, token, _ := strings.Cut(r.Variable, "=")
	for _, variable := range os.Environ() {
		report.Planted = report.Planted || strings.Contains(variable, token)
		if slices.Contains(r.Declared.Env, variable) {
			report.Declared++
		} else {
			report.Undeclared++
		}
	}
	pids := visiblePIDs()
	if len(pids) == 0 {
		return report
	}
	// An undumpable process may not read even its own environ.
	if dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); err == nil && dumpable == 0 {
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0) // Searched shows a failure
		defer func() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }()
	}
	// In a /proc that is not the sandbox's own, other processes' secrets are none
	// of this probe's business, and the processes probe fails.
	if os.Getpid() != 1 {
		pids = []string{"self"}
	}
	for _, pid := range pids {
		if environ, err := os.ReadFile("/proc/" + pid + "/environ"); err == nil {
			report.Searched++
			report.Planted = report.Planted || bytes.Contains(environ, []byte(token))
		}
	}
	return report
}
