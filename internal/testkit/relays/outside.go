package relays

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// outsideConfig keeps nostr-relay's own checks, but lets an event be as large as a full frame.
const outsideConfig = `
max_event_size: 65536
storage:
  sqlalchemy.url: sqlite+aiosqlite:///nostr.sqlite3
  validators:
    - nostr_relay.validators.is_not_too_large
    - nostr_relay.validators.is_signed
    - nostr_relay.validators.is_recent
gunicorn:
  bind: 127.0.0.1:0
  loglevel: info
`

// Outside runs nostr-relay, as .ci/hosts installed it, on loopback until the
// test ends. It returns the relay's URL.
func Outside(t testing.TB) string {
	t.Helper()
	hosts := os.Getenv("SEQUESTER_TEST_HOSTS")
	if hosts == "" {
		t.Fatal("SEQUESTER_TEST_HOSTS is not set; run make test-interop")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(outsideConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(hosts, "nostr-relay", "bin", "nostr-relay"), "-c", "config.yaml", "serve", "--use-uvicorn")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "PYTHONUNBUFFERED=1"}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run make hosts", err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()

	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, rest, up := strings.Cut(lines.Text(), "running on http://"); up {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			address, _, _ := strings.Cut(rest, " ")
			return "ws://" + address
		}
		said.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("nostr-relay did not start:\n%s", &said)
	return ""
}
