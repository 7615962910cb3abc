//go:build linux

package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const sweepTimeout = time.Second

// sweep kills a terminal's processes, and returns nil once none is left. It asks the
// host's kernel, and not the init.
//
// The shell is a child of the init's first thread, and so is every orphan. So while any
// process of the terminal exists, that thread has a marked child. Killing those brings
// the next generation up.
func (p *initProcess) sweep(life context.Context) error {
	for deadline := time.Now().Add(sweepTimeout); life.Err() == nil; time.Sleep(time.Millisecond) {
		clean, err := p.sweepOnce()
		switch {
		case p.ended():
			return os.ErrProcessDone // and its id may be another's
		case clean || err != nil:
			return cmp.Or(life.Err(), err) // a dying init's list proves nothing
		case time.Now().After(deadline):
			return fmt.Errorf("some were left after %v", sweepTimeout)
		}
		p.signal(unix.SIGCHLD) // it may have missed one, and would reap late
	}
	return life.Err()
}

func (p *initProcess) sweepOnce() (clean bool, err error) {
	before, err := p.children()
	if err != nil {
		return false, err
	}
	clean = true
	for _, pid := range before {
		if marked, err := isMarked(pid); marked || err != nil {
			clean = false
			p.killMarkedChild(pid)
		}
	}
	// A list that changes while it is read may leave a process out.
	after, err := p.children()
	return clean && err == nil && slices.Equal(before, after), err
}

// killMarkedChild takes a handle first and judges afterwards. If the id has passed to
// another process meanwhile, the handle reaches nobody.
func (p *initProcess) killMarkedChild(pid int) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(pidfd)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if marked, _ := isMarked(pid); marked && strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", p.pid)) && !p.ended() {
		_ = unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0) // the next round has the last word
	}
}

// children lists those of the init's first thread, zombies included.
func (p *initProcess) children() ([]int, error) {
	list, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.pid))
	if err != nil {
		return nil, err
	}
	var pids []int
	for field := range strings.FieldsSeq(string(list)) {
		pid, err := strconv.Atoi(field)
		if err != nil {
			return nil, err
		}
		pids = append(pids, pid)
	}
	return pids, nil
}

// isMarked reports whether a process has the hard RLIMIT_LOCKS of 0 that a terminal's
// shell is given.
func isMarked(pid int) (bool, error) {
	limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	if err != nil {
		return false, err
	}
	var soft, hard string
	_, rest, _ := strings.Cut(string(limits), "\nMax file locks")
	_, err = fmt.Sscan(rest, &soft, &hard)
	return hard == "0", err
}

func hasExited(pidfd int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n == 1
		}
	}
}
