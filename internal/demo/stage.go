package demo

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// stage runs the program in the demo's folder. After its first failure, which it keeps in
// err, it runs and says nothing more.
type stage struct {
	ctx          context.Context
	program, dir string
	out          io.Writer
	err          error
	// endDaemon is set while one runs.
	endDaemon func() error
}

// ok keeps err if it is the first failure, and reports whether there has been none.
func (s *stage) ok(err error) bool {
	if s.err == nil {
		s.err = err
	}
	return s.err == nil
}

func (s *stage) expect(holds bool, format string, args ...any) {
	if !holds {
		s.ok(problem.Refused("%w: %s", ErrNotAsTold, fmt.Sprintf(format, args...)).Hint("`sequester demo --keep` leaves its state to look at"))
	}
}

func (s *stage) say(lines ...string) {
	for _, line := range lines {
		if s.ok(s.ctx.Err()) {
			_, s.err = fmt.Fprintln(s.out, strings.TrimRight(safetext.Line(line), " "))
		}
	}
}

// tell says some lines under the name of who or what they come from.
func (s *stage) tell(who, text string) {
	for line := range strings.Lines(text) {
		s.say(fmt.Sprintf("  %-7s %s", who, strings.TrimSuffix(line, "\n")))
		who = ""
	}
}

func (s *stage) write(name, text string) {
	if path := filepath.Join(s.dir, name); s.err == nil && s.ok(os.MkdirAll(filepath.Dir(path), 0o700)) {
		s.ok(os.WriteFile(path, []byte(text), 0o600))
	}
}

// command has nothing of the user's environment that could lead it to their daemon, their
// config or their keys.
func (s *stage) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, childAttributes()
	cmd.Env = []string{"HOME=" + s.dir, "SEQUESTER_HOME=" + filepath.Join(s.dir, "state")}
	if zone, set := os.LookupEnv("TZ"); set {
		cmd.Env = append(cmd.Env, "TZ="+zone)
	}
	return cmd
}

type ending struct {
	stdout, stderr string
	code           int
}

func (s *stage) run(stdin []byte, args ...string) ending {
	if s.err != nil {
		return ending{}
	}
	var stdout, stderr strings.Builder
	cmd := s.command(s.ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.ok(err)
	}
	s.ok(s.ctx.Err())
	return ending{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// quietly runs a command that must succeed, and returns what it printed.
func (s *stage) quietly(args ...string) string {
	end := s.run(nil, args...)
	s.expect(end.code == 0, "`%s` exited %d:\n%s", commandLine(args), end.code, end.stdout+end.stderr)
	return end.stdout
}

// owner is quietly, in view.
func (s *stage) owner(args ...string) string {
	s.tell("owner", "$ "+commandLine(args))
	printed := s.quietly(args...)
	s.tell("", printed)
	return printed
}

func commandLine(args []string) string {
	line := "sequester"
	for _, arg := range args {
		line += " " + safetext.ShellWord(arg)
	}
	return line
}

// startDaemon returns once the daemon has logged that it is ready.
func (s *stage) startDaemon() {
	args := []string{"serve", "--actors-only"}
	if s.tell("owner", "$ "+commandLine(args)+" &"); s.err != nil {
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	cmd := s.command(ctx, args...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 3*time.Second
	log, logged := io.Pipe()
	cmd.Stderr = logged
	ended := make(chan error, 1)
	go func() {
		err := cmd.Run()
		if cmd.ProcessState != nil && cmd.ProcessState.Success() { // Run reports the stop as a failure.
			err = nil
		}
		ended <- err
		logged.Close()
	}()
	s.endDaemon = func() error {
		stop()
		return <-ended
	}

	var said strings.Builder
	defer func() { go io.Copy(io.Discard, log) }() //nolint:errcheck // It ends with the daemon.
	for lines := bufio.NewScanner(log); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if strings.Contains(lines.Text(), `"msg":"ready"`) {
			return
		}
	}
	s.ok(problem.Refused("the demo's daemon did not start: %s", said.String()))
}

func (s *stage) stopDaemon() {
	if s.endDaemon == nil {
		return
	}
	if err := s.endDaemon(); err != nil {
		s.ok(fmt.Errorf("stop the demo's daemon: %w", err))
	}
	s.endDaemon = nil
}
