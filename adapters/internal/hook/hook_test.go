package hook

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation"
)

func TestAddressIsTheDoors(t *testing.T) {
	if fmt.Sprint("127.0.0.1:", doorPort) != isolation.DoorAddress || route != review.HookRoute {
		t.Error("the hook would knock elsewhere")
	}
}

func TestHookDeniesOnEveryError(t *testing.T) {
	for name, c := range map[string]struct {
		status, code int
		body, stdout string
	}{
		"allowed":  {200, 0, "0yes\x00", "yes"},
		"denied":   {200, 2, "2no\x00", "no"},
		"cut":      {200, 2, "0ye", "fallback"},
		"empty":    {200, 2, "", "fallback"},
		"only end": {200, 2, "\x00", "fallback"},
		"shut":     {403, 2, "0yes\x00", "fallback"},
		"gone":     {0, 2, "", "fallback"},
	} {
		t.Run(name, func(t *testing.T) {
			door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if event, _ := io.ReadAll(r.Body); string(event) != "event" {
					t.Errorf("the door got %q", event)
				}
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer door.Close()
			if c.status == 0 {
				door.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			}
			var stdout, stderr bytes.Buffer
			code := run(door.Listener.Addr().(*net.TCPAddr).Port, Patience, []string{"fallback"}, strings.NewReader("event"), &stdout, &stderr)
			if code != c.code || stdout.String() != c.stdout || (stderr.Len() > 0) != (code != 0) {
				t.Errorf("exit %d, stdout %q, stderr %q", code, &stdout, &stderr)
			}
		})
	}
}

// Outside a sandbox there is no hook, so the last case is that of a missing one.
func TestTheShellsStandInDeniesAllButAHookThatIsThere(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{}, {"-c", "true"}, {"-c", Path + "; true"}, {"-c", Path, "more"}, {"-c", Path}} {
		shell := exec.CommandContext(t.Context(), self, args...)
		shell.Args[0], shell.Env = shellPath, []string{}
		if said, err := shell.CombinedOutput(); shell.ProcessState.ExitCode() != denied || !bytes.Contains(said, []byte("did not start")) {
			t.Errorf("sh %q: %v, %q", args, err, said)
		}
	}
}

func FuzzOnlyAWholeAllowExitsZero(f *testing.F) {
	f.Add([]byte("HTTP/1.0 200 OK\r\n\r\n0{}\x00"))
	f.Fuzz(func(t *testing.T, reply []byte) {
		if a := parse(reply); a.err == nil && a.code == 0 && !bytes.HasSuffix(reply, fmt.Appendf(nil, "\r\n\r\n0%s\x00", a.stdout)) {
			t.Errorf("%q allowed", reply)
		}
	})
}
