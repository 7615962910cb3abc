package access

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func peerUID(fd int) (uint32, error) {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return peer.Uid, nil
}

// standsForMany reports whether uid is the one that the kernel gives for all the
// users whom this process's user namespace does not map.
func standsForMany(uid uint32) bool {
	overflow := "65534"
	if text, err := os.ReadFile("/proc/sys/kernel/overflowuid"); err == nil {
		overflow = strings.TrimSpace(string(text))
	}
	if strconv.FormatUint(uint64(uid), 10) != overflow {
		return false
	}
	mapping, _ := os.ReadFile("/proc/self/uid_map") // Unread, it is not the full map.
	return !slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
}
