//go:build linux

package backend

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheChannelNeverReplacesALivePoller(t *testing.T) {
	const free = 900
	channel, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	poller, _ := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	for _, fd := range []int{channel, poller, free} {
		defer unix.Close(fd)
	}
	// The second try at the poller's number stands for the one after an exec.
	for _, step := range []struct {
		to   int
		want bool
	}{{free, true}, {poller, false}, {poller, true}} {
		moved, err := moveChannel(channel, step.to)
		_, noSocket := unix.GetsockoptInt(step.to, unix.SOL_SOCKET, unix.SO_DOMAIN)
		if err != nil || moved != step.want || (noSocket == nil) != step.want {
			t.Errorf("to %d: moved %v, %v, %v", step.to, moved, err, noSocket)
		}
	}
}
