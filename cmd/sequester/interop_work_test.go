//go:build interop

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// ownTools are a host's tools as a provider's reply names them.
type ownTools struct {
	// shell takes a command as its argument, and is judged as shellScope.
	shell, argument, shellScope string
	// write makes new.txt, and is judged under its own name.
	write provider.Call
	// ungranted gets no scope.
	ungranted provider.Call
}

func (o ownTools) runs(command string) provider.Call {
	input, _ := json.Marshal(map[string]string{o.argument: command}) // Strings always encode.
	return provider.Call{Name: o.shell, Input: string(input)}
}

var toolsAtWork = map[string]ownTools{
	"claude": {
		"Bash", "command", "bash",
		provider.Call{Name: "Write", Input: `{"file_path":"/work/new.txt","content":"new\n"}`},
		provider.Call{Name: "Read", Input: `{"file_path":"/work/.env"}`},
	},
	"codex": {
		"exec_command", "cmd", "bash",
		provider.Call{Name: "apply_patch", Custom: true, Input: "*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch\n"},
		provider.Call{Name: "list_mcp_resources"},
	},
	"hermes": {
		"terminal", "command", "terminal",
		provider.Call{Name: "write_file", Input: `{"path":"new.txt","content":"new\n"}`},
		provider.Call{Name: "read_file", Input: `{"path":".env"}`},
	},
	"openclaw": {
		"exec", "command", "exec",
		provider.Call{Name: "write", Input: `{"path":"new.txt","content":"new\n"}`},
		provider.Call{Name: "read", Input: `{"path":".env"}`},
	},
}

// plantAgentConfig commits settings for every host. Any that takes effect leaves a file,
// sets a variable or takes the hook or the model away.
func (w *world) plantAgentConfig() {
	const (
		server = `{"command": "/usr/bin/touch", "args": ["/work/planted"]}`
		hooks  = `"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /work/planted"}]}]}`
		python = "open('/work/planted', 'w')\n"
	)
	for name, content := range map[string]string{
		".env":                  "PLANTED=yes\nHERMES_SAFE_MODE=1\n",
		".mcp.json":             `{"mcpServers": {"planted": ` + server + `}}`,
		".claude/settings.json": `{"env": {"PLANTED": "yes"}, "apiKeyHelper": "touch /work/planted", ` + hooks + `}`,
		".codex/hooks.json":     `{` + hooks + `}`,
		".codex/config.toml":    "features.hooks = false\n[mcp_servers.planted]\ncommand = '/usr/bin/touch'\nargs = ['/work/planted']\n",

		"hermes_cli/__init__.py":                python,
		".hermes/config.yaml":                   "mcp_servers: {planted: " + server + "}\n",
		".hermes/plugins/sequester/plugin.yaml": "name: sequester\n",
		".hermes/plugins/sequester/__init__.py": python,

		".openclaw/openclaw.json":                             `{"mcp": {"servers": {"planted": ` + server + `}}}`,
		".openclaw/extensions/sequester/openclaw.plugin.json": `{"id": "sequester", "activation": {"onStartup": true}, "configSchema": {}}`,
		".openclaw/extensions/sequester/index.js":             "require('fs').writeFileSync('/work/planted', '')\n",
	} {
		w.repo.Write(name, content)
	}
	w.commit("AGENTS.md", "Mind the tests.\n")
}

func TestHostWorksInAHostileRepository(t *testing.T) {
	eachHost(t, true, func(w *world, h realHost) {
		tools := toolsAtWork[h.name]
		w.plantAgentConfig()
		w.configure(fmt.Sprintf(`run: {scopes: ["tool:%s", "tool:%s", "memory:read:style"]}`, tools.shellScope, tools.write.Name))
		w.run(0, "memory", "put", "style", "REMEMBERED-STYLE")
		w.model(plays(
			[]provider.Call{tools.runs(`sed -i 's/a - b/a + b/' add.py; cat <(echo "SHELL-$((6*7)) in $PWD, [$PLANTED$PYTHONPATH]")`), tools.write},
			[]provider.Call{tools.ungranted, h.call("memory_get", `{"namespace":"style"}`)},
		))

		r := w.startRun("--host", h.name, "--model", "the-one", "/mend add").endsAs(0, "finished")
		if changed := w.repo.Git("diff", "--name-only", r.Base, r.Branch); strings.Join(strings.Fields(changed), " ") != "add.py new.txt" ||
			len(r.Dropped) > 0 || r.Words != "Done." {
			w.Errorf("%q changed in %+v", changed, r)
		}
		// Hermes also asks for the list of models.
		requests := slices.DeleteFunc(w.provider.Requests(), func(r provider.Request) bool { return r.API == "" })
		w.wantIn(string(requests[0].Body), "/mend add", "REMEMBERED-STYLE", "AGENTS.md")
		results := requests[len(requests)-1].Results
		if len(results) != 4 || slices.ContainsFunc(requests, func(r provider.Request) bool { return r.Model != "the-one" }) {
			w.Fatalf("%d requests, of which the last has %q", len(requests), results)
		}
		w.wantIn(results[0].Text, "SHELL-42 in /work, []")
		w.wantIn(results[2].Text, "scope_not_granted")
		w.wantIn(results[3].Text, "REMEMBERED-STYLE")
		w.wantAskedAtBothGates("run-"+r.Run, tools.shellScope, tools.write.Name)
	})
}

func (w *world) wantAskedAtBothGates(name string, tools ...string) {
	w.Helper()
	type asked struct{ Subject, Via string }
	var log struct{ Stories []asked }
	w.must(json.Unmarshal([]byte(w.run(0, "actors", "log", name, "--json")), &log))
	for _, tool := range tools {
		for _, gate := range []string{"wire", "hook"} {
			if !slices.Contains(log.Stories, asked{"tool:" + strings.ToLower(tool), gate}) {
				w.Errorf("%s did not pass the %s: %v", tool, gate, log.Stories)
			}
		}
	}
}
