//go:build interop

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Codex trusts a hook by the path of its file, so each way of reaching that file counts.
func TestHostCodexTrustsTheWiredHooks(t *testing.T) {
	if !onLoopbackOnly(t) {
		return
	}
	w := newWorld(t)
	w.serve(anyPort)
	const quiet = "analytics.enabled = false\r\nfeatures = { plugins = false, apps = false }\r\n"
	for name, c := range map[string]struct{ link, to, variable, hooks string }{
		"linked-folder":  {link: ".codex", to: "real"},
		"linked-file":    {link: ".codex/config.toml", to: "../real/config.toml"},
		"named-folder":   {link: "named", to: "real", variable: "named"},
		"separate-hooks": {link: ".codex", to: "real", hooks: `{"hooks": {"PreToolUse": [{"hooks": []}]}}`},
	} {
		k := w.desk(map[string]string{"real/config.toml": "\uFEFF" + quiet})
		if c.hooks != "" {
			k.write("real/hooks.json", c.hooks)
		}
		w.must(os.MkdirAll(filepath.Dir(filepath.Join(k.home, c.link)), 0o700))
		w.must(os.Symlink(c.to, filepath.Join(k.home, c.link)))
		w.env = append(w.env, "CODEX_HOME=")
		if c.variable != "" {
			w.env = append(w.env, "CODEX_HOME="+filepath.Join(k.home, c.variable))
		}
		w.run(0, "wire", "codex", "--name", name, "--no-broker")
		if listed := k.codexHooks(); strings.Count(listed, `"trustStatus":"trusted"`) != 2 || !strings.Contains(listed, `"warnings":[]`) {
			t.Errorf("%s: %s", name, listed)
		}
	}
}

// codexHooks returns what Codex itself says of its hooks.
func (k desk) codexHooks() string {
	server := exec.CommandContext(k.Context(), k.installed(codexProgram), "app-server", "--strict-config")
	var complaints output
	server.Env, server.Dir, server.Stderr = []string{"HOME=" + k.home, k.env[len(k.env)-1]}, k.TempDir(), &complaints
	in, err := server.StdinPipe()
	k.must(err)
	out, err := server.StdoutPipe()
	k.must(err)
	k.must(server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	_, err = io.WriteString(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{}}
`)
	k.must(err)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), `"id":2`) {
			return lines.Text()
		}
	}
	return complaints.String()
}
