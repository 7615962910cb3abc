//go:build linux

package seccomp

import (
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// ForbidSetID is for a sandbox whose files outlast it. The nosuid of its mounts
// does not hold on the host, where a set-id file would lend the sandbox's account
// to whoever runs it. The new rules overlap older ones, and decide by coming first.
func ForbidSetID(profile *specs.LinuxSeccomp) {
	eperm, enosys := uint(unix.EPERM), uint(unix.ENOSYS)
	// Its mode is in memory, where a filter cannot read it.
	rules := []specs.LinuxSyscall{{Names: []string{"openat2"}, Action: specs.ActErrno, ErrnoRet: &enosys}}
	refuse := func(names []string, conditions ...specs.LinuxSeccompArg) {
		rules = append(rules, specs.LinuxSyscall{Names: names, Action: specs.ActErrno, ErrnoRet: &eperm, Args: conditions})
	}
	for _, bit := range []uint64{unix.S_ISUID, unix.S_ISGID} {
		refuse([]string{"chmod", "fchmod", "creat", "mknod"}, masked(1, bit, bit))
		refuse([]string{"fchmodat", "fchmodat2", "mknodat"}, masked(2, bit, bit))
		// Without one of these flags the mode is unused, and may hold anything.
		for _, flag := range []uint64{unix.O_CREAT, unix.O_TMPFILE &^ unix.O_DIRECTORY} {
			refuse([]string{"open"}, masked(1, flag, flag), masked(2, bit, bit))
			refuse([]string{"openat"}, masked(2, flag, flag), masked(3, bit, bit))
		}
	}
	profile.Syscalls = append(rules, profile.Syscalls...)
}
