package isolation_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
)

func TestCallsTakeTurnsAndSurviveATasksError(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		sandbox := isolationtest.Launch(t, isolation.Boundary{}, opts)
		wantError(t, callError(t, sandbox, "fail", "out of luck"), "task fail: out of luck")
		wantError(t, callError(t, sandbox, "unheard of", ""), "no such task")
		if err := callError(t, sandbox, "fail", strings.Repeat("\x00", 1<<20)); err == nil || len(err.Error()) > wire.MaxMessage+100 {
			t.Error("a long error was not cut short")
		}
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				input := bytes.Repeat([]byte{byte(i)}, i*100_000)
				if output, err := sandbox.Call(t.Context(), "echo", input); err != nil || !bytes.Equal(output, input) {
					t.Errorf("call %d got %d bytes and %v", i, len(output), err)
				}
			})
		}
		callers.Wait()

		check(t, sandbox.Close())
		wantError(t, callError(t, sandbox, "echo", ""), "the sandbox is closed")
	})
}

func TestEachSandboxHasItsOwnIdentityAndDoor(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		first, second := isolationtest.Launch(t, isolation.Boundary{}, opts), isolationtest.Launch(t, isolation.Boundary{}, opts)
		if first.Identity() == second.Identity() || len(first.Identity()) != 32 {
			t.Fatalf("identities %q and %q", first.Identity(), second.Identity())
		}
		for _, sandbox := range []*isolation.Sandbox{first, second} {
			go func() {
				if conn, err := sandbox.Door().Accept(); err == nil {
					_, _ = io.WriteString(conn, sandbox.Identity()) // the knock shows a failure
					conn.Close()
				}
			}()
		}
		for _, sandbox := range []*isolation.Sandbox{second, first} {
			if name, answer := call(t, sandbox, "hostname", ""), call(t, sandbox, "knock", ""); name != sandbox.Identity() || answer != name {
				t.Errorf("sandbox %s is named %q and reached the door of %q", sandbox.Identity(), name, answer)
			}
		}
		check(t, first.Close())
		if _, err := first.Door().Accept(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("the door of a closed sandbox gives %v", err)
		}
	})
}

func TestInfoHoldsNoLocalPath(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		info := isolationtest.Launch(t, isolation.Boundary{}, opts).Info()
		encoded, err := json.Marshal(info)
		check(t, err)
		if info.Backend != opts.Backend || len(info.Seccomp) != 64 || bytes.ContainsRune(encoded, '/') {
			t.Errorf("info = %s", encoded)
		}
	})
}

func TestEnvironmentIsExactlyTheDeclaredOne(t *testing.T) {
	t.Setenv("MADE_UP_API_KEY", "made-up")
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		// The init would not start under these, were it to start with them.
		env := []string{"GOMEMLIMIT=nonsense", "PATH=/nowhere", "EMPTY="}
		sandbox := isolationtest.Launch(t, isolation.Boundary{Env: env}, opts)
		if got, want := call(t, sandbox, "environ", ""), "HOME="+layout.Home+" "+strings.Join(env, " "); got != want {
			t.Errorf("environment = %q, want %q", got, want)
		}
	})
}

func TestOnlyHomeAndTmpAreWritable(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		dir, boundary := isolationtest.Packet(t)
		check(t, os.Chmod(dir, 0o777))
		// The mounts must hold by themselves.
		sandbox := launchAltered(t, boundary, opts, func(p *layout.Plan) {
			p.Grants = append(p.Grants, layout.Grant{Path: "/", Access: layout.Write})
		})
		for _, dir := range []string{"/", "/dev", "/home", layout.WorkDir, layout.InitDir, "/packet"} {
			wantError(t, callError(t, sandbox, "write", dir+"/new"), "read-only file system")
		}
		for _, path := range []string{layout.Home + "/new", "/tmp/new", "/dev/null"} {
			call(t, sandbox, "write", path)
		}
	})
}

func TestLandlockHoldsOnEveryThread(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		sandbox := isolationtest.Launch(t, isolation.Boundary{}, opts)
		want, wantOfCopy := "permission denied", "permission denied"
		if sandbox.Info().Landlock == 0 {
			want, wantOfCopy = "<nil>", "exit status"
		}
		if got := call(t, sandbox, "canary", ""); got != want {
			t.Errorf("outcomes = %q, want %q", got, want)
		}
		wantError(t, callError(t, sandbox, "run copy", "/tmp/program"), wantOfCopy)
	})
}

func TestNestedUserNamespacesAreOffWithoutSeccomp(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		sandbox := launchAltered(t, isolation.Boundary{}, opts, allowCalls("clone"))
		if got := call(t, sandbox, "syscalls", fmt.Sprintln(unix.SYS_CLONE, unix.CLONE_NEWUSER, 0, 0)); got != "ENOSPC" {
			t.Errorf("clone(CLONE_NEWUSER) = %q, want ENOSPC", got)
		}
	})
}

func TestProcIsAbsentOrTheSandboxsOwn(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		without := isolationtest.Launch(t, isolation.Boundary{}, opts)
		wantError(t, callError(t, without, "read", "/proc/self/status"), "no such file")

		with := isolationtest.Launch(t, isolation.Boundary{Proc: true}, opts)
		if pid, exe := call(t, with, "link", "/proc/self"), call(t, with, "link", "/proc/self/exe"); pid != "1" || exe != with.Declared().Init {
			t.Errorf("the init is process %s, run from %s", pid, exe)
		}
	})
}

func TestSourceMayBeFilledAfterLaunch(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		dir := isolationtest.Folder(t, nil)
		sandbox := isolationtest.Launch(t, isolation.Boundary{Mounts: []isolation.Mount{{Source: dir, Target: "/packet"}}}, opts)
		check(t, os.WriteFile(dir+"/late", []byte("late"), 0o600))
		check(t, os.Chmod(dir+"/late", 0o444))
		if got := call(t, sandbox, "read", "/packet/late"); got != "late" {
			t.Errorf("read %q", got)
		}
	})
}

func TestLinksNeitherStopTheLaunchNorLeadOut(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		outside := isolationtest.Folder(t, map[string]string{"canary": "secret", "agent": "program"})
		dir := isolationtest.Folder(t, map[string]string{"sub/file": "text"})
		for name, target := range map[string]string{
			dir + "/to-folder": "sub", dir + "/loop": "loop", dir + "/dangling": "nothing",
			dir + "/absolute": outside + "/canary", dir + "/relative": strings.Repeat("../", 12) + outside + "/canary",
			outside + "/agent-link": "agent", outside + "/packet-link": dir,
		} {
			check(t, os.Symlink(target, name))
		}
		sandbox := isolationtest.Launch(t, isolation.Boundary{Mounts: []isolation.Mount{
			{Source: outside + "/packet-link", Target: "/packet"},
			{Source: outside + "/agent-link", Target: "/opt/bin/agent"},
		}}, opts)
		if got := call(t, sandbox, "read", "/packet/to-folder/file") + " " + call(t, sandbox, "read", "/opt/bin/agent"); got != "text program" {
			t.Errorf("read %q", got)
		}
		for _, link := range []string{"absolute", "relative", "dangling"} {
			wantError(t, callError(t, sandbox, "read", "/packet/"+link), "no such file")
		}
	})
}

func TestArgumentsDoNotGrowWithThePacket(t *testing.T) {
	isolationtest.FakeBubblewrap(t, "0.8.0", `echo "$# arguments"; exit 1`)
	dir, boundary := isolationtest.Packet(t)
	_, small := isolation.Launch(t.Context(), boundary, isolation.Options{})
	wantError(t, small, " arguments")
	for i := range 20_000 {
		check(t, os.Link(dir+"/tree/main.go", dir+"/tree/"+strconv.Itoa(i)))
	}
	_, large := isolation.Launch(t.Context(), boundary, isolation.Options{})
	wantError(t, large, small.Error())
}

func TestAHostileInitOnlyEndsItself(t *testing.T) {
	frame := func(kind wire.Kind, payload string) string {
		var b bytes.Buffer
		check(t, wire.Write(&b, kind, []byte(payload)))
		return b.String()
	}
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		for _, c := range []struct{ task, input, want string }{
			{"forge", string(rune(wire.KindResult)) + "\xff\xff\xff\xff", "output limit"},
			{"forge", frame(wire.KindFailure, strings.Repeat(" ", 100_000)), "output limit"},
			{"forge", frame(wire.KindHello, "{}"), "broke its protocol"},
			{"forge", frame(wire.KindFailure, "{"), "broke its protocol"},
			// The race detector's own warning can come between these two.
			{"panic", "on purpose", "init died (exit status 2): "},
			{"panic", "on purpose", "panic: on purpose"},
		} {
			sandbox := isolationtest.Launch(t, isolation.Boundary{}, opts)
			wantError(t, callError(t, sandbox, c.task, c.input), c.want)
			wantNoChildren(t)
			wantError(t, callError(t, sandbox, "echo", ""), c.want)
		}
	})
}

func TestBadBoundariesAreRefused(t *testing.T) {
	dir := t.TempDir()
	check(t, unix.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	at := func(targets ...string) (b isolation.Boundary) {
		for _, target := range targets {
			b.Mounts = append(b.Mounts, isolation.Mount{Source: dir, Target: target})
		}
		return b
	}
	writableAt := func(targets ...string) isolation.Boundary {
		b := at(targets...)
		for i := range b.Mounts {
			b.Mounts[i].Writable = true
		}
		return b
	}
	from := func(source string) isolation.Boundary {
		return isolation.Boundary{Mounts: []isolation.Mount{{Source: source, Target: "/packet"}}}
	}
	for _, c := range []struct {
		boundary isolation.Boundary
		want     string
	}{
		{at("packet"), "not a clean absolute path"},
		{at("/packet/../proc"), "not a clean absolute path"},
		{at("/"), "overlaps"},
		{at("/home"), "overlaps"},
		{at("/proc/1"), "overlaps"},
		{at("/.sequester/bin/x"), "overlaps"},
		{at("/packet", "/packet/tree"), "overlaps"},
		{at("/work"), "overlaps"},
		{writableAt("/tmp"), "overlaps"},
		{writableAt("/work", "/work"), "overlaps"},
		{writableAt("/work", "/work/sub"), "overlaps"},
		{isolation.Boundary{Ports: []uint16{80}}, "needs a privilege"},
		{isolation.Boundary{Ports: []uint16{8787}}, "door"},
		{isolation.Boundary{Ports: []uint16{4000, 4000}}, "twice"},
		{isolation.Boundary{Ports: make([]uint16, 65)}, "may have 64 ports"},
		{from(""), "no such file"},
		{from(dir + "/absent"), "no such file"},
		{from(dir + "/fifo"), "neither a file nor a folder"},
		{isolation.Boundary{Env: []string{"NAME"}}, "NAME=value"},
		{isolation.Boundary{Env: []string{"HOME=/root"}}, "already set"},
		{isolation.Boundary{Env: []string{"A=1", "A=2"}}, "already set"},
		{isolation.Boundary{Limits: isolation.Limits{Time: -1}}, "time limit"},
		{isolation.Boundary{Limits: isolation.Limits{Output: -1}}, "output limit"},
		{isolation.Boundary{Limits: isolation.Limits{Memory: 1}}, "memory limit"},
		{isolation.Boundary{Limits: isolation.Limits{Disk: -1}}, "disk limit"},
		{isolation.Boundary{Limits: isolation.Limits{Processes: 1}}, "process limit"},
	} {
		_, err := isolation.Launch(context.Background(), c.boundary, isolation.Options{})
		wantError(t, err, c.want)
		if !problem.IsInput(err) {
			t.Errorf("%v is not reported as bad input", err)
		}
	}
}

func BenchmarkLaunchProbeClose(b *testing.B) {
	dir, _ := isolationtest.Packet(b)
	for _, backend := range []string{"bubblewrap", "userns", "oci"} {
		b.Run(backend, func(b *testing.B) {
			if backend == "oci" {
				isolationtest.Need(b, "runc")
			}
			for b.Loop() {
				check(b, prove(backend, dir))
			}
		})
	}
}
