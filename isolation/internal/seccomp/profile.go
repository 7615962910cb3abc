//go:build linux

// Package seccomp makes the sandbox's system call filter. Profile says what is
// allowed, in the OCI format; Compile turns that into a BPF program.
package seccomp

import (
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	containers "go.podman.io/common/pkg/seccomp"
	"golang.org/x/sys/unix"
)

// Arch is a processor architecture, by its GOARCH name.
type Arch string

// The architectures that Compile knows, and the one that is running.
const (
	AMD64  Arch = "amd64"
	ARM64  Arch = "arm64"
	Native      = Arch(runtime.GOARCH)
)

// forbidden lists calls that fail with EPERM. Most are allowed to containers.
func forbidden() []string {
	return []string{
		// Mounts and namespaces.
		"mount", "umount2", "pivot_root", "chroot", "fsconfig", "fsmount", "fsopen", "fspick",
		"mount_setattr", "move_mount", "open_tree", "setns", "unshare", "name_to_handle_at", "open_by_handle_at",
		// Other processes' memory and descriptors.
		"ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "process_mrelease", "kcmp",
		// The keyring, which namespaces do not fully divide.
		"keyctl", "add_key", "request_key",
		// Large interfaces with a history of exploits. The operations of
		// io_uring would also pass this filter unseen.
		"io_uring_setup", "io_uring_enter", "io_uring_register", "bpf", "perf_event_open", "userfaultfd",
		"io_setup", "io_destroy", "io_submit", "io_cancel", "io_getevents", "fanotify_init", "fanotify_mark",
		"modify_ldt", "remap_file_pages", "mbind", "set_mempolicy",
		// The machine as a whole. Through mincore and a shared file, one sandbox
		// could watch another.
		"reboot", "syslog", "adjtimex", "clock_adjtime", "sync", "syncfs", "mincore",
	}
}

// absent lists calls that fail with ENOSYS, which makes programs use an older one.
func absent() []string {
	return []string{
		// Its flags are in memory, where a filter cannot read them.
		"clone3",
		// Storage that no mount holds, and so no disk limit.
		"memfd_create", "memfd_secret", "shmget", "shmat", "shmctl", "shmdt",
		"msgget", "msgsnd", "msgrcv", "msgctl", "semget", "semop", "semtimedop", "semctl",
		"mq_open", "mq_unlink", "mq_notify", "mq_getsetattr", "mq_timedsend", "mq_timedreceive",
	}
}

// zeroCopy lists calls that put a read-only file's cached pages into a pipe or a
// socket, which kernel bugs have turned into writes to that file. They fail with
// EINVAL, as on a file system that lacks them, and programs then read and write.
func zeroCopy() []string { return []string{"splice", "tee", "sendfile"} }

// Profile returns the allow-list for arch: what the containers/common profile
// allows to a process without capabilities, less the calls above, and with
// conditions on a few more. No two rules with different actions overlap, so the
// profile means the same to any OCI runtime.
func Profile(arch Arch) *specs.LinuxSeccomp {
	conditional := slices.Concat(cloneRules(), socketRules(), ioctlRules(), personalityRules())
	removed := slices.Concat(forbidden(), absent(), zeroCopy())
	for _, rule := range conditional {
		removed = append(removed, rule.Names...)
	}
	allowed := slices.DeleteFunc(allowedToContainers(arch), func(name string) bool {
		// Calls that end in time64 are the 32-bit twins of others.
		return slices.Contains(removed, name) || strings.HasSuffix(name, "time64")
	})

	enosys, eperm, einval := uint(unix.ENOSYS), uint(unix.EPERM), uint(unix.EINVAL)
	return &specs.LinuxSeccomp{
		DefaultAction:   specs.ActErrno,
		DefaultErrnoRet: &enosys,
		Architectures:   []specs.Arch{arch.oci()},
		Syscalls: append(conditional,
			specs.LinuxSyscall{Names: allowed, Action: specs.ActAllow},
			specs.LinuxSyscall{Names: forbidden(), Action: specs.ActErrno, ErrnoRet: &eperm},
			specs.LinuxSyscall{Names: zeroCopy(), Action: specs.ActErrno, ErrnoRet: &einval},
		),
	}
}

// allowedToContainers returns the calls that need no capability and no
// particular argument.
func allowedToContainers(arch Arch) []string {
	var names []string
	for _, rule := range containers.DefaultProfile().Syscalls {
		applies := len(rule.Includes.Arches) == 0 || slices.Contains(rule.Includes.Arches, string(arch))
		if applies && rule.Action == containers.ActAllow && len(rule.Args) == 0 && len(rule.Includes.Caps) == 0 {
			names = append(names, rule.Names...)
		}
	}
	return names
}

func cloneRules() []specs.LinuxSyscall {
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	// With CLONE_PARENT a process could become a child of one outside.
	return []specs.LinuxSyscall{allow("clone", masked(0, namespaces|unix.CLONE_PARENT, 0))}
}

// socketRules allows Unix sockets, TCP and UDP. Naming the protocols keeps out
// SCTP, MPTCP and the like, whose modules the kernel would load on demand.
func socketRules() []specs.LinuxSyscall {
	const typeBits = 0xf // the rest are SOCK_NONBLOCK and SOCK_CLOEXEC
	rules := []specs.LinuxSyscall{
		allow("socket", intIs(0, unix.AF_UNIX)),
		allow("socketpair", intIs(0, unix.AF_UNIX)),
	}
	for _, family := range []uint64{unix.AF_INET, unix.AF_INET6} {
		for _, pair := range [][2]uint64{
			{unix.SOCK_STREAM, 0}, {unix.SOCK_STREAM, unix.IPPROTO_TCP},
			{unix.SOCK_DGRAM, 0}, {unix.SOCK_DGRAM, unix.IPPROTO_UDP},
		} {
			rules = append(rules, allow("socket", intIs(0, family), masked(1, typeBits, pair[0]), intIs(2, pair[1])))
		}
	}
	return rules
}

// ioctlRules allows what programs ask of their standard streams. TIOCSTI,
// TIOCLINUX and the requests of every file system and driver are left out.
func ioctlRules() []specs.LinuxSyscall {
	const fionbio, fionclex, fioclex = 0x5421, 0x5450, 0x5451
	var rules []specs.LinuxSyscall
	for _, request := range []uint64{
		unix.TCGETS, unix.TCGETS2, unix.TIOCGWINSZ, unix.TIOCGPGRP, unix.TIOCINQ, unix.TIOCOUTQ,
		fionbio, fionclex, fioclex, unix.SIOCGIFCONF,
	} {
		rules = append(rules, allow("ioctl", intIs(1, request)))
	}
	return rules
}

// AllowTerminal adds what shells and full-screen programs ask of their terminal: its
// modes, size, queues and job control. Nothing here fakes input (TIOCSTI, TIOCLINUX),
// loads a line discipline (TIOCSETD) or makes another terminal.
func AllowTerminal(profile *specs.LinuxSeccomp) {
	for _, request := range []uint64{
		unix.TCSETS, unix.TCSETSW, unix.TCSETSF, unix.TCSETS2, unix.TCSETSW2, unix.TCSETSF2, unix.TIOCSWINSZ,
		unix.TCFLSH, unix.TCXONC, unix.TCSBRK, unix.TIOCSCTTY, unix.TIOCSPGRP, unix.TIOCGSID,
	} {
		profile.Syscalls = append(profile.Syscalls, allow("ioctl", intIs(1, request)))
	}
}

// personalityRules allows asking for the personality, and setting the plain one.
func personalityRules() []specs.LinuxSyscall {
	return []specs.LinuxSyscall{allow("personality", intIs(0, 0)), allow("personality", intIs(0, math.MaxUint32))}
}

func allow(name string, conditions ...specs.LinuxSeccompArg) specs.LinuxSyscall {
	return specs.LinuxSyscall{Names: []string{name}, Action: specs.ActAllow, Args: conditions}
}

// intIs tests an argument that the kernel cuts to 32 bits. The filter must judge
// the value that the kernel will use, whatever the upper half holds.
func intIs(index uint, value uint64) specs.LinuxSeccompArg {
	return masked(index, math.MaxUint32, value)
}

func masked(index uint, mask, value uint64) specs.LinuxSeccompArg {
	return specs.LinuxSeccompArg{Index: index, Op: specs.OpMaskedEqual, Value: mask, ValueTwo: value}
}

func (a Arch) oci() specs.Arch {
	switch a {
	case AMD64:
		return specs.ArchX86_64
	case ARM64:
		return specs.ArchAARCH64
	}
	return specs.Arch(a)
}
