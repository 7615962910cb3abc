//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/moby/sys/capability"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// threads is the set of threads on which a system call is made. Capabilities and
// Landlock belong to a thread, and Go has started several before main.
type threads int

const (
	allThreads threads = iota
	// thisThread is all that a program linked with cgo can reach. It must then
	// start again, so that every new thread descends from the confined one.
	thisThread
)

func reachableThreads() threads {
	if allThreads.call(unix.SYS_GETPID, 0, 0) != nil {
		return thisThread
	}
	return allThreads
}

//go:uintptrescapes
func (t threads) call(number, a, b uintptr) error {
	var errno syscall.Errno
	if t == allThreads {
		_, _, errno = syscall.AllThreadsSyscall6(number, a, b, 0, 0, 0, 0)
	} else {
		_, _, errno = syscall.RawSyscall6(number, a, b, 0, 0, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// confine gives up all that setup does not allow, for good. It returns the
// Landlock ABI that is enforced.
func confine(t threads, setup wire.Setup, executable string) (int, error) {
	if err := setRlimits(setup.Spec.Rlimits); err != nil {
		return 0, err
	}
	if err := dropCapabilities(t, setup.Spec.Capabilities); err != nil {
		return 0, fmt.Errorf("drop capabilities: %w", err)
	}
	if err := t.call(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1); err != nil {
		return 0, fmt.Errorf("set no_new_privs: %w", err)
	}
	abi := usableLandlock()
	if err := enforceLandlock(t, abi, append(setup.Grants, layout.Grant{Path: executable, Access: layout.Run})); err != nil {
		return 0, fmt.Errorf("enforce Landlock: %w", err)
	}
	if err := installFilter(setup.Filter); err != nil {
		return 0, fmt.Errorf("install the seccomp filter: %w", err)
	}
	return abi, nil
}

func setRlimits(limits []specs.POSIXRlimit) error {
	resources := map[string]int{
		"RLIMIT_CORE": unix.RLIMIT_CORE, "RLIMIT_DATA": unix.RLIMIT_DATA,
		"RLIMIT_NOFILE": unix.RLIMIT_NOFILE, "RLIMIT_NPROC": unix.RLIMIT_NPROC,
	}
	for _, limit := range limits {
		resource, ok := resources[limit.Type]
		if !ok {
			return fmt.Errorf("unsupported limit %s", limit.Type)
		}
		if resource == unix.RLIMIT_NPROC && os.Getpid() != 1 {
			continue // outside a sandbox it would count all of the user's processes
		}
		// The host may already be stricter, and a hard limit cannot be raised.
		var inherited unix.Rlimit
		err := unix.Getrlimit(resource, &inherited)
		if err == nil {
			err = unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit.Soft, inherited.Max), Max: min(limit.Hard, inherited.Max)})
		}
		if err != nil {
			return fmt.Errorf("set %s: %w", limit.Type, err)
		}
	}
	return nil
}

// dropCapabilities removes every capability but those in keep from all five
// sets. The kernel holds the ambient set within the permitted one.
func dropCapabilities(t threads, keep []string) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	mayDropBounds := held[0].Effective&(1<<unix.CAP_SETPCAP) != 0
	last, err := capability.LastCap()
	if err != nil {
		return err
	}
	for c := range last + 1 {
		if slices.Contains(keep, "CAP_"+strings.ToUpper(c.String())) {
			word, bit := &kept[c/32], uint32(1)<<(c%32)&held[c/32].Permitted
			word.Effective, word.Permitted, word.Inheritable = word.Effective|bit, word.Permitted|bit, word.Inheritable|bit
		} else if mayDropBounds {
			if err := t.call(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, uintptr(c)); err != nil {
				return err
			}
		}
	}
	if held == kept {
		return nil
	}
	return t.call(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&kept[0])))
}

// installFilter puts every thread under the filter, with or without cgo.
func installFilter(filter []byte) error {
	if len(filter) == 0 {
		return errors.New("the filter is empty")
	}
	program := unix.SockFprog{
		Len:    uint16(len(filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0])),
	}
	stuck, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	switch {
	case errno != 0:
		return errno
	case stuck != 0:
		return fmt.Errorf("thread %d cannot take it", stuck)
	}
	return nil
}
