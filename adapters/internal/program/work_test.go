package program

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/adapters/internal/host"
)

func script(dir, text string) Shift {
	return Shift{Launch: Launch{Argv: []string{"/bin/sh", "-c", text}}, Dir: dir}
}

func TestLastWordsAreTheEndOfStdout(t *testing.T) {
	words, err := Work(t.Context(), script("", "echo noise >&2; yes é | head -c 99999; echo end"))
	if err != nil || len(words) > maxLastWords || !strings.HasPrefix(string(words), "é\n") || !strings.HasSuffix(string(words), "é\nend") {
		t.Errorf("%d bytes, %.20q, %v", len(words), words, err)
	}
	_, err = Work(t.Context(), script("", "echo cause >&2; echo detail; exit 3"))
	if err == nil || !strings.Contains(err.Error(), "exit status 3: cause\ndetail") {
		t.Error(err)
	}
}

func TestAStartClearsWhatIsStaleAndKeepsWhatIsTheBots(t *testing.T) {
	dir := t.TempDir()
	if _, err := Work(t.Context(), script(dir, "echo own >config; echo own >plugin; echo 7 >gateway.pid")); err != nil {
		t.Fatal(err)
	}
	shift := script(dir, "echo *; cat *")
	shift.Stale = []string{dir + "/*.pid"}
	for name, yields := range map[string]bool{"config": true, "missing": true, "plugin": false} {
		shift.Files = append(shift.Files, host.File{Path: filepath.Join(dir, name), Content: []byte("ours\n"), Yields: yields})
	}
	if words, err := Work(t.Context(), shift); string(words) != "config missing plugin\nown\nours\nours" {
		t.Errorf("%q, %v", words, err)
	}
}

func TestAGatewayIsAskedToStop(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(dir+"/ready", 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(dir + "/ready")
		interrupt()
	}()
	shift := script(dir, "trap ': >saved; exit 1' INT; : >ready; while :; do :; done")
	shift.Gateway = true
	_, err := Work(ctx, shift)
	if _, missing := os.Stat(dir + "/saved"); err != nil || missing != nil {
		t.Error(err, missing)
	}

	shift.Argv[2] = "exit 75"
	if _, err := Work(t.Context(), shift); err == nil || !strings.Contains(err.Error(), "exit status 75") {
		t.Errorf("an end of its own gave %v", err)
	}
}
