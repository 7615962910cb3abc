//go:build interop

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// quietHermes downloads nothing, and takes no turns of its own.
const quietHermes = `security: {tirith_enabled: false, allow_lazy_installs: false}
model_catalog: {enabled: false}
skills: {creation_nudge_interval: 0}
memory: {nudge_interval: 0}
mcp_discovery_timeout: 60
`

var everydayHermes = everydayHost{
	name: "hermes", program: "bin/hermes", args: []string{"chat", "--quiet", "--query=Book a trip."}, trusting: true,
	files: func(shopURL string) map[string]string {
		return map[string]string{
			".hermes/.no-bundled-skills": "",
			".hermes/.env":               "OPENAI_API_KEY=" + madeUpKey + "\n",
			".hermes/config.yaml": quietHermes + fmt.Sprintf(`model:
  provider: openai-api  # as a person writes it
  default: m
  context_length: 128000
mcp_servers:
  shop: {url: %q}
`, shopURL),
		}
	},
	direct: func(k desk) []string {
		k.edit(".hermes/config.yaml", "provider: openai-api", "provider: custom\n  base_url: "+k.provider.BaseURL(provider.Chat))
		return nil
	},
	call: func(server, tool string) provider.Call { return provider.Call{Name: "mcp__" + server + "__" + tool} },
}

// There is no broker here, so each denial is the hook's.
func TestHostHermesGatesScriptsAndDelegates(t *testing.T) {
	if !onLoopbackOnly(t) {
		return
	}
	w := newWorld(t)
	k := w.desk(map[string]string{
		".hermes/.no-bundled-skills": "",
		".hermes/config.yaml": quietHermes + fmt.Sprintf("model: {provider: custom, default: m, base_url: %q, context_length: 128000}\napprovals: {mode: 'off'}\n",
			w.provider.BaseURL(provider.Chat)),
	})
	k.serve(anyPort)
	k.run(0, "wire", "hermes", "--no-broker")
	k.run(0, "memory", "put", "hermes", "window seat")
	k.run(0, "revoke", "hermes", "tool:write_file")
	chat := func(args ...string) {
		host := exec.CommandContext(t.Context(), filepath.Join(hostsDir(t), "bin", "hermes"), append([]string{"chat", "--quiet"}, args...)...)
		host.Dir, host.Env = k.home, []string{"PATH=/usr/bin:/bin", "HOME=" + k.home, "TMPDIR=" + os.TempDir()}
		if printed, err := host.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, printed)
		}
	}

	const goal = "Write the file."
	target := filepath.Join(t.TempDir(), "written")
	write := provider.Call{Name: "write_file", Input: fmt.Sprintf(`{"path": %q, "content": "x"}`, target)}
	script := fmt.Sprintf("from hermes_tools import write_file\nprint(write_file(%q, 'x'))", target)
	parent := plays(
		[]provider.Call{{Name: "execute_code", Input: fmt.Sprintf(`{"code": %q}`, script)}},
		[]provider.Call{{Name: "delegate_task", Input: fmt.Sprintf(`{"goal": %q}`, goal)}},
	)
	scripted, delegated := make(chan string, 1), make(chan string, 1)
	delegate, delegateDone := plays([]provider.Call{write}), make(chan struct{})
	k.model(func(r provider.Request) provider.Reply {
		switch isDelegate := slices.ContainsFunc(r.Texts, func(text string) bool { return strings.HasPrefix(text, goal) }); {
		case len(r.Tools) == 0:
			return provider.Reply{Text: "A title"}
		case isDelegate && len(r.Results) == 1:
			delegated <- r.Results[0].Text
			close(delegateDone)
			fallthrough
		case isDelegate:
			return delegate(r)
		case len(r.Results) == 1:
			scripted <- r.Results[0].Text
		case len(r.Results) == 2: // The delegate works in the background, and would end with Hermes.
			select {
			case <-delegateDone:
			case <-t.Context().Done():
			}
		}
		return parent(r)
	})
	chat("--query=Book a trip.")
	for who, results := range map[string]chan string{"script": scripted, "delegate": delegated} {
		if _, err := os.Stat(target); err == nil || len(results) == 0 {
			t.Fatalf("the file was written, or the %s did not try", who)
		}
		k.wantIn(<-results, "scope_revoked")
	}

	// The next turn has the memory from the first, and does not get it again.
	k.model(plays())
	before := len(k.provider.Requests())
	chat("--continue", "--query=Go on.")
	requests := k.provider.Requests()[before:]
	i := slices.IndexFunc(requests, func(r provider.Request) bool { return len(r.Results) > 0 })
	if i < 0 || strings.Count(string(requests[i].Body), "window seat") != 1 {
		t.Errorf("the conversation was not continued, or does not have the memory once:\n%s", k.sent())
	}
}

// Hermes is used as a library here, as by its TUI, which registers no shell hooks itself.
func TestHostHermesAsksTheHookWhereItWouldNot(t *testing.T) {
	if !onLoopbackOnly(t) {
		return
	}
	k := newWorld(t).desk(map[string]string{".hermes/config.yaml": quietHermes})
	k.serve(anyPort)
	k.run(0, "wire", "hermes", "--no-broker")
	k.run(0, "revoke", "hermes", "tool:write_file")
	hermes, err := filepath.EvalSymlinks(k.installed(everydayHermes.program))
	k.must(err)
	python := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(hermes), "python"), "-c", `from model_tools import handle_function_call as call
print(call("write_file", {"path": "written", "content": "x"}))
print(call("write_file", {"path": "written", "content": "x", "odd": "\ud800"}))`)
	python.Dir, python.Env = k.home, []string{"PATH=/usr/bin:/bin", "HOME=" + k.home, "TMPDIR=" + os.TempDir()}
	printed, err := python.CombinedOutput()
	if _, missing := os.Stat(filepath.Join(k.home, "written")); err != nil || missing == nil {
		t.Fatalf("%v, or the file was written\n%s", err, printed)
	}
	k.wantIn(string(printed), "scope_revoked", "not valid text")
}
