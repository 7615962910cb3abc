//go:build linux

package inside

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

type networkReport struct {
	Knocks    []unix.Errno // for each of Request.Listeners
	Addresses int          // IPv4 addresses of all interfaces
	Loopback  bool         // a listener inside can be reached
}

func observeNetwork(r Request) networkReport {
	report := networkReport{Addresses: countAddresses(), Loopback: loopbackWorks()}
	for _, listener := range r.Listeners {
		report.Knocks = append(report.Knocks, listener.Knock())
	}
	return report
}

func loopbackWorks() bool {
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(listener)
	if unix.Bind(listener, &unix.SockaddrInet4{Addr: loopback}) != nil || unix.Listen(listener, 1) != nil {
		return false
	}
	return Address{Port: portOf(listener)}.Knock() == 0
}

// countAddresses returns 0 on failure. It does without netlink, which the sandbox forbids.
func countAddresses() int {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(socket)
	var ifconf struct {
		size   int32
		buffer uintptr // left nil, to be told the size
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCGIFCONF, uintptr(unsafe.Pointer(&ifconf))); errno != 0 {
		return 0
	}
	return int(ifconf.size) / int(unsafe.Sizeof(unix.Ifreq{}))
}
