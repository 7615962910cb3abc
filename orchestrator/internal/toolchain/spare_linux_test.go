package toolchain

import (
	"context"
	"os"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/probes"
)

func TestMain(m *testing.M) {
	isolation.Main(map[string]isolation.Task{
		probes.TaskName: probes.Task,
		"wait":          func(ctx context.Context, _ []byte) ([]byte, error) { <-ctx.Done(); return nil, nil },
	})
	m.Run()
}

func TestReviewerHasNoShellUntilItIsFilledIn(t *testing.T) {
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := runtimes.Open(runtimes.Options{Dir: t.TempDir()})
	must(t, err)
	source, err := Recipe{}.Source(Shell, nil)
	must(t, err)
	shell, err := store.Collect(t.Context(), source)
	must(t, err)
	defer shell.Close()

	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		packet, boundary := isolationtest.Packet(t)
		// As for a Task Host whose hook stands in for /bin/sh.
		boundary.Mounts = append(boundary.Mounts, isolation.Mount{Source: packet + "/change.diff", Target: "/bin/sh"})
		dir := isolationtest.Folder(t, nil)
		spare := ReserveShell(&boundary, dir)
		plan, err := probes.Prepare(probes.Options{PacketDir: packet, ScratchDir: t.TempDir()})
		must(t, err)
		defer plan.Close()
		sandbox := isolationtest.Launch(t, boundary, opts)
		results, err := plan.Run(t.Context(), sandbox, "")
		must(t, err)
		must(t, probes.Admit(results, nil))
		go func() { _, _ = sandbox.Call(context.WithoutCancel(t.Context()), "wait", nil) }() // ends with the sandbox

		if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
			t.Fatalf("before any terminal, the place holds %v (%v)", entries, err)
		}
		if _, err := sandbox.OpenTerminal(t.Context(), isolation.TerminalOptions{}); err == nil {
			t.Fatal("a shell started before there was one")
		}
		for range 2 {
			options, err := spare.Fill(t.Context(), shell, isolation.TerminalOptions{})
			must(t, err)
			terminal, err := sandbox.OpenTerminal(t.Context(), options)
			must(t, err)
			screen := isolationtest.NewScreen(t, terminal)
			screen.Type("ls /packet\n", `change.diff +manifest.json +tree`)
			screen.Type("cat /packet/tree/main.go\n", `package main`)
			screen.Type("grep -rn main /packet/tree | awk '{print $1}'\n", `/packet/tree/main.go:1:package`)
			screen.Type("touch /packet/new /.shell/new\n", `(?s)Read-only file system.*Read-only file system`)
			must(t, terminal.Close())
		}
	})
}
