package supervise

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

// Program is a child process, in a process group of its own.
type Program struct {
	Path string
	Args []string
	// Env is all of its environment.
	Env []string
	Dir string
	// Output gets its standard output and error.
	Output io.Writer
	// Answers reports whether it is ready, which it must be within Start.
	Answers func(context.Context) bool
	// Stop is how long it has between SIGTERM and SIGKILL.
	Start, Stop time.Duration
}

// Run is a Service's. However the program ends, so does the rest of its group.
func (p Program) Run(ctx context.Context, ready func(pid int)) error {
	child, err := p.start()
	if err != nil {
		return problem.Refused("start %s: %w", p.Path, err).Hint("check that it is a program for this machine, which this user may run")
	}
	defer child.end(p.Stop)

	late, again := time.After(p.Start), time.After(0)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		select {
		case <-ctx.Done():
			return nil
		case <-child.exited:
			return Crash("it ended by itself: %v", child.ProcessState)
		case <-late:
			return Crash("it did not answer within %v of its start", p.Start)
		case <-again:
			if again = time.After(pause); p.Answers(ctx) {
				late, again = nil, nil
				ready(child.Process.Pid)
			}
		}
	}
}

type child struct {
	*exec.Cmd
	output *os.File
	// exited is closed when the program has ended, and silent when all have that shared its output.
	exited, silent chan struct{}
}

func (p Program) start() (*child, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	c := &child{output: r, exited: make(chan struct{}), silent: make(chan struct{}), Cmd: &exec.Cmd{
		Path: p.Path, Args: append([]string{p.Path}, p.Args...), Env: append([]string{}, p.Env...), // A nil one would be ours.
		Dir: p.Dir, Stdout: w, Stderr: w, SysProcAttr: childAttributes(),
	}}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The parent whose death the child is told of is this thread.
		defer runtime.UnlockOSThread()
		err := c.Start()
		if started <- err; err == nil {
			_ = c.Wait() // ProcessState has the answer.
			close(c.exited)
		}
	}()
	if err := <-started; err != nil {
		_ = r.Close()
		return nil, err
	}
	go func() {
		_, _ = io.Copy(p.Output, r) // It fails when end gives up on it.
		close(c.silent)
	}()
	return c, nil
}

func (c *child) end(patience time.Duration) {
	c.signalAndWait(syscall.SIGTERM, patience)
	c.signalAndWait(syscall.SIGKILL, time.Second)
	_ = c.output.Close()
	<-c.silent
}

func (c *child) signalAndWait(signal syscall.Signal, patience time.Duration) {
	_ = syscall.Kill(-c.Process.Pid, signal) // The group may be empty.
	late := time.After(patience)
	for _, done := range []chan struct{}{c.exited, c.silent} {
		select {
		case <-done:
		case <-late:
			return
		}
	}
}
