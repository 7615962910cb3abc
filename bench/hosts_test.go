//go:build interop

package bench

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/isolation/runtimes"
)

const hostModel = "scripted-model"

// As the peer's tool server, this binary answers each call at once and asks no gate.
func init() {
	if os.Args[0] != "/sequester/tools" {
		return
	}
	if group, err := syscall.Getpgid(os.Getppid()); err == nil {
		_ = syscall.Setpgid(0, group) // Else Codex's exit adds two seconds to the peer.
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "peer", Version: "1"}, nil)
	for _, tool := range review.Tools() {
		server.AddTool(&mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "return a - b"}}}, nil
			})
	}
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func BenchmarkHostReview(b *testing.B) {
	hosts := os.Getenv("SEQUESTER_TEST_HOSTS")
	if hosts == "" {
		b.Fatal("SEQUESTER_TEST_HOSTS is not set; run make bench")
	}
	idleHook := filepath.Join(b.TempDir(), "idlehook")
	if output, err := exec.Command("go", "build", "-o", idleHook, "./testdata/idlehook").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	// On this PATH, only the installed copies can be found.
	tools := b.TempDir()
	for _, name := range []string{"git", "bwrap"} {
		path, err := exec.LookPath(name)
		mustPass(b, err)
		mustPass(b, os.Symlink(path, filepath.Join(tools, name)))
	}
	b.Setenv("PATH", filepath.Join(hosts, "bin")+":"+tools)

	for _, name := range []string{"claude", "codex"} {
		model := provider.Start(b, readsAndApproves(b, name))
		took := medians(21, sequestered(b, name, model), unsequestered(b, name, model, ""), unsequestered(b, name, model, idleHook))
		ratioRow(name+" review / the same run without Sequester", took[0], took[1], 1.3)
		peerRow("floor: that run with hooks that do nothing / with none", took[2], took[1])
	}
}

// readsAndApproves takes three turns, and fails if the read does not come back.
func readsAndApproves(b *testing.B, host string) func(provider.Request) provider.Reply {
	namespace, denied := adapters.Lookup(host).Dialect().DeniedTool()
	calls := func(tool, input string) provider.Reply {
		return provider.Reply{Calls: []provider.Call{{Namespace: namespace, Name: strings.TrimSuffix(denied, review.Denied) + tool, Input: input}}}
	}
	return func(r provider.Request) provider.Reply {
		switch {
		case len(r.Results) == 0:
			return calls(review.ReadFile, `{"path":"add.py"}`)
		case !strings.Contains(r.Results[0].Text, "return a - b"):
			b.Errorf("%s read %q", host, r.Results[0].Text)
		case len(r.Results) == 1:
			return calls(review.SubmitReview, `{"verdict":"approve","summary":"scripted","findings":[]}`)
		}
		return provider.Reply{Text: "Done."}
	}
}

func sequestered(b *testing.B, host string, model *provider.Server) func() time.Duration {
	repo := gitrepo.New(b)
	for _, operator := range []string{"+", "-"} {
		repo.Write("add.py", "def add(a, b):\n    return a "+operator+" b\n")
		repo.Commit(operator)
	}
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.TempDir(), "ANTHROPIC_API_KEY=made-up", "OPENAI_API_KEY=made-up",
		"ANTHROPIC_BASE_URL=" + model.BaseURL(provider.Messages), "OPENAI_BASE_URL=" + model.BaseURL(provider.Responses),
	}
	return warmed(b, env, "", *sequester, "review", "-C", repo.Dir, "--host", host, "--model", hostModel, "--again")
}

// unsequestered runs the program with the same config and arguments, but straight at
// the provider, and with hook in place of ours, or with none. Bubblewrap only puts the
// files in place.
func unsequestered(b *testing.B, host string, model *provider.Server, hook string) func() time.Duration {
	source, err := adapters.Find(b.Context(), host)
	mustPass(b, err)
	store, err := runtimes.Open(runtimes.Options{Dir: b.TempDir()})
	mustPass(b, err)
	runtime, err := store.Collect(b.Context(), source)
	mustPass(b, err)
	b.Cleanup(runtime.Close)
	brief := review.Brief{Door: model.URL, Model: hostModel, Instructions: "Review.", Prompt: "Review this change.", OutputTokens: 16_000}
	boundary, err := adapters.Lookup(host).Furnish(runtime, brief, b.TempDir())
	mustPass(b, err)
	_, input, err := adapters.Lookup(host).Start(runtime, brief)
	mustPass(b, err)
	var launch struct{ Argv, Env []string }
	mustPass(b, json.Unmarshal(input, &launch))

	argv := strings.Fields("bwrap --unshare-pid --new-session --proc /proc --dev /dev --tmpfs /tmp --tmpfs /home/peer --dir /work --chdir /work")
	for _, mount := range boundary.Mounts {
		if hook != "" && (mount.Target == "/sequester/hook" || mount.Target == "/bin/sh") {
			mount.Source = hook
		}
		if hook != "" || !slices.Contains([]string{"managed-settings.json", "requirements.toml"}, filepath.Base(mount.Target)) {
			argv = append(argv, "--ro-bind", mount.Source, mount.Target)
		}
	}
	argv = append(argv, launch.Argv...)
	if host == "claude" {
		argv = append(argv, "--allowedTools", "mcp__sequester")
	}
	return warmed(b, append(launch.Env, "HOME=/home/peer"), brief.Prompt, argv...)
}

// warmed runs a command once, which for a review makes the ledger and the runtime.
func warmed(b *testing.B, env []string, stdin string, argv ...string) func() time.Duration {
	dir := b.TempDir() // Sequester would run no program from this checkout's .tools.
	contender := func() time.Duration {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader(stdin)
		start := time.Now()
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", argv, err, output)
		}
		return time.Since(start)
	}
	contender()
	return contender
}
