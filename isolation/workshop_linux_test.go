package isolation_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

func TestAWorkshopKeepsItsFilesAndIsProvenAgain(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		dir, boundary := isolationtest.Workshop(t)
		for _, launch := range []string{"first", "second"} {
			plan, err := probes.Prepare(probes.Options{ScratchDir: t.TempDir()})
			check(t, err)
			sandbox := isolationtest.Launch(t, boundary, opts)
			results, err := plan.Run(t.Context(), sandbox, "")
			check(t, errors.Join(err, probes.Admit(results, nil), plan.Close()))
			// The files are private to their owner, so the account must be the same.
			for _, name := range []string{isolation.HomeDir + "/memory", "relative", "/tmp/" + launch} {
				call(t, sandbox, "write", name)
			}
			if launch == "second" {
				wantError(t, callError(t, sandbox, "read", "/tmp/first"), "no such file")
			}
			check(t, sandbox.Close())
		}
		for _, name := range []string{"home/memory", "work/relative"} {
			if content, err := readFile(filepath.Join(dir, name)); content != "x" || owner(t, filepath.Join(dir, name)) != owner(t, dir) {
				t.Errorf("%s holds %q (%v), or has another owner", name, content, err)
			}
		}
	})
}

func TestAWorkshopLeavesNoTrapInItsFolders(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		dir, boundary := isolationtest.Workshop(t)
		granted := isolationtest.Folder(t, map[string]string{"file": "text"})
		boundary.Mounts = append(boundary.Mounts, isolation.Mount{Source: granted, Target: "/mnt/granted"})
		t.Chdir(dir) // a socket's path must be short
		listener, err := net.Listen("unix", "work/host.sock")
		check(t, err)
		defer listener.Close()
		check(t, errors.Join(isolation.Lend(dir), os.Chmod(granted+"/file", 0o666)))
		sandbox := isolationtest.Launch(t, boundary, opts)

		if got := call(t, sandbox, "set-id", ""); got != "" {
			t.Errorf("set-id modes were not refused by %s", got)
		}
		wantError(t, callError(t, sandbox, "hard link", "/mnt/granted/file"), "cross-device")
		call(t, sandbox, "own socket", "/work/own.sock")
		call(t, sandbox, "fifo", "/tmp/fifo")
		if sandbox.Info().Landlock > 0 {
			wantError(t, callError(t, sandbox, "fifo", "/work/fifo"), "permission denied")
		}
		if sandbox.Info().Landlock >= 9 {
			wantError(t, callError(t, sandbox, "dial unix", "/work/host.sock"), "permission denied")
		}
	})
}

// trySetID returns the calls that did not refuse a set-id mode, or refused a plain one.
func trySetID(string) (string, error) {
	file, err := os.Create("plain")
	if err != nil {
		return "", err
	}
	defer file.Close()
	var wrong []string
	for _, mode := range []uint32{0o755, 0o4755, 0o2755} {
		open := func(path string, flags int) error {
			_, err := unix.Open(path, flags|unix.O_WRONLY|unix.O_CLOEXEC, mode)
			return err
		}
		for name, err := range map[string]error{
			"fchmodat": unix.Chmod("plain", mode), "fchmod": unix.Fchmod(int(file.Fd()), mode),
			"mknodat": unix.Mknod(fmt.Sprint("node", mode), unix.S_IFREG|mode, 0),
			"O_CREAT": open(fmt.Sprint("new", mode), unix.O_CREAT), "O_TMPFILE": open("/tmp", unix.O_TMPFILE),
		} {
			if errors.Is(err, unix.EPERM) != (mode > 0o777) {
				wrong = append(wrong, fmt.Sprintf("%s %o (%v)", name, mode, err))
			}
		}
	}
	if _, err := unix.Openat2(unix.AT_FDCWD, "two", &unix.OpenHow{Flags: unix.O_CREAT, Mode: 0o4755}); !errors.Is(err, unix.ENOSYS) {
		wrong = append(wrong, "openat2")
	}
	return strings.Join(wrong, ", "), nil
}

func dialUnix(path string) (string, error) {
	conn, err := net.Dial("unix", path)
	if err != nil {
		return "", err
	}
	return "", conn.Close()
}

func useOwnSocket(path string) (string, error) {
	listener, err := net.Listen("unix", path)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return dialUnix(path)
}

func TestNoSourceIsReachedThroughAWritableOne(t *testing.T) {
	dir := isolationtest.Folder(t, map[string]string{"open/docs/file": "", "private/key": ""})
	for name, target := range map[string]string{"open/planted": "../private", "by-way-of": "open/planted", "alias": "open", "open/self": "."} {
		check(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	executable, err := os.Executable()
	check(t, err)
	with := func(writable, other string) isolation.Boundary {
		return isolation.Boundary{Mounts: []isolation.Mount{{Source: other, Target: "/mnt/other"}, {Source: writable, Target: "/work", Writable: true}}}
	}
	for _, c := range []struct{ writable, other, want string }{
		{dir + "/open", dir + "/open/docs", "could swap"},
		{dir + "/open", dir + "/open/planted", "could swap"},
		{dir + "/open", dir + "/by-way-of/key", "could swap"},
		{dir + "/open", dir + "/alias", "could swap"},
		{dir + "/alias", dir + "/open/docs/file", "could swap"},
		{dir + "/open/self", dir + "/private", "could swap"},
		{filepath.Dir(executable), "/etc", "runs on the host"},
		{dir + "/private/key", "/etc", "not a folder"},
	} {
		_, err := isolation.Launch(t.Context(), with(c.writable, c.other), isolation.Options{Backend: "userns"})
		wantError(t, err, c.want)
		if !problem.IsInput(err) {
			t.Errorf("%v is not reported as bad input", err)
		}
	}
}

func owner(t *testing.T, path string) uint32 {
	t.Helper()
	info, err := os.Lstat(path)
	check(t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func TestLendGivesAwayOnlyTheTree(t *testing.T) {
	outside := isolationtest.Folder(t, map[string]string{"file": ""})
	dir := isolationtest.Folder(t, map[string]string{"sub/file": ""})
	check(t, errors.Join(os.Symlink(outside, dir+"/folder"), os.Symlink(outside+"/file", dir+"/link"),
		os.Link(dir+"/sub/file", dir+"/twin"), unix.Mkfifo(dir+"/fifo", 0o600)))
	own := uint32(os.Geteuid())
	if own != 0 {
		if err := isolation.Lend(dir); err != nil || owner(t, dir) != own {
			t.Errorf("a normal user's folder changed hands (%v)", err)
		}
		return
	}
	_, err := isolation.Launch(t.Context(), isolation.Boundary{Mounts: []isolation.Mount{{Source: dir, Target: "/work", Writable: true}}}, isolation.Options{})
	wantError(t, err, "belongs to user 0")

	check(t, isolation.Lend(dir))
	lent := owner(t, dir)
	check(t, errors.Join(os.WriteFile(dir+"/sub/later", nil, 0o600), isolation.Lend(dir)))
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if got := owner(t, path); got != lent || got == 0 {
			t.Errorf("%s belongs to %d, and the folder was lent to %d", path, got, lent)
		}
		return err
	}))
	wantError(t, isolation.Lend(dir+"/folder"), "not a folder")
	check(t, os.Link(outside+"/file", dir+"/hard"))
	wantError(t, isolation.Lend(dir), "hard link outside")
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	check(t, root.MkdirAll(strings.Repeat(strings.Repeat("d", 250)+"/", 20), 0o700))
	wantError(t, isolation.Lend(dir), "too deep")
	if owner(t, outside) != 0 || owner(t, outside+"/file") != 0 {
		t.Error("a file outside the tree was given away")
	}
}

func TestALongLivedSandboxServesPortsReapsOrphansAndStopsGently(t *testing.T) {
	const port, orphans = 4001, 40
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		var printed bytes.Buffer
		opts.Output = &printed
		limits := isolation.Limits{Time: isolation.Forever, Output: 100}
		sandbox := isolationtest.Launch(t, isolation.Boundary{Ports: []uint16{4000, port}, Limits: limits}, opts)
		if sandbox.Port(4002) != nil {
			t.Error("an undeclared port has a listener")
		}
		sandbox.Interrupt() // with no task, and so to no effect
		go func() {
			if conn, err := sandbox.Port(port).Accept(); err == nil {
				_, _ = io.Copy(io.Discard, conn)
				sandbox.Interrupt()
			}
		}()
		if got := call(t, sandbox, "serve", fmt.Sprint(port, orphans)); got != "stopped" {
			t.Errorf("the task said %q", got)
		}
		if got := call(t, sandbox, "context", ""); got != "<nil>" {
			t.Errorf("the next task's context is %s", got)
		}
		check(t, sandbox.Close())
		if !strings.Contains(printed.String(), strings.Repeat("x", 1000)) { // The race detector adds warnings.
			t.Errorf("it passed on %q", printed.String())
		}
		if _, err := sandbox.Port(port).Accept(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("after Close the port says %v", err)
		}
	})
}

// serveUntilInterrupted leaves orphans, waits until they are reaped, says so on a
// port, and waits for its context.
func serveUntilInterrupted(ctx context.Context, input []byte) ([]byte, error) {
	var port, orphans int
	if _, err := fmt.Sscan(string(input), &port, &orphans); err != nil {
		return nil, err
	}
	parent := asRole(ownPath(), "orphans", fmt.Sprint(orphans))
	if err := parent.Start(); err != nil {
		return nil, err
	}
	// That child is the task's own, so its status must still be there when the init is done.
	_ = unix.Waitid(unix.P_PID, parent.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil)
	happens(func() bool {
		for pid := parent.Process.Pid + 1; pid < parent.Process.Pid+2*orphans; pid++ {
			if unix.Kill(pid, 0) == nil && unix.Tgkill(1, pid, 0) != nil {
				return false
			}
		}
		return true
	})
	if err := parent.Wait(); err != nil {
		return nil, err
	}
	if !happens(func() bool { return errors.Is(unix.Kill(-1, 0), unix.ESRCH) }) {
		return nil, errors.New("zombies are left")
	}
	fmt.Print(strings.Repeat("x", 1000))
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(ctx.Err(), conn.Close()); err != nil {
		return nil, err
	}
	if !happens(func() bool { return ctx.Err() != nil }) {
		return nil, errors.New("never interrupted")
	}
	return []byte("stopped"), nil
}

// leaveOrphans makes children that end at once, and does not wait for them.
func leaveOrphans(count string) error {
	var n int
	_, err := fmt.Sscan(count, &n)
	for range n {
		if pid, _, errno := unix.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0); errno != 0 {
			return errno
		} else if pid == 0 {
			_, _, _ = unix.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
		}
	}
	return err
}

func TestAClosedWorkFolderIsNotBlamedOnTheMachine(t *testing.T) {
	folder, boundary := isolationtest.Workshop(t)
	if err := os.Chmod(folder+"/work", 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := isolation.Launch(t.Context(), boundary, isolation.Options{}); err == nil || !strings.Contains(err.Error(), folder+"/work is closed") {
		t.Errorf("got %v", err)
	}
}
