//go:build firmware

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// lamp is a device that runs the ESP-IDF example against fakes.
type lamp struct {
	*vendor
	program, flash string
}

func (v *vendor) newLamp(program string) *lamp {
	l := &lamp{v, program, v.TempDir()}
	v.must(os.WriteFile(filepath.Join(l.flash, "ota_0"), fakeImage("factory", 1000), 0o600))
	return l
}

func (l *lamp) clone() *lamp {
	twin := &lamp{l.vendor, l.program, l.TempDir()}
	l.must(os.CopyFS(twin.flash, os.DirFS(l.flash)))
	return twin
}

// boot runs the device once with a folder of updates, and returns its log.
func (l *lamp) boot(server string, scene ...string) string {
	l.Helper()
	cmd := exec.CommandContext(l.Context(), l.program)
	cmd.Dir, cmd.Env = l.flash, append([]string{"SERVER=" + server, "ASAN_OPTIONS=detect_leaks=0"}, scene...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		l.Fatalf("%v: %v\n%s", scene, err, out)
	}
	return string(out)
}

func (l *lamp) says(server string, parts ...string) {
	l.Helper()
	l.wantIn(l.boot(server), parts...)
}

// serve returns a folder of updates that offers b to devices that have any of earlier.
func (v *vendor) serve(b build, earlier ...build) string {
	v.Helper()
	dir := v.TempDir()
	v.must(os.Mkdir(filepath.Join(dir, "consistency"), 0o700))
	files := map[string]string{"firmware.bin": b.image, "firmware.bin.tlog-proof": b.receipt}
	for _, from := range earlier {
		files[fmt.Sprint("consistency/", from.size)] = v.consistency(from, b)
	}
	for name, source := range files {
		v.must(os.Symlink(source, filepath.Join(dir, name)))
	}
	return dir
}

func TestFirmwareUpdatesOverTheAir(t *testing.T) {
	v := newVendor(t)
	program := filepath.Join(v.make("esp-idf/hosttest"), "example")
	// The sizes end within a block, with a chunk, and with the partition.
	v1, v2, v3 := v.release(fakeImage("v1", 1501)), v.release(fakeImage("v2", 32+1024)), v.release(fakeImage("v3", 16384))
	v4, huge := v.release(fakeImage("v4", 1203)), v.release(fakeImage("huge", 16385))
	offer1, offer2, offer4 := v.serve(v1), v.serve(v2, v1), v.serve(v4, v1, v2)
	withV1 := func(t *testing.T) *lamp {
		l := v.in(t).newLamp(program)
		l.says(offer1, "running factory", "accepted")
		return l
	}

	t.Run("accepts each newer release, and no older one", func(t *testing.T) {
		l := withV1(t)
		l.says(offer2, "running v1", "accepted")
		l.says(l.serve(v3, v2), "running v2", "accepted")
		for _, offer := range []string{offer1, offer2, l.serve(v3)} {
			if log := l.boot(offer); !strings.Contains(log, "running v3") || !strings.Contains(log, "refused: rollback") || strings.Contains(log, "erasing") {
				t.Error(log)
			}
		}
	})

	t.Run("a new device refuses what came before the factory's image", func(t *testing.T) {
		l, factory := v.in(t).newLamp(program), fmt.Sprint("FACTORY_INDEX=", v1.index)
		l.wantIn(l.boot(offer1, factory), "refused: rollback")
		l.wantIn(l.boot(offer2, factory), "accepted")
	})

	t.Run("a failed update leaves nothing bootable and spoils no later one", func(t *testing.T) {
		l := withV1(t)
		swapped, reviewOnly, crlf, wrongProof := v4, v4, v4, l.serve(v4)
		swapped.image, reviewOnly.receipt = l.newFile(string(fakeImage("v4 backdoor", 1203))), v.approved.Receipt
		crlf.receipt = l.newFile(strings.ReplaceAll(l.read(v4.receipt), "\n", "\r\n"))
		l.must(os.Symlink(l.consistency(v1, v2), filepath.Join(wrongProof, fmt.Sprint("consistency/", v1.size))))
		for _, c := range []struct{ server, scene, want string }{
			{l.serve(swapped, v1), "", "refused: wrong-image"},
			{l.serve(reviewOnly), "", "refused: wrong-image"},
			{l.serve(crlf), "", "refused: malformed"},
			{l.serve(build{image: v4.image, receipt: v3.image}), "", "failed: ESP_ERR_INVALID_SIZE"},
			{l.serve(huge, v1), "", "failed: ESP_ERR_INVALID_SIZE"},
			{l.serve(v4), "", fmt.Sprintf("consistency/%d: status 404", v1.size)},
			{wrongProof, "", "refused: needs-consistency"},
			{offer4, "IMAGE_CUT_AT=10", "cut short"},
			{offer4, "IMAGE_CUT_AT=1202", "cut short"},
			{offer4, "BIT_FLIPS_AT=700", "refused: wrong-image"},
		} {
			l := l.clone()
			l.wantIn(l.boot(c.server, strings.Fields(c.scene)...), c.want)
			if log := l.boot(offer2); !strings.Contains(log, "running v1") || strings.Contains(log, "fall back on v") || !strings.Contains(log, "accepted") {
				t.Errorf("after %q:\n%s", c.want, log)
			}
		}
		l.wantIn(l.boot(offer4, "BIT_FLIPS_AT=9"), "failed: ESP_ERR_INVALID_CRC")
		l.says(offer4, "running v1", "accepted")
	})

	t.Run("a damaged state is not taken for a new device", func(t *testing.T) {
		l := withV1(t)
		path := filepath.Join(l.flash, "nvs.sequester.state")
		state := l.read(path)
		for damaged, want := range map[string]string{state[:8]: "NVS_INVALID_LENGTH", state + "x": "NVS_INVALID_LENGTH", "\x02" + state[1:]: "bad-state"} {
			l.must(os.WriteFile(path, []byte(damaged), 0o600))
			l.says(offer2, want)
		}
	})

	for _, fault := range []string{"POWER_FAILS_AT", "CALL_FAILS_AT"} {
		t.Run(fault, func(t *testing.T) {
			before := withV1(t)
			for moment := 1; ; moment++ {
				l := before.clone()
				log := l.boot(offer4, fmt.Sprint(fault, "=", moment))
				if !strings.Contains(log, "fault:") {
					if moment < 10 {
						t.Errorf("only %d faults were tried", moment-1)
					}
					t.Logf("%d faults", moment-1)
					return
				}
				if strings.Contains(log, "accepted") {
					t.Errorf("the fault went unnoticed:\n%s", log)
				}
				l.recovers(log, offer1, offer2, offer4)
			}
		})
	}
}

func TestFirmwareWithASpareLedgerUpdatesFromBoth(t *testing.T) {
	v := newVendor(t)
	spare := v.in(t)
	spare.env = append(slices.Clip(v.env), "SEQUESTER_HOME="+t.TempDir())
	spare.approved = spare.authorizes()
	policy := strings.TrimSpace(v.run(0, "policy", "digest", "--host", "builtin"))
	v.run(0, "device", "header", "--key", v.newFile(v.approved.Key+"\n"+spare.approved.Key), "-C", ".", "--policy", policy, "--out", v.pins)
	v1, v2, v3 := v.release(fakeImage("v1", 1000)), v.release(fakeImage("v2", 1000)), spare.release(fakeImage("v3", 1000))

	l, factory := v.newLamp(filepath.Join(v.make("esp-idf/hosttest"), "example")), fmt.Sprint("FACTORY_INDEX=", v1.index)
	l.wantIn(l.boot(v.serve(v1), factory), "refused: rollback")
	l.wantIn(l.boot(v.serve(v2), factory), "accepted")
	l.wantIn(l.boot(v.serve(v3), factory), "running v2", "accepted")
	l.wantIn(l.boot(v.serve(v.release(fakeImage("v4", 1000))), factory), "running v3", "refused: rollback")
}

// recovers demands of a device whose update from v1 to v4 was interrupted that
// it never goes back, and can still finish.
func (l *lamp) recovers(interruption, offer1, offer2, offer4 string) {
	l.Helper()
	// Once v4 could have run, even v2 is a step back.
	between := l.clone().boot(offer2)
	if strings.Contains(between, " v4\n") && !strings.Contains(between, "refused: rollback") {
		l.Errorf("after\n%sthe device went back:\n%s", interruption, between)
	}
	l.says(offer1, "refused: rollback")
	if log := l.boot(offer4); !strings.Contains(log, "accepted") && !strings.Contains(log, "running v4") {
		l.Errorf("after\n%sthe device is stuck:\n%s", interruption, log)
	}
	l.says(offer4, "running v4", "refused: rollback")
}
