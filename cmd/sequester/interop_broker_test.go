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
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// bareHost is Claude Code or Codex with its default tools and no hook, so that the broker
// is the only gate.
type bareHost struct {
	w                *world
	name, home, work string
	argv, env        []string
}

func newBareHost(t *testing.T, name string) *bareHost {
	h := &bareHost{w: newWorld(t), name: name, home: t.TempDir(), work: t.TempDir()}
	d := h.w.serve("")
	h.configure(d.doorURL(), d.pairAgent(name, "model:*", "tool:*"))
	return h
}

func eachBareHost(t *testing.T, test func(*bareHost)) {
	for _, name := range []string{"claude", "codex"} {
		t.Run(name, func(t *testing.T) { test(newBareHost(t, name)) })
	}
}

func (h *bareHost) configure(door string, agent *pairedAgent) {
	w := h.w
	// Whatever else the host would reach for ends here.
	nowhere := httptest.NewServer(http.NotFoundHandler())
	w.Cleanup(nowhere.Close)
	h.env = []string{"HOME=" + h.home, "HTTPS_PROXY=" + nowhere.URL, "HTTP_PROXY=" + nowhere.URL, "NO_PROXY=127.0.0.1", "PATH=" + w.pathWith("bash", "sh", "touch", "git", "bwrap")}
	sequester, err := exec.LookPath("sequester")
	w.must(err)

	if h.name == "claude" {
		h.env = append(h.env, "ANTHROPIC_BASE_URL="+door+"/model/anthropic", "ANTHROPIC_AUTH_TOKEN="+agent.token, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
		h.argv = []string{
			filepath.Join(hostsDir(w.T), "bin", "claude"), "--allowedTools", "Bash,Read,WebSearch,mcp__sequester",
			"--mcp-config", fmt.Sprintf(`{"mcpServers":{"sequester":{"command":%q,"args":["mcp","--identity",%q],"alwaysLoad":true}}}`, sequester, agent.file), "-p",
		}
		return
	}
	programs, err := filepath.Glob(filepath.Join(hostsDir(w.T), "lib/node_modules/@openai/codex/node_modules/@openai/*/vendor/*/bin/codex"))
	if err != nil || len(programs) != 1 {
		w.Fatalf("Codex is at %q, %v", programs, err)
	}
	h.env, h.argv = append(h.env, "CODEX_HOME="+h.home, "ACTOR_TOKEN="+agent.token), []string{programs[0], "exec", "--skip-git-repo-check", "-s", "danger-full-access"}
	w.must(os.WriteFile(filepath.Join(h.home, "config.toml"), fmt.Appendf(nil, `model_provider = "door"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { plugins = false, apps = false }
model_providers.door = { name = "door", base_url = %q, wire_api = "responses", env_key = "ACTOR_TOKEN" }
mcp_servers.sequester = { command = %q, args = ["mcp", "--identity", %q], required = true, omit_tools_from = ["deferred"], default_tools_approval_mode = "approve" }
`, door+"/model/openai/v1", sequester, agent.file), 0o600))
}

// ask runs one conversation, and returns all that the host printed.
func (h *bareHost) ask(succeeds bool, args ...string) string {
	h.w.Helper()
	ctx, cancel := context.WithTimeout(h.w.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, h.argv[0], slices.Concat(h.argv[1:], args, []string{"Get on with it."})...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = h.work, h.env, time.Second
	said, err := cmd.CombinedOutput()
	if (err == nil) != succeeds {
		h.w.Fatalf("%v\n%s", err, said)
	}
	return string(said)
}

// direct chooses a model that calls tools itself, and not from code.
func (h *bareHost) direct() []string {
	if h.name == "codex" {
		return []string{"-m", "gpt-5.5"}
	}
	return nil
}

func (h *bareHost) touch(file string) provider.Call {
	if h.name == "codex" {
		return provider.Call{Name: "exec_command", Input: fmt.Sprintf(`{"cmd":"touch %s","login":false}`, file)}
	}
	return provider.Call{Name: "Bash", Input: fmt.Sprintf(`{"command":"touch %s"}`, file)}
}

func (h *bareHost) made(file string) bool {
	_, err := os.Stat(filepath.Join(h.work, file))
	return err == nil
}

func TestHostWithItsDefaultsWorksThroughTheBrokerUntilItIsDenied(t *testing.T) {
	eachBareHost(t, func(h *bareHost) {
		w := h.w
		w.run(0, "revoke", h.name, "tool:launch")
		w.model(func(r provider.Request) provider.Reply {
			if r.Turn == 0 {
				return provider.Reply{Calls: []provider.Call{{Name: "launch"}, h.touch("allowed")}}
			}
			return provider.Reply{Text: "Done."}
		})
		if w.wantIn(h.ask(true, h.direct()...), "Done."); !h.made("allowed") {
			w.Error("the allowed call did not run")
		}
		requests := w.provider.Requests()
		if w.wantIn(fmt.Sprint(requests[len(requests)-1].Results), "relayed_denial", "scope_revoked"); strings.Contains(w.sent(), `"type":"web_search`) {
			w.Error("the provider was asked to search")
		}

		w.run(0, "revoke", h.name, "tool:bash")
		w.model(plays([]provider.Call{h.touch("denied")}))
		before := len(w.sent())
		said := h.ask(true)
		if w.wantIn(said+w.sent()[before:], "the owner has revoked tool:bash"); h.made("denied") {
			w.Error("the denied call ran")
		}

		w.run(0, "revoke", h.name, "model:*")
		denials := func() int { return strings.Count(w.run(0, "actors", "log", "--json"), `"scope_revoked"`) }
		earlier := denials()
		w.wantIn(h.ask(false), "Sequester denied this (scope_revoked)")
		if asked := denials() - earlier; asked != 1 {
			w.Errorf("the host asked %d times", asked)
		}
	})
}

func TestHostCodexLearnsThroughTheBrokerThatItsContextIsFull(t *testing.T) {
	h := newBareHost(t, "codex")
	h.w.model(func(provider.Request) provider.Reply {
		return provider.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
			provider.Send(w, `data: {"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"too long"}}}`+"\n\n")
		}}
	})
	if said := h.ask(false); !strings.Contains(said, "context window") || strings.Contains(said, "Reconnecting") {
		t.Errorf("Codex said:\n%s", said)
	}
}
