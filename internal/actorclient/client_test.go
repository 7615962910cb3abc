package actorclient

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
)

// madeUpSeed is the one in docs/actors.md.
var (
	madeUpSeed = strings.Repeat("01", 32)
	sound      = `{"version":1,"name":"notes","private_key":"` + madeUpSeed + `","socket":"actors.sock"}`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string, mode fs.FileMode) (*Identity, error) {
	path := filepath.Join(t.TempDir(), "identity.json")
	must(t, errors.Join(os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode)))
	return Load(path)
}

func TestIdentityIsReadAsEditorsSaveItAndNeverPrintsItsKey(t *testing.T) {
	i, err := load(t, "\ufeff"+strings.ReplaceAll(sound, ",", ",\r\n")+"\r\n", 0o640)
	must(t, err)
	if printed := fmt.Sprintf("%v %+v %#v", i, *i, *i); !filepath.IsAbs(i.Socket) || strings.Contains(printed, "1 1 1") || strings.Contains(printed, "0101") {
		t.Error(printed)
	}
	manual, err := os.ReadFile("../../docs/actors.md")
	must(t, err)
	for _, example := range []string{i.Token(), actor.NewPairRequest(i.Name, actor.Agent, i.key()).Signature} {
		if !strings.Contains(string(manual), example) {
			t.Errorf("the manual's examples lack %s", example)
		}
	}
}

func TestUnsoundIdentityIsRefusedWithoutShowingTheKey(t *testing.T) {
	for _, c := range []struct{ from, to, why string }{
		{`"version":1,`, "", "no version"},
		{`01"`, `"`, "not 32 bytes"},
		{`"notes"`, `"my notes"`, "cannot be an actor's name"},
		{`"socket"`, `"sockets"`, "unknown"},
		{`"socket"`, `"url"`, "malformed"},
		{`"actors.sock"`, `""`, "names no authority"},
		{"}", "", "malformed"},
	} {
		_, err := load(t, strings.Replace(sound, c.from, c.to, 1), 0o600)
		if !problem.IsInput(err) || !strings.Contains(err.Error(), c.why) || strings.Contains(err.Error(), madeUpSeed[:16]) {
			t.Errorf("%s: %v, want %q", c.to, err, c.why)
		}
	}
	// Not bad input, for which `wire` would make a new identity in its place.
	if _, err := load(t, strings.Replace(sound, `"version":1`, `"version":2,"new":1`, 1), 0o600); !errors.Is(err, later.ErrFormat) || problem.IsInput(err) {
		t.Errorf("a later version: %v", err)
	}
	for _, mode := range []fs.FileMode{0o644, 0o660} {
		if _, err := load(t, sound, mode); err == nil || !strings.Contains(problem.Hints(err)[0], "chmod 600") {
			t.Errorf("mode %o: %v", mode, err)
		}
	}
}

func FuzzIdentity(f *testing.F) {
	f.Add([]byte(sound))
	f.Fuzz(func(t *testing.T, data []byte) {
		if i, err := parse(data); err == nil {
			if again, err := parse(i.Marshal()); err != nil || again.Token() != i.Token() || again.Address() != i.Address() || again.Name != i.Name {
				t.Errorf("%+v became %+v, %v", i, again, err)
			}
		}
	})
}

func TestOnlyPlainHTTPOffLoopbackIsInTheClear(t *testing.T) {
	for text, want := range map[string]bool{
		"actors.sock": false, "unix:///a:b": false, "https://a.example": false, "http://LOCALHOST:1": false, "http://[::1]:1/": false,
		"HTTP://a.example": true, "http://192.0.2.1:8479": true, "http://localhost.example": true,
	} {
		if at, err := ParseAddress(text); err != nil || at.InTheClear() != want {
			t.Errorf("%s: %+v, %v", text, at, err)
		}
	}
}

func TestNoAnswerButTheAuthoritysAllows(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	const allows = `{"allowed":true,"reason":"granted"}`
	for _, answer := range []string{
		"",
		"HTTP/1.1 200 OK\r\n\r\n<html>",
		"HTTP/1.1 200 OK\r\n\r\n" + `{"allowed":true}`,
		"HTTP/1.1 200 OK\r\n\r\n" + `{"allowed":true,"reason":"granted","entry":"one"}`,
		"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n" + allows,
		"HTTP/1.1 500 Failed\r\n\r\n" + allows,
		"HTTP/1.1 307 Moved\r\nLocation: " + elsewhere.URL + "\r\n\r\n" + allows,
	} {
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked.Add(1)
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, answer)
			_ = conn.Close()
		}))
		c, err := Address{URL: server.URL}.ClientWith("made-up")
		must(t, err)
		if decision, err := c.Hook(t.Context(), "pay", nil, ""); err == nil || decision.Allowed || asked.Load() != 1 {
			t.Errorf("%q: %+v, %v, after %d requests", answer, decision, err, asked.Load())
		}
		client, _ := c.HTTP()
		if response, err := client.Get(elsewhere.URL + "/"); err == nil {
			must(t, response.Body.Close())
		}
		if strayed.Load() > 0 {
			t.Errorf("%q: the credential went elsewhere", answer)
		}
		server.Close()
	}
}
