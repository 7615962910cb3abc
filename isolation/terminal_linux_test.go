package isolation_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/probes"
)

// runScript is the task that stands for an agent.
func runScript(script string) (string, error) {
	output, err := exec.Command("/bin/bash", "-c", script).CombinedOutput()
	return string(output), err
}

// shellBoundary returns a workshop's boundary that allows a terminal.
func shellBoundary(t *testing.T) isolation.Boundary {
	t.Helper()
	source := runtimes.Source{Name: "shell", Entry: []string{"/bin/bash"}}
	for _, name := range strings.Fields("bash cat grep ln mkdir mkfifo readlink setsid sleep stty") {
		path, err := exec.LookPath(name)
		check(t, err)
		source.Programs = append(source.Programs, runtimes.Item{From: path, To: "/bin/" + name})
	}
	store, err := runtimes.Open(runtimes.Options{Dir: t.TempDir()})
	check(t, err)
	shell, err := store.Collect(t.Context(), source)
	check(t, err)
	t.Cleanup(shell.Close)
	return isolation.Boundary{Terminal: true, Writable: true, Proc: true, Mounts: shell.Mounts, Env: append(shell.Env, "PATH=/bin", "DECLARED=yes")}
}

// startAgent runs script in the background. The result waits for its output.
func startAgent(t *testing.T, sandbox *isolation.Sandbox, script string) func() string {
	result := make(chan string, 1)
	go func() {
		output, err := sandbox.Call(context.WithoutCancel(t.Context()), "script", []byte(script))
		if err != nil {
			output = []byte(err.Error())
		}
		result <- string(output)
	}()
	return func() string { return <-result }
}

func openTerminal(t *testing.T, sandbox *isolation.Sandbox) (*isolation.Terminal, *isolationtest.Screen) {
	t.Helper()
	terminal, err := sandbox.OpenTerminal(t.Context(), isolation.TerminalOptions{Rows: 30, Cols: 100, Term: "vt100", Env: []string{"PS1=ready>"}})
	check(t, err)
	screen := isolationtest.NewScreen(t, terminal)
	screen.Type("", "ready>")
	return terminal, screen
}

// processesIn returns the sorted command lines of a sandbox's processes, less the init.
// A zombie's is empty.
func processesIn(t *testing.T, sandbox *isolation.Sandbox) []string {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/root/proc", sandbox.PID()))
	check(t, err)
	var commands []string
	for _, entry := range entries {
		line, err := os.ReadFile(filepath.Join(fmt.Sprintf("/proc/%d/root/proc", sandbox.PID()), entry.Name(), "cmdline"))
		if name := entry.Name(); err == nil && name != "1" && strings.Trim(name, "0123456789") == "" {
			commands = append(commands, strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " ")))
		}
	}
	slices.Sort(commands)
	return commands
}

func wantEnded(t *testing.T, terminal *isolation.Terminal, want error) {
	t.Helper()
	eventually(t, "the terminal ends", func() bool {
		select {
		case <-terminal.Done():
			return true
		default:
			return false
		}
	})
	if _, err := io.Copy(io.Discard, terminal); !errors.Is(err, want) {
		t.Errorf("the output ended with %v, want %v", err, want)
	}
	check(t, terminal.Close())
}

func TestTerminalIsRealAndEndsWithAllItsProcesses(t *testing.T) {
	boundary := shellBoundary(t)
	// As under nohup, or in the background of a script.
	signal.Ignore(unix.SIGINT)
	defer func() {
		signal.Notify(make(chan os.Signal, 1), unix.SIGINT) // Reset alone would leave it ignored
		signal.Reset(unix.SIGINT)
	}()
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		var printed bytes.Buffer
		opts.Output = &printed
		sandbox := isolationtest.Launch(t, boundary, opts)
		startAgent(t, sandbox, `(setsid sleep 1001 &); exec sleep 1000`)
		terminal, screen := openTerminal(t, sandbox)
		_, err := sandbox.OpenTerminal(t.Context(), isolation.TerminalOptions{})
		wantError(t, err, "has a terminal already")

		screen.Type("echo $TERM $DECLARED $PWD $HOSTNAME; stty size </dev/tty\n", `vt100 yes /work `+sandbox.Identity()+`\s+30 100`)
		screen.Type(`bash -c 'trap "stty size; exit" WINCH; echo wait$?; while sleep .01; do :; done'`+"\n", "wait0")
		check(t, terminal.Resize(40, 120))
		screen.Type("", `(?s)40 120.*ready>`)
		screen.Type(`bash -c 'echo go$?; exec sleep 99'`+"\n", "go0")
		screen.Type("\x1a", `(?s)Stopped.*ready>`)
		screen.Type("bg; kill %1; wait %1; echo status $?\n", `(?s)status 143.*ready>`)
		screen.Type(`bash -c 'echo go$?; exec sleep 99'`+"\n", "go0")
		screen.Type("\x03", "ready>")
		screen.Type("echo status $?\n", "status 130")

		screen.Type("trap '' HUP TERM; (setsid bash -c 'ulimit -x unlimited; sleep 2001 & (sleep 2002 &); wait' &); sleep 2003 & kill -STOP $!; sleep 2004\n", "")
		eventually(t, "all have started", func() bool {
			all := processesIn(t, sandbox)
			return !slices.ContainsFunc([]string{"1000", "1001", "2001", "2002", "2004"}, func(n string) bool { return !slices.Contains(all, "sleep "+n) })
		})
		wantOnlyAgent := func() {
			t.Helper()
			if left := processesIn(t, sandbox); !slices.Equal(left, []string{"sleep 1000", "sleep 1001"}) {
				t.Fatalf("these are left: %q", left)
			}
		}
		check(t, terminal.Close())
		wantOnlyAgent()

		// A process that keeps moving to a new id.
		terminal, screen = openTerminal(t, sandbox)
		screen.Type("trap '' HUP; hop() { hop & }; (hop); echo began$?\n", "began0")
		check(t, terminal.Close())
		wantOnlyAgent()

		// The shell's exit, though a job still has the terminal.
		terminal, screen = openTerminal(t, sandbox)
		screen.Type("trap '' HUP; sleep 3000 & echo last$?; exit\n", "last0")
		wantEnded(t, terminal, nil)
		wantOnlyAgent()

		terminal, _ = openTerminal(t, sandbox)
		check(t, sandbox.Close())
		wantEnded(t, terminal, io.ErrUnexpectedEOF)
		_, err = sandbox.OpenTerminal(t.Context(), isolation.TerminalOptions{})
		wantError(t, err, "has ended")
		if printed.Len() > 0 {
			t.Errorf("the sandbox printed %q", &printed)
		}
	})
}

func TestTerminalHasTheAgentsRightsAndIsClosedToTheAgent(t *testing.T) {
	boundary := shellBoundary(t)
	const rights = `grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp)' /proc/self/status; readlink /proc/self/ns/*
		grep -v locks /proc/self/limits; cat /proc/self/cgroup; echo 2>/dev/null >/.sequester/canary/file || echo landlocked`
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		plan, err := probes.Prepare(probes.Options{ScratchDir: t.TempDir()})
		check(t, err)
		defer plan.Close()
		sandbox := isolationtest.Launch(t, boundary, opts)
		results, err := plan.Run(t.Context(), sandbox, "")
		check(t, err)
		check(t, probes.Admit(results, nil))

		call(t, sandbox, "script", `mkfifo /tmp/pid; cat >/tmp/rights <<'EOF'`+"\n"+rights+"\nEOF\n"+`
			echo 'echo >/tmp/typed' >~/.bashrc; echo '"@": "/tmp/typed"' >~/.inputrc
			mkdir /tmp/folder && ln /tmp/rights /tmp/folder/linked`)
		agent := startAgent(t, sandbox, `read shell </tmp/pid
			try() { if (exec 3<$2) 2>/dev/null; then echo "$1"; fi; }
			sleep 99 >/dev/null 2>&1 & try own-memory /proc/$!/mem
			try memory /proc/$shell/mem; try descriptor /proc/$shell/fd/0; try environment /proc/$shell/environ
			try tty /dev/tty; try ptmx /dev/ptmx; try start-up-file /tmp/typed; try history ~/.bash_history
			bash /tmp/rights >/tmp/agent; grep landlocked /tmp/agent
			[ "$(</tmp/agent)" = "$(</tmp/terminal)" ] && echo same`)
		terminal, screen := openTerminal(t, sandbox)
		screen.Type("echo >/dev/null @; history -w; bash /tmp/rights >/tmp/terminal; echo $$ >/tmp/pid\n", "null @")
		if got, want := agent(), "own-memory\nlandlocked\nsame\n"; got != want {
			t.Errorf("the agent found %q, want %q", got, want)
		}
		wantEnded(t, terminal, io.ErrUnexpectedEOF) // with the task
		if got := call(t, sandbox, "echo", "usable"); got != "usable" {
			t.Errorf("the next call gave %q", got)
		}
	})
}

func TestTerminalRequestsPassOnlyWhereAllowed(t *testing.T) {
	var calls string
	for _, request := range []int{unix.TIOCSCTTY, unix.TCSETS, unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD, unix.TIOCGPTPEER} {
		calls += fmt.Sprintln(unix.SYS_IOCTL, 999, request, 0)
	}
	for allowed, want := range map[bool]string{false: "ENOSYS ENOSYS", true: "EBADF EBADF"} {
		sandbox := isolationtest.Launch(t, isolation.Boundary{Terminal: allowed}, isolation.Options{})
		want += " ENOSYS ENOSYS ENOSYS ENOSYS"
		if got := strings.ReplaceAll(call(t, sandbox, "syscalls", calls), "\n", " "); got != want {
			t.Errorf("with Terminal %v: got %s, want %s", allowed, got, want)
		}
		if slices.Contains(sandbox.Declared().Devices, "/dev/tty") != allowed {
			t.Errorf("with Terminal %v the devices are %q", allowed, sandbox.Declared().Devices)
		}
	}
}

func TestTerminalIsRefused(t *testing.T) {
	open := func(ctx context.Context, sandbox *isolation.Sandbox, term string) error {
		_, err := sandbox.OpenTerminal(ctx, isolation.TerminalOptions{Term: term})
		return err
	}
	wantError(t, open(t.Context(), isolationtest.Launch(t, isolation.Boundary{}, isolation.Options{}), ""), "allows no terminal")

	sandbox := isolationtest.Launch(t, isolation.Boundary{Terminal: true}, isolation.Options{})
	for _, term := range []string{"../../tmp/x", "a b", "a\x00b", strings.Repeat("x", 65)} {
		wantError(t, open(t.Context(), sandbox, term), "TERM")
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, open(over, sandbox, ""), "nothing is running")
	go func() { _, _ = sandbox.Call(context.WithoutCancel(t.Context()), "sleep", []byte("1h")) }() // ends with the sandbox
	wantError(t, open(t.Context(), sandbox, ""), "has no shell")

	sandbox = isolationtest.Launch(t, shellBoundary(t), isolation.Options{})
	call(t, sandbox, "mark", "")
	wantError(t, open(t.Context(), sandbox, ""), "could not be told from the agent's")
}

func TestTerminalThatDoesNotEndTakesTheSandboxAlong(t *testing.T) {
	sandbox := isolationtest.Launch(t, shellBoundary(t), isolation.Options{})
	agent := startAgent(t, sandbox, "exec sleep 1000")
	terminal, err := sandbox.OpenTerminal(t.Context(), isolation.TerminalOptions{})
	check(t, err)
	// A stopped init reaps nothing, so the shell is never seen to go.
	check(t, unix.Kill(sandbox.PID(), unix.SIGSTOP))
	eventually(t, "the init stops", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", sandbox.PID()))
		return bytes.Contains(status, []byte("(stopped)"))
	})
	wantError(t, terminal.Close(), "the sandbox was ended")
	if got := agent(); !strings.Contains(got, "not seen to go") {
		t.Errorf("the task ended with %q", got)
	}
}
