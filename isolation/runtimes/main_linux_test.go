package runtimes_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/probes"
)

func TestMain(m *testing.M) {
	isolation.Main(map[string]isolation.Task{
		"run": runTask, probes.TaskName: probes.Task,
		"read": func(_ context.Context, name []byte) ([]byte, error) { return os.ReadFile(string(name)) },
	})
	if dir := os.Getenv(childStore); dir != "" {
		collectAsChild(dir)
	}
	os.Setenv("DOCKER_CONFIG", "/nonexistent")
	os.Unsetenv("LD_LIBRARY_PATH")
	os.Exit(m.Run())
}

func runTask(ctx context.Context, input []byte) ([]byte, error) {
	var argv []string
	if err := json.Unmarshal(input, &argv); err != nil {
		return nil, err
	}
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	return out, nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want one with %q", err, text)
	}
}

func newStore(t testing.TB) (*runtimes.Store, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "store")
	store, err := runtimes.Open(runtimes.Options{Dir: dir})
	check(t, err)
	return store, dir
}

func mustCollect(t testing.TB, store *runtimes.Store, source runtimes.Source) *runtimes.Runtime {
	t.Helper()
	r, err := store.Collect(t.Context(), source)
	check(t, err)
	t.Cleanup(r.Close)
	return r
}

// shell is a small dynamic program that every system has.
func shell(trees ...runtimes.Item) runtimes.Source {
	return runtimes.Source{
		Name: "shell", Version: "1", Entry: []string{"/bin/sh", "-c"}, Env: []string{"GREETING=hello"},
		Programs: []runtimes.Item{{From: "/bin/sh", To: "/bin/sh"}}, Trees: trees,
	}
}

// wantOutput runs the runtime's Entry in a sandbox that has passed the probes.
func wantOutput(t *testing.T, opts isolation.Options, r *runtimes.Runtime, want string, args ...string) {
	t.Helper()
	packet, boundary := isolationtest.Packet(t)
	boundary.Mounts, boundary.Env = append(boundary.Mounts, r.Mounts...), r.Env
	plan, err := probes.Prepare(probes.Options{PacketDir: packet, ScratchDir: t.TempDir()})
	check(t, err)
	defer plan.Close()
	sandbox := isolationtest.Launch(t, boundary, opts)
	results, err := plan.Run(t.Context(), sandbox, "")
	check(t, err)
	check(t, probes.Admit(results, nil))
	input, err := json.Marshal(slices.Concat(r.Entry, args))
	check(t, err)
	out, err := sandbox.Call(t.Context(), "run", input)
	check(t, err)
	if got := strings.TrimSpace(string(out)); got != want {
		t.Errorf("output = %q, want %q", got, want)
	}
}

// stored describes each file and link of a runtime by its path in the sandbox.
func stored(t testing.TB, dir string, r *runtimes.Runtime) map[string]string {
	t.Helper()
	root, files := rootOf(dir, r), map[string]string{}
	check(t, filepath.Walk(root, func(name string, info os.FileInfo, err error) error {
		check(t, err)
		switch inside := strings.TrimPrefix(name, root); info.Mode() {
		case os.ModeDir | 0o755:
		case os.ModeSymlink | 0o777:
			target, err := os.Readlink(name)
			files[inside] = "-> " + target
			return err
		case 0o444, 0o555:
			content, err := os.ReadFile(name)
			files[inside] = string(content)
			return err
		default:
			t.Errorf("%s has the mode %v", inside, info.Mode())
		}
		return nil
	}))
	return files
}

func rootOf(dir string, r *runtimes.Runtime) string {
	return filepath.Join(dir, strings.Replace(r.Digest, ":", "-", 1), "root")
}

func wantEmpty(t testing.TB, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("the folder holds %v (%v)", entries, err)
	}
}
