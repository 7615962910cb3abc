package testrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/orchestrator/internal/tarcopy"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
)

// Task unpacks the copy and runs the command. It must be a sandbox's last task.
func Task(_ context.Context, input []byte) ([]byte, error) {
	if os.Getpid() != 1 { // It kills every process that it can.
		return nil, errors.New("the tests run only in a sandbox")
	}
	var asked request
	if err := json.Unmarshal(input, &asked); err != nil {
		return nil, err
	}
	unix.Umask(0o022)
	if err := furnishDev(); err != nil {
		return nil, err
	}
	if err := tarcopy.Unpack(review.ContextDir, "."); err != nil {
		return nil, fmt.Errorf("make the copy: %w", err)
	}
	r, err := run(asked)
	if err != nil {
		return nil, err
	}
	return json.Marshal(r)
}

// furnishDev adds what scripts expect beside the devices.
func furnishDev() error {
	err := os.Mkdir("/dev/shm", 0o700)
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		err = errors.Join(err, os.Symlink("/proc/self/fd"+target, "/dev/"+name))
	}
	return err
}

func run(asked request) (r reply, err error) {
	output, input, err := os.Pipe()
	if err != nil {
		return r, err
	}
	defer output.Close()
	shell, err := os.StartProcess(toolchain.Entry, []string{"sh", "-c", asked.Command}, &os.ProcAttr{
		Files: []*os.File{os.Stdin, input, input}, Sys: &unix.SysProcAttr{Setsid: true},
	})
	if err = errors.Join(err, input.Close()); err != nil {
		return r, err
	}
	drained := make(chan window)
	go func() {
		var w window
		_, _ = io.Copy(&w, output) // What was read is all that there is to tell.
		drained <- w
	}()

	deadline := time.AfterFunc(asked.Time, killOthers)
	status, err := reapUntil(shell.Pid)
	r.TimedOut = !deadline.Stop()
	killOthers()
	// The pipe ends with its last writer, unless that is a message in some socket.
	_ = output.SetReadDeadline(time.Now().Add(5 * time.Second))
	r.Output, r.DiskFull = <-drained, anyFull(".", "/tmp", "/dev", os.Getenv("HOME"))
	if r.Status = status.ExitStatus(); status.Signaled() {
		r.Status = -int(status.Signal())
	}
	return r, err
}

func killOthers() { _ = unix.Kill(-1, unix.SIGKILL) } // It fails if there are none.

// reapUntil also reaps orphans, which would count against the process limit.
func reapUntil(pid int) (status unix.WaitStatus, err error) {
	for {
		if ended, err := unix.Wait4(-1, &status, 0, nil); ended == pid || err != nil && !errors.Is(err, unix.EINTR) {
			return status, err
		}
	}
}

func anyFull(dirs ...string) bool {
	for _, dir := range dirs {
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) == nil && stat.Bavail == 0 {
			return true
		}
	}
	return false
}
