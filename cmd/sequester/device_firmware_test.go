//go:build firmware

package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
)

const firmwareDir = "../../firmware"

// build is a released image.
type build struct {
	image, receipt string // paths
	index, size    uint64 // of its entry, and of its receipt's checkpoint
}

// vendor is a world with one approved commit, pinned for devices that follow the log.
type vendor struct {
	*world
	approved outcome
	pins     string
}

func newVendor(t *testing.T) *vendor {
	v := &vendor{world: newWorld(t), pins: filepath.Join(t.TempDir(), "pins.h")}
	v.approved = v.authorizes()
	policy := strings.TrimSpace(v.run(0, "policy", "digest", "--host", "builtin"))
	v.run(0, "device", "header", "--key", v.approved.Key, "-C", ".", "--policy", policy, "--follow", "--out", v.pins)
	return v
}

// fakeImage returns what the fake bootloader in firmware/esp-idf/hosttest boots.
func fakeImage(label string, size int) []byte {
	image := make([]byte, size-sha256.Size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(label))).Read(image[32:])
	image[0] = 0xe9
	binary.LittleEndian.PutUint32(image[4:], uint32(size))
	copy(image[8:32], label)
	digest := sha256.Sum256(image)
	return append(image, digest[:]...)
}

func (v *vendor) release(image []byte) build {
	v.Helper()
	return v.releaseOf(v.approved, image)
}

func (w *world) releaseOf(approved outcome, image []byte) build {
	w.Helper()
	b := build{image: w.newFile(string(image))}
	b.receipt = b.image + ".tlog-proof"
	w.run(0, "release", approved.Receipt, "--artifact", b.image, "--out", b.receipt)
	proven, err := receipt.Verify([]byte(w.read(b.receipt)), approved.Key)
	w.must(err)
	b.index, b.size = proven.Index, proven.TreeSize
	return b
}

func (v *vendor) consistency(from, to build) string {
	v.Helper()
	return v.newFile(v.run(0, "ledger", "consistency", fmt.Sprint(from.size), "--to", to.receipt))
}

// make builds a folder of the firmware around the pins, and returns where to.
func (v *vendor) make(folder string, variables ...string) string {
	v.Helper()
	out := v.TempDir()
	v.tool("make", append([]string{"-C", filepath.Join(firmwareDir, folder), "PINS=" + v.pins, "OUT=" + out}, variables...)...)
	return out
}

func (v *vendor) tool(program string, args ...string) string {
	v.Helper()
	cmd := exec.CommandContext(v.Context(), program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + v.TempDir()}
	out, err := cmd.CombinedOutput()
	if err != nil {
		v.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

// in returns the same vendor, reporting to a subtest.
func (v *vendor) in(t *testing.T) *vendor {
	return &vendor{&world{T: t, repo: v.repo, state: v.state, env: v.env}, v.approved, v.pins}
}
