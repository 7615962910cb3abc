//go:build linux

package backend

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// A Process is a started backend. It leads a session without a terminal, and its
// process group holds whatever stands between this process and the init.
type Process struct {
	// Spec has the mounts' sources at the paths where the backend finds them.
	Spec *specs.Spec

	cmd    *exec.Cmd
	exited chan struct{}
	// The lifeline is a pipe that nobody writes to. The backend has its reading
	// end as standard input.
	lifeline, anchor *os.File

	mu     sync.Mutex
	reaped bool // the group's id may now be someone else's
}

// Options connects a backend to its launcher.
type Options struct {
	Channel *os.File // the init's end of the socket pair
	Output  *os.File // standard output and error
	// Spawn starts cmd on the calling thread.
	Spawn func(cmd *exec.Cmd) error
}

// A child in a new user namespace waits on a pipe for its id maps. Two that were
// forked together would hold each other's pipe open if this process were killed,
// and wait for ever.
var oneForkAtATime sync.Mutex

// Start applies spec. The caller must Release the Process after it has exited.
func (b Backend) Start(spec *specs.Spec, opts Options) (*Process, error) {
	who, err := chooseAccount(spec)
	if err != nil {
		return nil, err
	}
	p := &Process{Spec: spec, exited: make(chan struct{})}
	if who.Borrowed {
		p.Spec, _ = stagedSpec(spec)
	}
	if p.lifeline, p.anchor, err = os.Pipe(); err != nil {
		return nil, err
	}
	started := make(chan error)
	// The parent-death signal is sent when the thread that forked ends, so the
	// thread stays until the process is gone.
	go onSpareThread(func() {
		err := p.start(job{Backend: b, Spec: spec, Who: who}, opts)
		started <- err
		if err == nil {
			p.reap()
		}
	})
	if err := <-started; err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}

// onSpareThread runs f on a thread that ends with it, so f may change the
// thread's namespaces and cgroup.
func onSpareThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		f()
		return
	}
	// The main thread never ends, and /proc/self shows its state. While this
	// goroutine holds it, the next must get another.
	defer runtime.UnlockOSThread()
	locked := make(chan struct{})
	go onSpareThread(func() {
		close(locked)
		f()
	})
	<-locked
}

func (p *Process) start(j job, opts Options) (err error) {
	if !j.Who.Borrowed {
		p.cmd, err = j.Backend.command(j.Spec, j.Who)
	} else if p.cmd, err = j.stagedCommand(); errors.Is(err, errCannotStage) {
		p.cmd, err = j.stagerCommand()
	}
	if err != nil {
		return err
	}
	p.cmd.Dir = "/"
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = p.lifeline, opts.Output, opts.Output
	p.cmd.ExtraFiles = []*os.File{opts.Channel}
	p.cmd.SysProcAttr.Setsid = true

	oneForkAtATime.Lock()
	defer oneForkAtATime.Unlock()
	return opts.Spawn(p.cmd)
}

// reap waits for the leader, and kills the rest of its group while the leader's
// zombie still holds the id.
func (p *Process) reap() {
	defer close(p.exited)
	for errors.Is(unix.Waitid(unix.P_PID, p.cmd.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	p.Kill()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reaped = true
	_ = p.cmd.Wait() // Status tells how it ended
}

// Tether has the kernel kill the process group as soon as this process ends, in
// whatever way. The init then dies of its parent-death signal.
//
// It must wait until the init runs. Before that, bubblewrap's child would outlive
// such a kill; left alone, it starts the init, which finds the channel closed.
func (p *Process) Tether() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaped {
		return errors.New("the backend has exited")
	}
	// When a pipe's last writer closes, its readers' owner gets the I/O signal.
	for _, step := range [][2]int{{unix.F_SETOWN, -p.cmd.Process.Pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(p.lifeline.Fd(), step[0], step[1]); err != nil {
			return fmt.Errorf("arm the lifeline: %w", err)
		}
	}
	return nil
}

// Kill kills the process group.
func (p *Process) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		_ = unix.Kill(-p.cmd.Process.Pid, unix.SIGKILL) // the caller watches Exited
	}
}

// Exited is closed once the backend has exited and been reaped.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Status says how the backend ended.
func (p *Process) Status() string {
	select {
	case <-p.exited:
	default:
		return "still running"
	}
	if p.cmd.ProcessState == nil {
		return "exit status unknown"
	}
	code := exitCode(p.cmd.ProcessState)
	if name := unix.SignalName(unix.Signal(code - 128)); name != "" {
		return "killed by " + name
	}
	return fmt.Sprintf("exit status %d", code)
}

// Release closes the lifeline.
func (p *Process) Release() {
	p.anchor.Close()
	p.lifeline.Close()
}
