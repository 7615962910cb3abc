//go:build interop

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// everydayHost is a real host, as its user has set it up before wiring.
type everydayHost struct {
	name string
	// program is a pattern in the folder of the installed hosts, and args have one conversation.
	program string
	args    []string
	// files are in the home folder. They have the provider's key, and the MCP server "shop".
	files func(shopURL string) map[string]string
	// direct sends the model's traffic straight to the provider, once there is no broker.
	direct func(desk) (env []string)
	// call is a server's tool as a provider's reply names it.
	call func(server, tool string) provider.Call
	// hides, if set, wraps a call as the host's tool search wants it, once there is no broker.
	hides func(provider.Call) provider.Call
	// trusting hosts run any tool that the gate allows.
	trusting bool
}

const codexProgram = "lib/node_modules/@openai/codex/node_modules/@openai/codex-linux-*/vendor/*/bin/codex"

var everydayHosts = []everydayHost{
	{
		name: "claude", program: "bin/claude", args: []string{"--print", "Book a trip."},
		files: func(shopURL string) map[string]string {
			return map[string]string{
				".claude/settings.json": fmt.Sprintf(`{"env": {"ANTHROPIC_API_KEY": %q}, "permissions": {"allow": ["mcp__shop__pay"]}}`, madeUpKey),
				".claude.json":          fmt.Sprintf(`{"mcpServers": {"shop": {"type": "http", "url": %q, "alwaysLoad": true}}}`, shopURL),
			}
		},
		direct: func(k desk) []string {
			return []string{"ANTHROPIC_API_KEY=" + hostsOwnKey, "ANTHROPIC_BASE_URL=" + k.provider.BaseURL(provider.Messages)}
		},
		call: func(server, tool string) provider.Call { return provider.Call{Name: "mcp__" + server + "__" + tool} },
	},
	{
		name: "codex", program: codexProgram,
		args: []string{"exec", "--skip-git-repo-check", "--strict-config", "Book a trip."},
		files: func(shopURL string) map[string]string {
			return map[string]string{
				".codex/auth.json": fmt.Sprintf(`{"auth_mode": "apikey", "OPENAI_API_KEY": %q}`, madeUpKey),
				".codex/config.toml": fmt.Sprintf(`analytics.enabled = false
features = { plugins = false, apps = false }

[mcp_servers.shop]
url = %q
required = true
tools.pay.approval_mode = "approve"
`, shopURL),
			}
		},
		direct: func(k desk) []string {
			k.edit(".codex/config.toml", "analytics", fmt.Sprintf("model_provider = 'p'\nmodel_providers.p = { name = 'p', base_url = %q }\nanalytics",
				k.provider.BaseURL(provider.Responses)))
			return nil
		},
		call: func(server, tool string) provider.Call { return provider.Call{Namespace: "mcp__" + server, Name: tool} },
	},
	everydayHermes,
	everydayOpenClaw,
	// one row for each host
}

// onLoopbackOnly runs the test again where no network, socket or setting of this machine can
// be reached, and reports whether this is that run.
func onLoopbackOnly(t *testing.T) bool {
	const inside = "SEQUESTER_TEST_LOOPBACK_ONLY"
	if os.Getenv(inside) != "" {
		return true
	}
	t.Parallel()
	scratch, err := os.MkdirTemp("", "wired") // A short name leaves room for those of sockets.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--die-with-parent",
		"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
		// OpenClaw keeps its locks in /tmp, whatever TMPDIR says.
		"--tmpfs", "/tmp", "--ro-bind", self, self, "--ro-bind", hostsDir(t), hostsDir(t), "--bind", scratch, scratch,
	}
	for _, hidden := range []string{"/run", "/etc/claude-code", "/etc/codex"} {
		if _, err := os.Stat(hidden); err == nil {
			args = append(args, "--tmpfs", hidden)
		}
	}
	cmd := exec.CommandContext(t.Context(), "bwrap", append(args, self, "-test.v", "-test.timeout=5m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")...)
	cmd.Env = []string{inside + "=1", "TMPDIR=" + scratch, "HOME=" + scratch, "PATH=" + os.Getenv("PATH"), "SEQUESTER_TEST_HOSTS=" + hostsDir(t)}
	if printed, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(printed), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("%v\n%s", err, printed)
	}
	return false
}

// shop is an MCP server whose tools record that they ran.
type shop struct {
	url string
	mu  sync.Mutex
	ran []string
}

func (w *world) openShop() *shop {
	type order struct {
		Amount   string `json:"amount"`
		Currency string `json:"currency"`
	}
	s, server := &shop{}, mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	for _, name := range []string{"pay", "refund"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, o order) (*mcp.CallToolResult, any, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.ran = append(s.ran, name+" "+o.Amount)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the shop has done it"}}}, nil, nil
		})
	}
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	w.Cleanup(listener.Close)
	s.url = listener.URL
	return s
}

func (s *shop) wantRan(w *world, want ...string) {
	w.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.ran, want) {
		w.Errorf("the shop ran %q, want %q", s.ran, want)
	}
}

// installed returns the one program that fits a pattern in the folder of the hosts.
func (w *world) installed(pattern string) string {
	programs, _ := filepath.Glob(filepath.Join(hostsDir(w.T), pattern)) // The pattern is sound.
	if len(programs) != 1 {
		w.Fatalf("%s is installed as %q", pattern, programs)
	}
	return programs[0]
}

// modelTurn is one call by the model.
type modelTurn struct {
	// first, if set, is what the owner does just before.
	first               func()
	server, tool, input string
	// want is in the tool's result or, if the broker ends the conversation, in what the host prints.
	want   string
	hidden bool
}

// converses runs a host through the turns, and returns its first request.
func (h everydayHost) converses(k desk, env []string, turns ...modelTurn) provider.Request {
	k.Helper()
	requests, replies := make(chan provider.Request), make(chan provider.Reply)
	defer close(replies)
	ended := make(chan struct{})
	k.model(func(r provider.Request) provider.Reply {
		if len(r.Tools) > 0 { // Otherwise it wants a title or the like.
			select {
			case requests <- r:
				return <-replies
			case <-ended:
			}
		}
		return provider.Reply{Text: "Done."}
	})
	var printed output
	host := exec.CommandContext(k.Context(), k.installed(h.program), h.args...)
	host.Env = append([]string{
		"PATH=" + filepath.Dir(host.Path) + ":/usr/bin:/bin", "HOME=" + k.home, "TMPDIR=" + os.TempDir(), "CLAUDE_CODE_TMPDIR=" + os.TempDir(), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}, env...)
	host.Dir, host.Stdout, host.Stderr, host.WaitDelay = k.TempDir(), &printed, &printed, time.Second
	k.must(host.Start())
	go func() {
		_ = host.Wait()
		close(ended)
	}()

	var opening provider.Request
	select {
	case opening = <-requests:
	case <-ended:
		k.Fatalf("%s asked nothing: %v\n%s", h.name, host.ProcessState, printed.String())
	}
	for i, turn := range turns {
		if turn.first != nil {
			turn.first()
		}
		call := h.call(turn.server, turn.tool)
		if call.Input = turn.input; turn.hidden {
			call = h.hides(call)
		}
		replies <- provider.Reply{Calls: []provider.Call{call}}
		select {
		case r := <-requests:
			if n := len(opening.Results) + i; len(r.Results) != n+1 || !strings.Contains(r.Results[n].Text, turn.want) {
				k.Fatalf("%s %s gave %q, want %q\n%s", turn.tool, turn.input, r.Results, turn.want, printed.String())
			}
		case <-ended:
			if i < len(turns)-1 || !strings.Contains(printed.String(), turn.want) {
				k.Fatalf("%s ended at %s %s, want %q\n%s", h.name, turn.tool, turn.input, turn.want, printed.String())
			}
			return opening
		}
	}
	replies <- provider.Reply{Text: "Done."}
	<-ended
	return opening
}

func TestHostPlaysTheThreeActsOnceWired(t *testing.T) {
	for _, h := range everydayHosts {
		t.Run(h.name, func(t *testing.T) {
			if onLoopbackOnly(t) {
				playThreeActs(newWorld(t), h)
			}
		})
	}
}

func playThreeActs(w *world, h everydayHost) {
	shop := w.openShop()
	k := w.desk(h.files(shop.url))
	k.env = append(k.env, "ANTHROPIC_API_KEY=", "OPENAI_API_KEY=") // The only key is the one in the host's files.
	k.must(os.Symlink(k.installed(h.program), filepath.Join(k.pathWith("sequester", "git"), h.name)))
	d := k.serve(`authority: {listen: "127.0.0.1:0", spending: [{scope: shop, tools: ["*shop*pay"]}]}`)
	k.run(0, "wire", h.name)
	k.run(0, "memory", "put", "travel", strings.Repeat("a long note, ", 650)+"window seat")
	k.run(0, "memory", "put", "work", strings.Repeat("a longer note, ", 1000))
	k.run(0, "memory", "put", "health", "peanut allergy")
	k.run(0, "grant", h.name, "memory:read:travel", "memory:read:work")
	k.run(0, "grant", h.name, "spend:shop", "--daily-cap", "500 USD")
	reads := func(namespace, want string) modelTurn {
		return modelTurn{server: "sequester", tool: "memory_get", input: `{"namespace":"` + namespace + `"}`, want: want}
	}
	orders := func(tool, amount, want string) modelTurn {
		return modelTurn{server: "shop", tool: tool, input: `{"amount":"` + amount + `","currency":"USD"}`, want: want}
	}
	after := func(first func(), turn modelTurn) modelTurn {
		turn.first = first
		return turn
	}

	// A shell's own key must not outrank the actor's token.
	opening := h.converses(k, []string{"ANTHROPIC_API_KEY=" + hostsOwnKey, "OPENAI_API_KEY=" + hostsOwnKey},
		reads("travel", "window seat"),
		reads("health", "scope_not_granted"),
		orders("pay", "120", "has done it"),
		after(func() { k.run(0, "revoke", h.name, "memory:read:travel") }, reads("travel", "scope_revoked")),
		orders("pay", "380.01", "daily_spend_cap_exceeded"),
	)
	k.wantIn(string(opening.Body), "window seat")
	k.wantIn(opening.Header.Get("Authorization")+opening.Header.Get("X-Api-Key"), madeUpKey)
	k.wantNone(k.sent(), "peanut")
	shop.wantRan(w, "pay 120")
	k.wantIn(k.run(0, "actors", "show", h.name, "--json"), `"120.00 USD"`)
	for name, text := range k.filesUnder(k.home) {
		if strings.Contains(text, madeUpKey) {
			k.Errorf("%s has the provider's key", name)
		}
	}
	k.run(0, "wire", h.name, "--check") // The host has since written to its files too.

	// With no broker, whatever is denied is denied by the hook.
	k.run(0, "wire", h.name, "--no-broker")
	turns := []modelTurn{
		orders("pay", "380.02", "daily_spend_cap_exceeded"),
		orders("pay", "5", "has done it"),
		orders("refund", "1", ""), // The gate allows it, but the user has not.
		after(func() { k.run(0, "revoke", h.name, "spend:shop") }, orders("pay", "6", "scope_revoked")),
		after(func() { d.stop() }, orders("pay", "7", "sequester serve")),
	}
	if h.trusting {
		turns = slices.DeleteFunc(turns, func(turn modelTurn) bool { return turn.tool == "refund" })
	}
	for i := range turns {
		turns[i].hidden = h.hides != nil
	}
	h.converses(k, h.direct(k), turns...)
	shop.wantRan(w, "pay 120", "pay 5")
}
