//go:build linux

package guest

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// closeInherited closes every inherited descriptor above the channel.
//
// Go's runtime may already have a few of its own. They have the lowest free
// numbers and the close-on-exec flag, which nothing that survived exec can have.
func closeInherited() error {
	const inspected = 256
	for fd := wire.ChannelFD + 1; fd < inspected; fd++ {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	return os.NewSyscallError("close_range", unix.CloseRange(inspected, math.MaxInt32, 0))
}

// silenceStdin lets go of the backend's lifeline, which arrives as standard
// input, so that nothing in the sandbox can disarm it.
func silenceStdin() error {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	defer unix.Close(null)
	return os.NewSyscallError("dup3", unix.Dup3(null, 0, 0))
}

// openDoors returns listening sockets on the sandbox's loopback: the door, and
// then one for each port.
func openDoors(ports []uint16) ([]int, error) {
	var doors []int
	for _, port := range append([]uint16{layout.DoorPort}, ports...) {
		door, err := listen(port)
		if err != nil {
			return nil, fmt.Errorf("listen on port %d: %w", port, err)
		}
		doors = append(doors, door)
	}
	return doors, nil
}

func listen(port uint16) (int, error) {
	door, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	address := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)}
	if sameNetwork(door, wire.ChannelFD) {
		// The probes will refuse this sandbox. Until they do, it must not take a
		// port that belongs to someone on the host.
		address.Port = 0
	}
	if err := unix.Bind(door, address); err != nil {
		return -1, err
	}
	return door, unix.Listen(door, 128)
}

func sameNetwork(a, b int) bool {
	first, errA := unix.GetsockoptUint64(a, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	second, errB := unix.GetsockoptUint64(b, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	return errA == nil && errB == nil && first == second
}

// greet hands the launcher a pidfd of the init and the doors, and keeps none.
// None can leave a kernel that is not the launcher's.
func greet(channel io.Writer, hello wire.Hello, doors []int, ownKernel bool) error {
	for _, door := range doors {
		defer unix.Close(door)
	}
	if ownKernel {
		return wire.WriteJSON(channel, wire.KindHello, hello)
	}
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(pidfd)
	var frame bytes.Buffer
	if err := wire.WriteJSON(&frame, wire.KindHello, hello); err != nil {
		return err
	}
	return unix.Sendmsg(wire.ChannelFD, frame.Bytes(), unix.UnixRights(append([]int{pidfd}, doors...)...), nil, unix.MSG_NOSIGNAL)
}
