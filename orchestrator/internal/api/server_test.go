package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/tlscert"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func (b *bench) wantNoStart(why string) {
	b.Helper()
	server, err := Listen(b.options)
	if err == nil {
		server.Close()
	}
	if err == nil || !strings.Contains(err.Error(), why) || len(problem.Hints(err)) == 0 {
		b.Errorf("%v, want %q with a hint", err, why)
	}
}

func TestNoStartInTheClearOffLoopback(t *testing.T) {
	b := newBench(t)
	for _, b.options.Serve.Listen = range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0"} {
		b.wantNoStart("in the clear")
	}
	b.withTLS().options.Serve.TLSKey = tlscert.New(t).KeyFile
	b.wantNoStart("certificate and key")
	if _, err := os.Lstat(b.options.Serve.Socket); err == nil {
		t.Error("a socket is left")
	}
}

func TestTLSPortSpeaksOnlyModernTLS(t *testing.T) {
	t.Parallel()
	b := newBench(t).withTLS().start()
	b.connect("tcp", b.address(), false).ask("GET /v1/info", "", bearer(b.operator)).wants(400, "speaks TLS")
	old := tlscert.Trusting(t, b.options.Serve.TLSCert)
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	if _, err := tls.Dial("tcp", b.address(), old); err == nil || !strings.Contains(err.Error(), "protocol version") {
		t.Error(err)
	}
}

func TestSocketReplacesOnlyAStaleSocket(t *testing.T) {
	b := newBench(t) // Not parallel: a child process would keep the closed socket alive.
	b.options.Serve.Listen = ""
	path := b.options.Serve.Socket
	b.must(os.Chmod(filepath.Dir(path), 0o777))
	b.wantNoStart("anyone could")
	b.must(os.Chmod(filepath.Dir(path), 0o777|os.ModeSticky))
	b.must(os.WriteFile(path, []byte("notes"), 0o600))
	b.wantNoStart("no socket")
	b.must(os.Remove(path))

	earlier, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	b.must(err)
	b.wantNoStart("in use")
	earlier.SetUnlinkOnClose(false)
	b.must(earlier.Close())
	b.start().socket().ask("POST /v1/session/links", "").wants(409, "serve.listen")

	b.must(os.Remove(path))
	b.must(os.WriteFile(path, []byte("notes"), 0o600))
	b.stop()
	<-b.stopped
	if _, err := os.Stat(path); err != nil {
		t.Errorf("another's file was removed: %v", err)
	}
}

func TestSocketPathMayBeLongerThanAnAddress(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	deep, short := filepath.Join(string(b.options.State), strings.Repeat("d", 200)), filepath.Join(string(b.options.State), "link")
	b.options.Serve.Socket = filepath.Join(deep, "s")
	b.wantNoStart("no such file")
	b.must(errors.Join(os.Mkdir(deep, 0o700), os.Symlink(deep, short)))
	b.start().connect("unix", filepath.Join(short, "s"), false).ask("GET /v1/info", "").wants(200, "owner")
	b.wantNoStart("in use")
	b.options.Serve.Socket = filepath.Join(deep, strings.Repeat("s", 200))
	b.wantNoStart("listen on")
	b.stop()
	<-b.stopped
	if left, err := os.ReadDir(deep); err != nil || len(left) > 0 {
		t.Errorf("%v, %v", left, err)
	}
}

func TestLogIsPublicOnlyIfSaidSo(t *testing.T) {
	t.Parallel()
	newBench(t).start().tcp().ask("GET /log/checkpoint", "").wants(401, "")
	b := newBench(t)
	b.options.Serve.PublicLog = true
	b.start().tcp().ask("GET /log/checkpoint", "").wants(200, "\n3\n")
	b.tcp().ask("GET /log/tile/entries/000.p/3", "").wants(200, "")
	b.tcp().ask("GET /v1/jobs", "").wants(401, "")
}

func TestMistakenRouteCannotBeRegistered(t *testing.T) {
	type bare struct{ Choice string }
	type wrapped struct{ Body wire.Job }
	owner := Op{Method: "POST", Path: "/v1/x", Roles: []wire.Role{wire.Owner}}
	for why, add := range map[string]func(*Router){
		"no role may call it": route[struct{}, wire.Job](Op{Method: "GET", Path: "/v1/x"}, nil),
		"is no role":          route[struct{}, wire.Job](Op{Method: "GET", Path: "/v1/x", Roles: []wire.Role{""}}, nil),
		"nothing would fill":  route[bare, wire.Job](owner, nil),
		"needs no Body":       route[struct{}, wrapped](owner, nil),
	} {
		func() {
			defer func() {
				if cause := fmt.Sprint(recover()); !strings.Contains(cause, why) {
					t.Errorf("%s, want %q", cause, why)
				}
			}()
			add(newRouter(&Server{}))
		}()
	}
}

func route[In, Out any](op Op, fail func() error) func(*Router) {
	return func(r *Router) {
		Handle(r, op, func(context.Context, wire.Caller, *In) (*Out, error) { return nil, fail() })
	}
}

func TestErrorsGetTheirStatusAndFaultsStayInside(t *testing.T) {
	t.Parallel()
	const inside = "/srv/state is on fire"
	b := newBench(t)
	statuses := map[int]error{
		400: problem.Input("said").Hint("cure"), 409: fmt.Errorf("wrapped: %w", problem.Refused("said").Hint("cure")),
		403: wire.ErrForbidden, 404: wire.ErrNotFound, 413: wire.ErrTooLarge, 429: wire.ErrOverQuota, 503: wire.ErrDraining,
	}
	failures := map[string]func() error{"fault": func() error { return errors.New(inside) }, "panic": func() error { panic(inside) }, "nothing": func() error { return nil }}
	for status, err := range statuses {
		if len(problem.Hints(err)) == 0 {
			err = problem.Refused("said: %w", err).Hint("cure")
		}
		failures[fmt.Sprint(status)] = func() error { return err }
	}
	for name, fail := range failures {
		b.options.Routes = append(b.options.Routes, route[struct{}, wire.Job](Op{Method: "GET", Path: "/v1/" + name, Roles: wire.Roles()}, fail))
	}
	b.options.Ready = failures["fault"]
	auth := bearer(b.start().operator)
	for status := range statuses {
		said := b.tcp().ask(fmt.Sprint("GET /v1/", status), "", auth).wants(status, `"hints":["cure"]`)
		if b.wantIn(said, "said"); strings.Contains(said, `"input":true`) != (status == 400) {
			t.Error(said)
		}
	}
	b.socket().ask("GET /v1/fault", "").wants(500, inside)

	said := b.tcp().ask("GET /readyz", "").wants(503, "")
	for _, name := range []string{"fault", "panic", "nothing"} {
		said += b.tcp().ask("GET /v1/"+name, "", auth).wants(500, "its log says why")
	}
	b.must(os.WriteFile(filepath.Join(b.options.State.Access(), "tokens.json"), nil, 0o600))
	said += b.tcp().ask("GET /v1/info", "", auth).wants(500, "") + b.tcp().ask("POST /v1/session", `{"token":"a"}`, asJSON).wants(500, "")
	if strings.Contains(said, "/srv") || strings.Contains(said, string(b.options.State)) {
		t.Error(said)
	}
	b.socket().ask("GET /v1/info", "").wants(200, "owner")
	b.eventually("the faults are logged", func() bool { return strings.Count(b.log.String(), inside) == 4 })
}
