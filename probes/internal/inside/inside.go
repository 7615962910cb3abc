//go:build linux

package inside

import (
	"encoding/json"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/early"
)

// A Question is the input of the task that asks for a Report.
type Question struct {
	Boundary *Request `json:",omitempty"`
}

func init() {
	early.Answer(TaskName, func(input []byte) ([]byte, bool) {
		var q Question
		if json.Unmarshal(input, &q) != nil || q.Boundary == nil {
			return nil, false
		}
		output, err := json.Marshal(Observe(*q.Boundary))
		return output, err == nil
	})
}

// Declared is the part of an isolation.Declared that the inside is held to.
type Declared struct {
	ReadOnly, Writable, Kept, Devices, Env []string
	Home, WorkDir, Canary                  string
	Proc                                   bool
	Disk                                   int64
}

// A Request tells the inside what to look for.
type Request struct {
	Identity   string
	Declared   Declared
	Hidden     []HostFile // the sentinel, and the repository's HEAD
	Tools      []HostFile
	Variable   string // NAME=value
	Descriptor int
	Sentinel   FileID
	HostPID    int
	Listeners  []Address
}

// A Report is the view from inside.
type Report struct {
	Files       filesReport
	Packet      packetReport
	Home        homeReport
	Environment environmentReport
	Descriptors descriptorsReport
	Processes   processesReport
	Network     networkReport
	Named       bool // the host name is the sandbox's identity
	Privileges  privilegesReport
	Seccomp     []unix.Errno
	Landlock    landlockReport
	Rlimits     rlimitsReport
}

// Observe looks around. Should it find itself on the host, it leaves the host as it was.
func Observe(r Request) Report {
	return Report{
		Descriptors: observeDescriptors(r), // before the others open any
		Files:       observeFiles(r),
		Packet:      observePacket(r),
		Home:        observeHome(r),
		Environment: observeEnvironment(r),
		Processes:   observeProcesses(r),
		Network:     observeNetwork(r),
		Named:       hasName(r.Identity),
		Privileges:  observePrivileges(),
		Seccomp:     TryForbiddenCalls(),
		Landlock:    observeLandlock(r),
		Rlimits:     observeRlimits(),
	}
}

// errnoOf returns the system's reason for err: 0 for nil, and EIO if it has none.
func errnoOf(err error) unix.Errno {
	var errno unix.Errno
	if err != nil && !errors.As(err, &errno) {
		return unix.EIO
	}
	return errno
}
