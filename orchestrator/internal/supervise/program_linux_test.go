package supervise

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

// shell is ready once it has printed its first line.
func shell(script string) (Program, *Output) {
	out := NewOutput()
	return Program{
		Path: "/bin/sh", Args: []string{"-c", script}, Output: out.Writer(""), Start: time.Minute, Stop: time.Minute,
		Answers: func(context.Context) bool { return len(out.Lines()) > 0 },
	}, out
}

func stopWhenReady(t *testing.T, p Program) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if err := p.Run(ctx, func(int) { stop() }); err != nil {
		t.Error(err)
	}
}

func wantGone(t *testing.T, pid string) {
	t.Helper()
	if argv, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(argv) > 0 {
		t.Errorf("process %s is left", pid)
	}
}

func TestProgramInheritsNoVariableAndStopsGently(t *testing.T) {
	t.Setenv("OURS", "made-up")
	p, out := shell(`trap 'echo bye; exit' TERM; echo "[$OURS]"; while :; do /bin/sleep 0.01; done 2>&-`)
	stopWhenReady(t, p)
	if got := strings.Join(drain(out), " "); got != "[] bye" {
		t.Error(got)
	}
}

func TestProgramThatWillNotStopIsKilledWithItsGroup(t *testing.T) {
	p, out := shell(`trap '' TERM; /bin/sleep 600 & echo $!; wait`)
	p.Stop = time.Millisecond
	stopWhenReady(t, p)
	wantGone(t, drain(out)[0])
}

func TestProgramThatEndsHasCrashedAndLeavesNothing(t *testing.T) {
	p, out := shell(`/bin/sleep 600 & echo $!; exit 3`)
	if err := p.Run(t.Context(), func(int) {}); !errors.Is(err, ErrCrashed) || !strings.Contains(err.Error(), "exit status 3") {
		t.Error(err)
	}
	wantGone(t, drain(out)[0])
}

func TestProgramThatNeverAnswersHasCrashed(t *testing.T) {
	p, _ := shell(`exec /bin/sleep 600`)
	p.Start = time.Millisecond
	if err := p.Run(t.Context(), func(int) { t.Error("ready") }); !errors.Is(err, ErrCrashed) {
		t.Error(err)
	}
}

func TestMissingProgramIsRefused(t *testing.T) {
	if err := (Program{Path: t.TempDir() + "/absent"}).Run(t.Context(), nil); err == nil || errors.Is(err, ErrCrashed) {
		t.Error(err)
	}
}

func TestPorts(t *testing.T) {
	for address, wide := range map[string]bool{"127.0.0.1:0": false, ":0": true} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
		if !PortAnswers(t.Context(), port) || CheckPortFree(t.Context(), port) == nil || PortIsWideOpen(t.Context(), port) != wide {
			t.Errorf("a listener on %s is not seen as it is", address)
		}
		_ = listener.Close()
		if err := CheckPortFree(t.Context(), port); err != nil {
			t.Error(err)
		}
	}
}
