package main

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTokenCommandsWithAndWithoutADaemon(t *testing.T) {
	w := newWorld(t)
	boss := strings.TrimSpace(w.run(0, "token", "create", "boss", "--role", "Owner"))
	d := w.serveTLS("")
	ci := strings.TrimSpace(d.remote(boss).run(0, "token", "create", "ci", "--role", "operator", "--expires", "1h"))
	d.remote(ci).run(3, "token", "create", "more", "--role", "owner")
	d.remote(ci).run(3, "token", "revoke", "boss")
	d.remote("").run(3, "token", "list")
	listed := d.remote(boss).run(0, "token", "list")
	if w.wantIn(listed, "boss  owner", "ci    operator"); listed != w.run(0, "token", "list") || strings.Contains(listed, "more") {
		t.Error(listed)
	}

	stream := d.as(ci).open("GET", "/v1/events", "")
	defer stream.Body.Close()
	w.run(0, "token", "revoke", "ci")
	d.as(ci).request("GET", "/v1/info", "").wants(http.StatusUnauthorized)
	last, err := io.ReadAll(stream.Body)
	w.must(err)
	w.wantIn(string(last), "event: problem", "revoked")
	w.wantIn(d.stop(), `"msg":"token created","name":"ci"`, `"by":"token:boss"`, `"msg":"token revoked","name":"ci","by":"owner"`)

	w.run(0, "token", "revoke", "boss")
	w.serve("").as(boss).request("GET", "/v1/info", "").wants(http.StatusUnauthorized)
	w.must(filepath.WalkDir(w.state, func(path string, file fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && file.Type().IsRegular() && strings.Contains(string(data), "sqtr_") {
			t.Errorf("%s holds a token", path)
		}
		return nil
	}))
}

func TestConsoleLinkLogsInAsWhoeverAsked(t *testing.T) {
	w := newWorld(t)
	w.run(3, "console")
	d := w.serveTLS("")
	for name, asker := range map[string]*world{"owner": w, "token:eve": d.remote(d.token("eve", "auditor"))} {
		code, isLink := strings.CutPrefix(strings.TrimSpace(asker.run(0, "console")), d.url+"/#login=")
		var session struct{ Secret string }
		answer := d.as("").request("POST", "/v1/session", fmt.Sprintf(`{"code":%q}`, code))
		if answer.into(http.StatusOK, &session); !isLink {
			t.Error(code)
		}
		cookie, _, _ := strings.Cut(answer.header.Get("Set-Cookie"), ";")
		w.wantIn(d.as("").request("GET", "/v1/info", "", "Cookie", cookie, "X-Sequester-Session", session.Secret).wants(http.StatusOK), `"name":"`+name+`"`)
	}
}

// Only root can become other users, so anyone else tries just their own.
func TestSocketKnowsItsUnixUsers(t *testing.T) {
	w := newWorld(t)
	folder, err := os.MkdirTemp("", "socket") // A test's own folders are closed to others.
	w.must(err)
	t.Cleanup(func() { w.must(os.RemoveAll(folder)) })
	w.must(os.Chmod(folder, 0o755))
	d := w.serve(fmt.Sprintf("serve: {socket: %s/s, users: {'4001': auditor, '4002': owner, '%d': auditor}}", folder, os.Geteuid()))
	w.wantIn(d.request("GET", "/v1/info", "").wants(http.StatusOK), `"name":"owner","role":"owner"`)
	if os.Geteuid() != 0 {
		return
	}
	boss := d.token("boss", "owner")
	for _, c := range []struct {
		uid         uint32
		token, want string
	}{
		{4001, "", "user:4001 has the role auditor"},
		{4002, "", "boss  owner"},
		{4003, "", "the Unix user 4003 has no role"},
		{4003, boss, "boss  owner"},
		{4002, "sqtr_MADEUP", "unknown or was revoked"},
	} {
		other := exec.CommandContext(t.Context(), "/proc/self/exe", "token", "list", "--daemon", d.socket)
		other.Args[0], other.Dir, other.Env = "sequester", folder, []string{"HOME=" + folder, "SEQUESTER_TOKEN=" + c.token}
		other.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: c.uid, Gid: c.uid}}
		said, err := other.CombinedOutput()
		w.wantIn(fmt.Sprint(string(said), err), c.want)
	}
}
