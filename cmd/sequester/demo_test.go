package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/demo"
)

// wantNothingLeftIn demands that a folder is empty, and that no process works in it.
func (w *world) wantNothingLeftIn(dir string) {
	w.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		w.Errorf("%s holds %v, %v", dir, left, err)
	}
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	w.must(err)
	for _, link := range links {
		if at, _ := os.Readlink(link); strings.HasPrefix(at, dir+"/") {
			w.Errorf("%s is still %s", link, at)
		}
	}
}

func TestTheDemoPlaysItsThreeActsAndTouchesNothing(t *testing.T) {
	w := newWorld(t)
	scratch := w.TempDir()
	w.configure("not: [a config")
	w.env = append(w.env, "TMPDIR="+scratch, "SEQUESTER_DAEMON="+filepath.Join(w.state, "none.sock"))
	played := w.run(0, "demo")
	w.wantIn(played, "Act 1", "Lisbon", "(scope_not_granted)", "Act 2", "(daily_spend_cap_exceeded)", "Act 3", "(scope_revoked)", "The model is scripted")
	if n := strings.Count(played, "Verified: entry"); n != 3 {
		t.Errorf("%d receipts were verified in\n%s", n, played)
	}
	w.wantRequests(0)
	w.start("demo", "--out", w.state).refuses(2, "not empty")

	w.wantNothingLeftIn(scratch)
	w.must(os.Remove(filepath.Join(w.state, "config.yaml")))
	w.wantNothingLeftIn(w.state)
}

// interrupter cancels a context once its cue is written.
type interrupter struct {
	cue    string
	cancel func()
}

func (i interrupter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(i.cue)) {
		i.cancel()
	}
	return len(line), nil
}

func TestTheDemoTidiesUpWhenItIsInterrupted(t *testing.T) {
	w, scratch := &world{T: t}, t.TempDir()
	t.Setenv("TMPDIR", scratch)
	program, err := exec.LookPath("sequester")
	w.must(err)
	for _, cue := range []string{"sequester serve", "calls memory_get"} {
		ctx, cancel := context.WithCancel(t.Context())
		if err := demo.Play(ctx, demo.Options{Program: program, Out: interrupter{cue, cancel}}); err == nil || errors.Is(err, demo.ErrNotAsTold) {
			t.Errorf("at %q: %v", cue, err)
		}
		w.wantNothingLeftIn(scratch)
	}
}

func TestTheDemoFailsIfAnActIsNotAsTold(t *testing.T) {
	program, err := exec.LookPath("sequester")
	if err != nil {
		t.Fatal(err)
	}
	faults := map[string]string{
		"memory that was not granted":               `grant) set -- "$@" memory:read:health;;`,
		"as daily_spend_cap_exceeded":               `grant) set -- "$1" "$2" "$3" "$4" "$5" "$6" "900 USD";;`,
		"did not deny the payment as scope_revoked": `revoke) exit 0;;`,
	}
	for want, fault := range faults {
		t.Run(want, func(t *testing.T) {
			faulty := filepath.Join(t.TempDir(), "faulty")
			if err := os.WriteFile(faulty, fmt.Appendf(nil, "#!/bin/sh\ncase $1 in %s esac\nexec '%s' \"$@\"\n", fault, program), 0o700); err != nil {
				t.Fatal(err)
			}
			err := demo.Play(t.Context(), demo.Options{Program: faulty, Dir: t.TempDir(), Out: io.Discard})
			if !errors.Is(err, demo.ErrNotAsTold) || !strings.Contains(err.Error(), want) {
				t.Error(err)
			}
		})
	}
}
