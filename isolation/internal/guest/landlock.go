//go:build linux

package guest

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
)

const (
	// syncABI is the first in which all threads can enter one domain together.
	syncABI = 8
	// unscopedABI is the last that does not scope signals. Before syncABI each
	// thread gets a domain of its own, and with scoping one thread could not kill
	// what another had started.
	unscopedABI = 5
)

// landlockConfigs is indexed by ABI. Naming an exact one keeps clear of the
// library's best-effort mode, which would not say what it had left out.
func landlockConfigs() []landlock.Config {
	return []landlock.Config{
		{}, landlock.V1, landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6,
		landlock.V7, landlock.V8, landlock.V9, landlock.V10, landlock.V11,
	}
}

// usableLandlock returns the newest ABI that can be enforced, or 0.
func usableLandlock() int {
	abi, err := ll.LandlockGetABIVersion()
	switch {
	case err != nil:
		return 0
	case abi < syncABI:
		return min(abi, unscopedABI)
	}
	return min(abi, len(landlockConfigs())-1)
}

// enforceLandlock denies all file access that grants do not allow, and from
// syncABI on also signals and abstract sockets that cross the sandbox's edge.
func enforceLandlock(t threads, abi int, grants []layout.Grant) error {
	if abi == 0 {
		return nil
	}
	config := landlockConfigs()[abi]
	// Ports are left to the network namespace: an agent may use any of its own.
	config.HandledAccessNet = 0

	var rules []landlock.Rule
	for _, grant := range grants {
		info, err := os.Stat(grant.Path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return err
		}
		rules = append(rules, landlock.PathAccess(rights(grant.Access, info.IsDir())&config.HandledAccessFS, grant.Path))
	}
	ruleset, flags, err := config.NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	if abi >= syncABI {
		return ll.LandlockRestrictSelf(ruleset, flags|ll.FlagRestrictSelfTSync)
	}
	return t.call(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), uintptr(flags))
}

// threadApart returns a function that runs tasks, in turn, on a thread in a Landlock
// domain of its own. That domain takes no file away. But no process can look into one
// that is outside its domain, so /proc shows the tasks' programs neither the memory nor
// the descriptors of a terminal's.
func threadApart() (run func(task func()), err error) {
	tasks, entered := make(chan func(), 1), make(chan error)
	go func() {
		runtime.LockOSThread() // for good; Go starts no other thread from a locked one
		entered <- nestDomain()
		for task := range tasks {
			task()
		}
	}()
	return func(task func()) { tasks <- task }, <-entered
}

func nestDomain() error {
	abi := usableLandlock()
	if abi == 0 {
		return nil // the launcher then opens no terminal
	}
	// A domain must forbid something, and forbids moving files unless it says otherwise.
	config := landlock.Config{HandledAccessFS: ll.AccessFSMakeBlock}
	var rules []landlock.Rule
	if landlockConfigs()[abi].HandledAccessFS&ll.AccessFSRefer != 0 {
		config.HandledAccessFS |= ll.AccessFSRefer
		rules = append(rules, landlock.PathAccess(ll.AccessFSRefer, "/"))
	}
	ruleset, flags, err := config.NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	return thisThread.call(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), uintptr(flags))
}

func rights(access layout.Access, folder bool) landlock.AccessFSSet {
	const (
		read   = ll.AccessFSReadFile | ll.AccessFSReadDir
		change = ll.AccessFSWriteFile | ll.AccessFSTruncate
		manage = ll.AccessFSMakeReg | ll.AccessFSMakeDir | ll.AccessFSMakeSym | ll.AccessFSMakeFifo | ll.AccessFSMakeSock |
			ll.AccessFSRemoveFile | ll.AccessFSRemoveDir | ll.AccessFSRefer | ll.AccessFSResolveUnix
	)
	var set landlock.AccessFSSet
	switch access {
	case layout.List:
		set = ll.AccessFSReadDir
	case layout.Read:
		set = read
	case layout.Run:
		set = read | ll.AccessFSExecute
	case layout.Write:
		set = read | change | manage
	case layout.Build:
		set = read | change | manage | ll.AccessFSExecute
	case layout.Keep:
		// A FIFO would hang whatever opens it on the host. The sandbox's own sockets
		// can be reached without ResolveUnix.
		set = (read | change | manage | ll.AccessFSExecute) &^ (ll.AccessFSMakeFifo | ll.AccessFSResolveUnix)
	case layout.Device:
		set = read | change | ll.AccessFSIoctlDev
	}
	if !folder {
		set &^= ll.AccessFSReadDir | manage
	}
	return set
}
