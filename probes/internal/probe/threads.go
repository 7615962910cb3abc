//go:build linux

package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/probes/internal/inside"
)

// A thread is the fields of a /proc/PID/task/TID/status file. Privileges and
// filters belong to threads, so one that was missed would be a way out.
type thread map[string]string

// readThreads returns nil unless it could read all the threads of process pid.
func readThreads(pid int) []thread {
	dir := fmt.Sprintf("/proc/%d/task/", pid)
	ids, err := inside.List(dir)
	if err != nil {
		return nil
	}
	var threads []thread
	for _, id := range ids {
		status, err := os.ReadFile(dir + id + "/status")
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
			continue // it has ended
		} else if err != nil {
			return nil
		}
		threads = append(threads, parseStatus(string(status)))
	}
	return threads
}

// parseStatus relies on the kernel to escape line breaks in the thread's name,
// the only field that the sandbox chooses.
func parseStatus(status string) thread {
	fields := thread{}
	for line := range strings.Lines(status) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			fields[name] = strings.TrimSpace(value)
		}
	}
	return fields
}

// countUnless returns the number of threads for which ok is false.
func countUnless(threads []thread, ok func(thread) bool) int {
	n := 0
	for _, t := range threads {
		if !ok(t) {
			n++
		}
	}
	return n
}
