package isolation_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
	"github.com/sequester/sequester/probes"
)

func tasks() map[string]isolation.Task {
	all := map[string]isolation.Task{
		probes.TaskName: probes.Task,
		"serve":         serveUntilInterrupted,
		"context":       func(ctx context.Context, _ []byte) ([]byte, error) { return fmt.Append(nil, ctx.Err()), nil },
	}
	for name, task := range map[string]func(string) (string, error){
		"echo":     func(in string) (string, error) { return in, nil },
		"fail":     func(in string) (string, error) { return "", errors.New(in) },
		"panic":    func(in string) (string, error) { panic(in) },
		"environ":  func(string) (string, error) { return strings.Join(os.Environ(), " "), nil },
		"hostname": func(string) (string, error) { return os.Hostname() },
		"write":    func(path string) (string, error) { return "", os.WriteFile(path, []byte("x"), 0o600) },
		"link":     os.Readlink,
		"read":     readFile,
		"knock":    knock,
		"sleep":    sleep,
		"daemon":   startDaemon,
		"linger":   linger,
		"run copy": runCopy,
		"forge":    forge,
		"print":    printForever,
		"fill":     fill,
		"touch":    touch,
		"grow":     growHeap,
		"reserve":  reserve,
		"threads":  startThreads,
		"children": startChildren,
		"canary":   writeCanaryFromEachThread,
		"signal":   signalChildFromEachThread,
		"syscalls": makeSyscalls,
		"foreign":  makeForeignCall,

		"set-id":     trySetID,
		"hard link":  func(path string) (string, error) { return "", os.Link(path, "linked") },
		"fifo":       func(path string) (string, error) { return "", unix.Mkfifo(path, 0o600) },
		"dial unix":  dialUnix,
		"own socket": useOwnSocket,

		"script": runScript,
		"mark":   func(string) (string, error) { return "", unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{}) },
	} {
		all[name] = func(_ context.Context, input []byte) ([]byte, error) {
			output, err := task(string(input))
			return []byte(output), err
		}
	}
	return all
}

func ownPath() string { return filepath.Join(layout.InitDir, os.Args[0]) }

func readFile(path string) (string, error) {
	content, err := os.ReadFile(path)
	return string(content), err
}

func knock(string) (string, error) {
	conn, err := net.Dial("tcp", isolation.DoorAddress)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func sleep(duration string) (string, error) {
	d, err := time.ParseDuration(duration)
	time.Sleep(d)
	return "slept", err
}

// startDaemon leaves a twice-forked process in its own session, holding stdout.
func startDaemon(string) (string, error) {
	cmd := asRole(ownPath(), "fork")
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true}
	if err := cmd.Run(); err != nil {
		return "", err
	}
	return "", unix.Kill(-1, 0) // fails unless the daemon is there
}

// linger starts a daemon, says so at the door, and never returns.
func linger(string) (string, error) {
	if _, err := startDaemon(""); err != nil {
		return "", err
	}
	if _, err := knock(""); err != nil {
		return "", err
	}
	return sleep("1h")
}

func runCopy(path string) (string, error) {
	if err := os.WriteFile(path, []byte("#!"+ownPath()+"\n"), 0o700); err != nil {
		return "", fmt.Errorf("write: %v", err) //nolint:errorlint // not to be taken for the error of exec
	}
	return "", asRole(path, "none").Run()
}

// forge writes to the channel as an init under an attacker's control might.
func forge(frames string) (string, error) {
	if _, err := unix.Write(wire.ChannelFD, []byte(frames)); err != nil {
		return "", err
	}
	return sleep("1h")
}

func printForever(string) (string, error) {
	for {
		if _, err := os.Stdout.Write(bytes.Repeat([]byte("x"), 4096)); err != nil {
			return "", err
		}
	}
}

// The tasks that run into a limit give up far beyond it, in case it does not hold.

func fill(dir string) (string, error) {
	for i := range 256 {
		if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), make([]byte, 64<<10), 0o600); err != nil {
			return "", err
		}
	}
	return "", nil
}

// touch uses memory, which is what a cgroup counts.
func touch(string) (string, error) {
	_, err := unix.Mmap(-1, 0, 512<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	return "", err
}

// reserve asks for memory without using it, which is what an rlimit counts.
func reserve(string) (string, error) {
	_, err := unix.Mmap(-1, 0, 1<<30, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return "", err
}

// growHeap is reserve by way of Go's runtime, which does not survive a refusal.
func growHeap(string) (string, error) {
	var held [][]byte
	for range 16 {
		held = append(held, make([]byte, 128<<20))
	}
	return strconv.Itoa(len(held)), nil
}

// onThreads runs f on n threads at once.
func onThreads(n int, f func()) {
	var locked, done sync.WaitGroup
	locked.Add(n)
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
			f()
		})
	}
	done.Wait()
}

func startThreads(string) (string, error) {
	onThreads(200, func() {})
	return "", nil
}

func startChildren(string) (string, error) {
	// Spare threads first, so that it is a fork that meets the limit.
	onThreads(6, func() {})
	for range 100 {
		cmd := asRole(ownPath(), "sleep")
		cmd.Stderr = nil
		if err := cmd.Start(); err != nil {
			return "", err
		}
		if err := cmd.Process.Signal(unix.SIGSTOP); err != nil {
			return "", err
		}
	}
	return "", nil
}

// outcomesOnEachThread returns the distinct outcomes of f. It takes more threads
// than the init has, and so uses those that are older than its confinement.
func outcomesOnEachThread(f func() error) string {
	var mu sync.Mutex
	var outcomes []string
	onThreads(16, func() {
		err := f()
		mu.Lock()
		defer mu.Unlock()
		outcomes = append(outcomes, fmt.Sprint(err))
	})
	slices.Sort(outcomes)
	return strings.Join(slices.Compact(outcomes), ",")
}

func writeCanaryFromEachThread(string) (string, error) {
	return outcomesOnEachThread(func() error { return errors.Unwrap(os.WriteFile(layout.Canary+"/file", nil, 0o600)) }), nil
}

func signalChildFromEachThread(string) (string, error) {
	cmd := asRole(ownPath(), "sleep")
	if err := cmd.Start(); err != nil {
		return "", err
	}
	return outcomesOnEachThread(func() error { return unix.Kill(cmd.Process.Pid, 0) }), nil
}

// makeSyscalls makes a call for each line "number a b c", and returns the errnos.
func makeSyscalls(lines string) (string, error) {
	var errnos []string
	for line := range strings.Lines(lines) {
		var number, a, b, c uintptr
		if _, err := fmt.Sscan(line, &number, &a, &b, &c); err != nil {
			return "", err
		}
		_, _, errno := unix.Syscall6(number, a, b, c, 0, 0, 0)
		errnos = append(errnos, unix.ErrnoName(errno))
	}
	return strings.Join(errnos, "\n"), nil
}
