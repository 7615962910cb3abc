//go:build linux

package guest

import (
	"errors"
	"os"
	"os/signal"
	"path"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// starterFlag marks the process that becomes a terminal's shell. Go can run no code
// between fork and exec, so the init starts its own executable for that.
const starterFlag = "--sandbox-shell"

// shells starts shells while a task runs, so that the task's end is theirs too.
type shells struct {
	env []string // the one that the init itself needed in order to start

	mu       sync.Mutex
	allowed  bool
	lifeline *os.File // the latest shell's, open until the task ends
}

func newShells() *shells { return &shells{env: os.Environ()} }

func (s *shells) allow(allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed = allowed
	s.lifeline.Close()
}

// start takes the descriptors of a Terminal frame, and keeps only the lifeline. It must run
// on the first thread, among whose children the launcher looks for the terminal's processes.
func (s *shells) start(passed []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		for _, fd := range passed {
			unix.Close(fd)
		}
	}()
	if !s.allowed || len(passed) != 3 {
		return
	}
	s.lifeline.Close()
	s.lifeline, passed = os.NewFile(uintptr(passed[2]), "lifeline"), passed[:2]
	slave, channel := uintptr(passed[0]), uintptr(passed[1])
	// The launcher learns of a failure from a channel that closes without a word.
	_, _ = syscall.ForkExec(path.Join(layout.InitDir, os.Args[0]), []string{os.Args[0], starterFlag}, &syscall.ProcAttr{
		Env: s.env, Files: []uintptr{slave, slave, slave, channel}, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	})
}

// becomeShell never returns.
func becomeShell() {
	channel := os.NewFile(wire.ChannelFD, "channel")
	_ = wire.WriteJSON(channel, wire.KindFailure, wire.Failure{Message: execShell(channel).Error()})
	unix.Exit(1)
}

func execShell(channel *os.File) error {
	unix.CloseOnExec(wire.ChannelFD)
	shell, err := wire.ExpectJSON[wire.Shell](channel, wire.KindShell, wire.MaxPayload)
	if err != nil {
		return err
	}
	// This is the mark. Linux makes no use of the limit, every descendant inherits it,
	// and none can raise it or lower it further.
	if err := unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{}); err != nil {
		return err
	}
	// This fails if the launcher has given up, and may have looked for the mark already.
	if err := wire.Write(channel, wire.KindReady, nil); err != nil {
		return err
	}
	// A signal that the launcher was started to ignore would stay so. A caught one is reset.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	for _, command := range shell.Commands {
		if err := unix.Exec(command[0], command, shell.Env); !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return errors.New("the sandbox has no shell")
}
