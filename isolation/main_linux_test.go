package isolation_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/internal/layout"
)

// The test binary is also the init, the programs that tasks start, and the
// launcher that tests kill.
const roleFlag = "--role"

func TestMain(m *testing.M) {
	isolation.Main(tasks())
	if len(os.Args) > 2 && os.Args[1] == roleFlag {
		if err := play(os.Args[2], os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			unix.Exit(1)
		}
		unix.Exit(0)
	}
	// Orphans become this process's children, where the tests can count them.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		panic(err)
	}
	m.Run()
}

func play(role string, args []string) error {
	switch role {
	case "sleep":
		time.Sleep(time.Hour)
		return nil
	case "fork":
		return asRole(os.Args[0], "sleep").Start()
	case "orphans":
		return leaveOrphans(args[0])
	case "launch":
		return launchAndLinger(args[0])
	case "submount":
		return writeUnderSubmount(args[0], args[1])
	case "prove":
		return prove(args[0], args[1])
	}
	return errors.New("no such role")
}

// asRole returns a command that shares this process's output, and no variable.
func asRole(executable string, args ...string) *exec.Cmd {
	cmd := exec.Command(executable, append([]string{roleFlag}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH")}, os.Stdout, os.Stderr
	return cmd
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError fails unless err's message and hints hold every phrase.
func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", phrases)
	}
	text := strings.Join(append([]string{err.Error()}, problem.Hints(err)...), "\n")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func call(t testing.TB, sandbox *isolation.Sandbox, task, input string) string {
	t.Helper()
	output, err := sandbox.Call(t.Context(), task, []byte(input))
	check(t, err)
	return string(output)
}

func callError(t testing.TB, sandbox *isolation.Sandbox, task, input string) error {
	_, err := sandbox.Call(t.Context(), task, []byte(input))
	return err
}

func launchAltered(t *testing.T, b isolation.Boundary, opts isolation.Options, alter func(*layout.Plan)) *isolation.Sandbox {
	t.Helper()
	sandbox, err := isolation.LaunchAltered(context.WithoutCancel(t.Context()), b, opts, alter)
	check(t, err)
	isolationtest.CloseAtEnd(t, sandbox)
	return sandbox
}

// wantNoChildren fails if this process has a child, running or dead. As it adopts
// orphans, that covers all of its descendants. No other test may be running.
func wantNoChildren(t *testing.T) {
	t.Helper()
	if err := unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil); !errors.Is(err, unix.ECHILD) {
		t.Errorf("a process or a zombie is left (waitid: %v)", err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !happens(done) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func happens(done func() bool) bool {
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
