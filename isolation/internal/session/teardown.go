//go:build linux

package session

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
)

const (
	// patience is how long a backend has to collect its init and exit. Killing it
	// sooner would leave a zombie for the host's init, and a container may have
	// none that reaps.
	patience = 2 * time.Second
	// killTimeout is how long a killed process may take to go.
	killTimeout = 20 * time.Second
)

// teardown runs once. When the first process of a PID namespace dies, the kernel
// kills the rest and waits for them, so the init's end is everyone's.
func (s *Session) teardown() {
	defer close(s.gone)
	if s.init != nil {
		s.init.signal(unix.SIGKILL)
	}
	s.channel.Close() // an init that has not said hello exits on seeing this
	for _, door := range s.doors {
		door.Close()
	}
	if !closedWithin(s.process.Exited(), patience) {
		s.process.Kill()
	}
	gone := closedWithin(s.process.Exited(), killTimeout)
	if s.init != nil {
		gone = s.init.awaitExit(killTimeout) && gone
	}
	if !gone || !closedWithin(s.drained, killTimeout) {
		s.teardownErr = problem.Refused("a process of sandbox %s is still there after being killed", s.config.Plan.Spec.Hostname).
			Hint("look for a process in state D, which a hung file system can cause")
	}
	s.output.Close()
	s.process.Release()
	s.finalEvents = s.events()
	s.teardownErr = errors.Join(s.teardownErr, s.removeGroup())
}

func (s *Session) removeGroup() error {
	if s.group == nil {
		return nil
	}
	if err := s.group.Remove(); err != nil {
		return fmt.Errorf("remove the sandbox's cgroup: %w", err)
	}
	return nil
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

// An initProcess is a handle on the init that no other process can come to own.
type initProcess struct {
	pid int

	mu    sync.Mutex // a terminal may outlast the teardown
	pidfd int        // -1 once released
}

func adopt(pidfd *os.File) (*initProcess, error) {
	info, err := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", pidfd.Fd()))
	if err != nil {
		return nil, err
	}
	var p initProcess
	_, rest, _ := strings.Cut(string(info), "\nPid:")
	if _, err := fmt.Sscan(rest, &p.pid); err != nil {
		return nil, errors.New("the init sent something other than a pidfd")
	}
	p.pidfd, err = unix.FcntlInt(pidfd.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return &p, nil
}

func (p *initProcess) signal(signal unix.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = unix.PidfdSendSignal(p.pidfd, signal, nil, 0) // callers watch for the effect
}

func (p *initProcess) ended() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pidfd < 0 || hasExited(p.pidfd)
}

func (p *initProcess) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	unix.Close(p.pidfd)
	p.pidfd = -1
}

// awaitExit reports whether the init has exited, and releases the handle.
func (p *initProcess) awaitExit(limit time.Duration) bool {
	defer p.release()
	for deadline := time.Now().Add(limit); ; {
		left := max(time.Until(deadline), 0)
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, int(left.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return err == nil && n == 1
		}
	}
}
