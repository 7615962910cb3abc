// Package isolationtest helps tests that start real sandboxes.
package isolationtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sequester/sequester/isolation"
)

// EachBackend runs test as a subtest for each backend whose sandbox can be
// admitted, which leaves out gvisor.
func EachBackend(t *testing.T, test func(t *testing.T, opts isolation.Options)) {
	t.Helper()
	for _, backend := range []struct{ name, program string }{{"bubblewrap", "bwrap"}, {"userns", ""}, {"oci", "runc"}} {
		t.Run(backend.name, func(t *testing.T) {
			if backend.program != "" {
				Need(t, backend.program)
			}
			test(t, isolation.Options{Backend: backend.name})
		})
	}
}

// Need skips the test unless program is on PATH, but fails it if CI is true.
func Need(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err == nil {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed, and CI must test every backend", program)
	}
	t.Skipf("%s is not installed", program)
}

// Launch starts a sandbox, and fails the test unless it is gone at the end.
func Launch(t testing.TB, b isolation.Boundary, opts isolation.Options) *isolation.Sandbox {
	t.Helper()
	sandbox, err := isolation.Launch(t.Context(), b, opts)
	if err != nil {
		t.Fatal(err)
	}
	CloseAtEnd(t, sandbox)
	return sandbox
}

// CloseAtEnd fails the test unless the sandbox is gone at the end.
func CloseAtEnd(t testing.TB, sandbox *isolation.Sandbox) {
	t.Cleanup(func() {
		if err := sandbox.Close(); err != nil {
			t.Error(err)
		}
	})
}

// Folder returns a folder with the given files, by slash-separated path. As with
// a packet, anyone may read it and only its owner can reach it.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	private := t.TempDir()
	dir := filepath.Join(private, "folder")
	check(t, os.Mkdir(dir, 0o700))
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(content), 0o600))
	}
	check(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.Chmod(path, 0o755)
		}
		return os.Chmod(path, 0o444)
	}))
	check(t, os.Chmod(private, 0o700))
	return dir
}

// Packet returns a small packet's folder, and a boundary that shows it at /packet.
func Packet(t testing.TB) (string, isolation.Boundary) {
	t.Helper()
	dir := Folder(t, map[string]string{"manifest.json": `{"test":"` + t.Name() + `"}`, "change.diff": "", "tree/main.go": "package main\n"})
	return dir, isolation.Boundary{Mounts: []isolation.Mount{{Source: dir, Target: "/packet"}}}
}

// Workshop returns a lent folder, and a boundary that has the home and work in it
// as its HOME and working directory.
func Workshop(t testing.TB) (string, isolation.Boundary) {
	t.Helper()
	dir := Folder(t, nil)
	check(t, os.Mkdir(dir+"/home", 0o700))
	check(t, os.Mkdir(dir+"/work", 0o700))
	check(t, isolation.Lend(dir))
	return dir, isolation.Boundary{Writable: true, Mounts: []isolation.Mount{
		{Source: dir + "/home", Target: isolation.HomeDir, Writable: true},
		{Source: dir + "/work", Target: isolation.WorkDir, Writable: true},
	}}
}

// RunsItsCommand is a script for FakeBubblewrap that isolates nothing.
const RunsItsCommand = `while [ "$1" != -- ]; do shift; done; shift; exec "$@"`

// FakeBubblewrap makes a shell script the only program on PATH, named bwrap. It
// reports the given version, and otherwise runs script.
func FakeBubblewrap(t *testing.T, version, script string) {
	t.Helper()
	dir := Folder(t, map[string]string{
		"bwrap": "#!/bin/sh\nif [ \"$1\" = --version ]; then echo 'bubblewrap " + version + "'; exit; fi\n" + script + "\n",
	})
	check(t, os.Chmod(filepath.Join(dir, "bwrap"), 0o755))
	t.Setenv("PATH", dir)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
