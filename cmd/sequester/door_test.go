package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/unixsocket"
)

func TestAgentPairsAsksAndRecalls(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a, code := d.askToPair("pi")
	if _, err := a.WhoAmI(t.Context()); !errors.Is(err, actor.ErrPending) {
		t.Fatalf("before the approval: %v", err)
	}
	w.run(0, "actors", "approve", code)
	a.hooks("ls", "{}", actor.NotGranted)
	w.run(0, "grant", "pi", "tool:ls", "memory:read:t*")
	a.hooks("ls", "no JSON", actor.Granted)
	a.hooks("", "", actor.BadRequest)
	w.run(0, "memory", "put", "travel", "a window seat")
	w.run(0, "memory", "put", "tales", strings.Repeat("long ", 500))
	recalled, err := a.Recall(t.Context())
	w.must(err)
	w.wantIn(recalled.Context, "| a window seat", "| long")
	d.atDoor(a.token).request("POST", "/v1/recall", `{"max_context":1000}`).into(http.StatusOK, &recalled)
	w.wantIn(recalled.Context, "| a window seat", "namespace: tales")
}

// reason demands a status, and returns the first reason that the answer gives.
func (a apiAnswer) reason(status int) actor.Reason {
	a.w.Helper()
	_, rest, _ := strings.Cut(strings.ReplaceAll(a.wants(status), `\`, ""), `"reason":"`)
	reason, _, _ := strings.Cut(rest, `"`)
	return actor.Reason(reason)
}

func TestEachCredentialAgainstEachRouteOfTheDoor(t *testing.T) {
	t.Parallel()
	for way, open := range map[string]func(*world) (*daemonProcess, apiCaller){
		"socket": func(w *world) (*daemonProcess, apiCaller) { d := w.serve(""); return d, d.atDoor("") },
		"tcp":    func(w *world) (*daemonProcess, apiCaller) { d := w.serve(""); return d, d.atDoorURL("") },
		"tls": func(w *world) (*daemonProcess, apiCaller) {
			d := w.serveTLS(`authority: {listen: "127.0.0.1:0"}`)
			return d, d.atDoorURL("")
		},
	} {
		t.Run(way, func(t *testing.T) {
			d, door := open(newWorld(t))
			if strings.HasPrefix(door.base, "https:") != (way == "tls") {
				t.Fatalf("the door is at %s", door.base)
			}
			d.tryEachCredential(door)
		})
	}
}

func (d *daemonProcess) tryEachCredential(door apiCaller) {
	w := d.w
	w.run(0, "memory", "put", "travel", "a window seat")
	live, removed := d.pairAgent("live", "tool:*", "memory:travel"), d.pairAgent("removed", "tool:*", "memory:travel")
	narrow, _ := live.mints(`{"scope":"tool:cat"}`)
	orphan, _ := removed.mints(`{"scope":"tool:ls memory:travel"}`)
	w.run(0, "actors", "remove", "removed")
	waiting, _ := d.askToPair("waiting")
	stranger, err := actorclient.New("live")
	w.must(err)
	_, strangersSignature, _ := strings.Cut(strings.TrimPrefix(stranger.Token(), actor.TokenPrefix), ".")
	resigned := func(token string) string { return token[:strings.LastIndex(token, ".")+1] + strangersSignature }
	boss := d.token("boss", "owner")

	// A request is refused with status 401, or else judged.
	for _, row := range []struct {
		token           string
		refused, judged actor.Reason
	}{
		{token: live.token, judged: actor.Granted},
		{token: narrow.token, judged: actor.OutsideCapability},
		{token: removed.token, judged: actor.Removed},
		{token: orphan.token, judged: actor.Removed},
		{token: waiting.token, refused: actor.PairingPending},
		{token: "", refused: actor.NotPaired},
		{token: stranger.Token(), refused: actor.NotPaired},
		{token: resigned(live.token), refused: actor.NotPaired},
		{token: resigned(narrow.token), refused: actor.NotPaired},
		{token: boss, refused: actor.NotPaired},
	} {
		door.bearer = row.token
		self, recalled := door.request("GET", "/v1/whoami", ""), door.request("POST", "/v1/recall", "{}")
		decisions := []apiAnswer{door.request("POST", "/v1/hook", `{"tool":"ls"}`), door.request("POST", "/mcp", toolCall("memory_get", `{"namespace":"travel"}`))}
		status, want := http.StatusOK, row.judged
		switch {
		case row.refused != "":
			status, want, decisions = http.StatusUnauthorized, row.refused, append(decisions, self, recalled)
		case row.judged == actor.Removed:
			w.wantIn(string(self.reason(http.StatusUnauthorized)), string(actor.Removed))
		default:
			w.wantIn(self.wants(http.StatusOK), `"name":"live"`)
		}
		for _, answer := range decisions {
			if got := answer.reason(status); got != want {
				w.Errorf("%s with %.12s: %s, want %s", answer.asked, row.token, got, want)
			}
		}
		if strings.Contains(recalled.wants(status), "window seat") != (want == actor.Granted) {
			w.Errorf("%s recalls %s", want, recalled.body)
		}
	}

	door.bearer = ""
	door.request("GET", "/v1/whoami", "", "X-Api-Key", live.token).wants(http.StatusOK)
	door.request("GET", "/v1/whoami", "", "X-Api-Key", live.token, "Authorization", "bearer "+live.token).wants(http.StatusOK)
	door.request("GET", "/v1/whoami", "", "X-Api-Key", madeUpKey, "Authorization", "Bearer "+live.token).wants(http.StatusOK)
	door.request("GET", "/v1/whoami", "", "X-Api-Key", narrow.token, "Authorization", "Bearer "+live.token).wants(http.StatusUnauthorized)
	door.request("GET", "/v1/whoami?token="+live.token, "").wants(http.StatusUnauthorized)
	door.request("GET", "/"+live.token, "").wants(http.StatusNotFound)
}

func TestDoorAndOwnersAPIShareNothing(t *testing.T) {
	w := newWorld(t)
	d := w.serveTCP("")
	a := d.pairAgent("pi", "tool:*", "memory:*")
	// The test runs as the owner, whom the other socket would know without any token.
	callers := []apiCaller{d.atDoor(""), d.atDoor(a.token), d.atDoor(d.token("boss", "owner"))}
	fill := strings.NewReplacer("{", "", "}", "")
	for name, route := range d.described() {
		for _, caller := range callers {
			caller.request(route.Method, fill.Replace(route.Path), "").wants(http.StatusNotFound)
		}
		if !strings.Contains(routeRows[name].who, "nobody") {
			d.as(a.token).request(route.Method, fill.Replace(route.Path), "").wants(http.StatusUnauthorized)
		}
	}
	d.atDoor(a.token).request("GET", "/", "").wants(http.StatusNotFound)
}

func TestDoorRefusesBrowsersAndMalformedRequests(t *testing.T) {
	w := newWorld(t)
	d := w.serve("serve: {hosts: [host.docker.internal]}")
	door := d.atDoorURL(d.pairAgent("pi", "tool:*").token)
	const ls = `{"tool":"ls"}`
	door.request("POST", "/v1/hook", ls, "Host", "HOST.docker.internal:8479").wants(http.StatusOK)
	door.request("POST", "/mcp", toolCall("identity_whoami", "{}"), "Host", "host.docker.internal").wants(http.StatusOK)
	before := w.run(0, "ledger", "log")
	for _, path := range []string{"/v1/pairings", "/v1/hook", "/v1/recall", "/mcp"} {
		door.request("POST", path, ls, "Host", "rebound.example").wants(http.StatusMisdirectedRequest)
		door.request("POST", path, ls, "Origin", "http://localhost:1").wants(http.StatusForbidden)
		door.request("POST", path, ls, "Sec-Fetch-Site", "cross-site").wants(http.StatusForbidden)
		door.request("POST", path, ls, "Content-Type", "text/plain").wants(http.StatusUnsupportedMediaType)
		door.request("POST", path, ls, "Content-Encoding", "gzip").wants(http.StatusUnsupportedMediaType)
		door.request("POST", path, ls, "X-Long", strings.Repeat("x", 32<<10)).wants(http.StatusRequestHeaderFieldsTooLarge)
		door.request("POST", path, "[]").wants(http.StatusBadRequest)
		door.request("POST", path+"/", ls).wants(http.StatusNotFound)
		door.request("DELETE", path, "").wants(http.StatusMethodNotAllowed)
	}
	for _, body := range []string{`{"tool":"rm","tool":"ls"}`, `{"tool":"ls","actor":"another"}`, `{"tool":"ls"}{}`, `{"tool":"ls","input":{`} {
		door.request("POST", "/v1/hook", body).wants(http.StatusBadRequest)
	}
	for _, huge := range []string{
		fmt.Sprintf("POST /v1/hook HTTP/1.1\r\nContent-Length: %d\r\n%%s\r\n", actor.MaxCall+1),
		"POST /v1/recall HTTP/1.1\r\nTransfer-Encoding: chunked\r\n%s\r\n2000\r\n" + strings.Repeat(" ", 0x2000) + "\r\n0\r\n\r\n",
	} {
		d.dialDoor().sends(huge, door.bearer).reply().wants(http.StatusRequestEntityTooLarge)
	}
	if after := w.run(0, "ledger", "log"); after != before {
		t.Errorf("the ledger has grown:\n%s", after)
	}
}

// doorConn can send part of a request.
type doorConn struct {
	net.Conn
	w      *world
	reader *bufio.Reader
}

func (d *daemonProcess) dialDoor() doorConn {
	conn, err := unixsocket.Dial(d.w.Context(), d.doorSocket())
	d.w.must(err)
	d.w.Cleanup(func() { _ = conn.Close() })
	return doorConn{conn, d.w, bufio.NewReader(conn)}
}

// sends puts the usual headers in the place of %s.
func (c doorConn) sends(request, token string) doorConn {
	_, err := fmt.Fprintf(c, request, "Host: localhost\r\nContent-Type: application/json\r\nAuthorization: Bearer "+token+"\r\n")
	c.w.must(err)
	return c
}

func (c doorConn) reply() apiAnswer {
	c.w.Helper()
	response, err := http.ReadResponse(c.reader, nil)
	c.w.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	c.w.must(err)
	return apiAnswer{w: c.w, asked: "a raw request", status: response.StatusCode, header: response.Header, body: string(body)}
}

// beginHook returns once the daemon waits for a hook's body, which finish sends.
func (d *daemonProcess) beginHook(token string) (finish func() actor.Decision) {
	d.w.Helper()
	const body = `{"tool":"ls"}`
	c := d.dialDoor().sends(fmt.Sprintf("POST /v1/hook HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n%%s\r\n", len(body)), token)
	c.reply().wants(http.StatusContinue)
	return func() (decision actor.Decision) {
		_, err := io.WriteString(c, body)
		d.w.must(err)
		c.reply().into(http.StatusOK, &decision)
		return decision
	}
}

func TestActorHasALimitOfItsOwnOnOpenRequests(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	busy, other := d.pairAgent("busy", "tool:ls"), d.pairAgent("other", "tool:ls")
	helper, _ := busy.mints(`{"scope":"tool:ls"}`)
	var open []func() actor.Decision
	for range 256 {
		open = append(open, d.beginHook(busy.token))
	}
	if _, err := helper.Hook(t.Context(), "ls", nil, ""); !errors.Is(err, actor.ErrBusy) {
		t.Errorf("one request more: %v", err)
	}
	other.hooks("ls", "{}", actor.Granted)

	// A request that began before a revocation is judged after it.
	w.run(0, "revoke", "busy", "tool:ls")
	for _, finish := range open {
		if decision := finish(); decision.Reason != actor.ScopeRevoked {
			t.Fatalf("%+v", decision)
		}
	}
	helper.hooks("ls", "{}", actor.ScopeRevoked)
}

func TestEndedCredentialsAndStrangersFillNeitherLedgerNorLog(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a := d.pairAgent("pi", "tool:ls")
	helper, id := a.mints(`{"scope":"tool:ls"}`)
	w.run(0, "revoke", "pi", "--capability", id)
	entries := func() int { return strings.Count(w.run(0, "ledger", "log"), "\n") }
	before, ended, stranger := entries(), d.atDoor(helper.token), d.atDoor("")
	answers := map[int]int{}
	for range 200 {
		answer := ended.request("POST", "/v1/hook", `{"tool":"ls"}`)
		if answers[answer.status]++; answer.reason(answer.status) != actor.CapabilityRevoked {
			t.Fatal(answer.body)
		}
		answers[stranger.request("POST", "/v1/pairings", "{}").status]++
		stranger.request("GET", "/absent", "").wants(http.StatusNotFound)
	}
	if grown := entries() - before; grown < 32 || grown > 40 || answers[http.StatusOK] != grown || answers[http.StatusTooManyRequests] == 0 {
		t.Errorf("the ledger has grown by %d, with the answers %v", grown, answers)
	}
	w.eventually("a stranger is told to wait", func() bool { return stranger.request("GET", "/v1/whoami", "").status == http.StatusTooManyRequests })
	a.hooks("ls", "{}", actor.Granted)
	if lines := strings.Count(d.stop(), "actor's request"); lines == 0 || lines > 15 {
		t.Errorf("the log has %d lines on requests", lines)
	}
}

func TestStoppingDaemonDeniesHeldCallsAndFinishesTheOthers(t *testing.T) {
	w := newWorld(t)
	d := w.serve("authority: {hold_timeout: 4m}")
	a := d.pairAgent("pi", "tool:ls")
	w.run(0, "grant", "pi", "tool:rm", "--hold")
	answers := make(chan string, 2)
	go func() {
		decision, err := a.Hook(t.Context(), "rm", nil, "")
		answers <- fmt.Sprint(decision.Reason, " ", err)
	}()
	go func() {
		result, _, err := a.CallTool(t.Context(), "permission_check", []byte(`{"scope":"rm"}`))
		answers <- fmt.Sprint(string(result), " ", err)
	}()
	w.eventually("both calls are held", func() bool { return strings.Count(d.stderr.String(), "waits for the owner") == 2 })
	finish := d.beginHook(a.token)

	w.must(d.Process.Signal(syscall.SIGTERM))
	w.wantIn(<-answers, string(actor.ApprovalTimedOut))
	w.wantIn(<-answers, string(actor.ApprovalTimedOut))
	w.eventually("new calls are refused", func() bool {
		_, err := a.WhoAmI(t.Context())
		return errors.Is(err, actorclient.ErrDown)
	})
	if decision := finish(); !decision.Allowed {
		t.Errorf("the call in flight: %+v", decision)
	}
	d.exits(0)
	if log := w.run(0, "actors", "log"); strings.Count(log, string(actor.ApprovalTimedOut)) != 2 || !strings.Contains(log, "tool:ls") {
		t.Error(log)
	}
}

func TestHeldCallEndsWhenItsMCPClientLeaves(t *testing.T) {
	w := newWorld(t)
	d := w.serve("authority: {hold_timeout: 4m}")
	a := d.pairAgent("pi")
	w.run(0, "grant", "pi", "tool:rm", "--hold")
	call := toolCall("permission_check", `{"scope":"rm"}`)
	c := d.dialDoor().sends(fmt.Sprintf("POST /mcp HTTP/1.1\r\nContent-Length: %d\r\n%%s\r\n%s", len(call), call), a.token)
	w.eventually("the call is held", func() bool { return strings.Contains(d.stderr.String(), "waits for the owner") })
	w.must(c.Close())
	w.eventually("it is denied", func() bool { return strings.Contains(w.run(0, "actors", "log"), string(actor.ApprovalTimedOut)) })
}

func TestDoorKeepsItsPortOrDoesNotStart(t *testing.T) {
	w := newWorld(t)
	held, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer held.Close()
	remembered := filepath.Join(w.state, "actors.address")
	d := w.serve("")
	if first := d.doorURL(); d.doorURL() != first || !strings.HasSuffix(w.read(remembered), "\n"+strings.TrimPrefix(first, "http://")+"\n") {
		t.Errorf("the door was at %s, and %s is remembered", first, w.read(remembered))
	}
	a := d.pairAgent("pi")
	d.kill()

	refusesWith := func(address, why string) {
		w.must(os.WriteFile(remembered, []byte("sequester/actors-address/v1\r\n"+address+"\r\n"), 0o600))
		p := w.start("serve")
		p.exits(3)
		w.wantIn(p.stderr.String(), why, remembered)
	}
	refusesWith("nowhere", "does not hold an address")
	refusesWith(held.Addr().String(), "wired hosts expect this daemon at "+held.Addr().String())
	w.must(held.Close())
	w.serve("")
	door := apiCaller{world: w, base: "http://" + held.Addr().String(), bearer: a.token, client: w.httpClient(&http.Transport{})}
	door.request("GET", "/v1/whoami", "").wants(http.StatusOK)
}

func TestDoorIsNotInTheClearOffLoopback(t *testing.T) {
	w := newWorld(t)
	w.configure(`authority: {listen: ":0"}`)
	p := w.start("serve")
	p.exits(2)
	w.wantIn(p.stderr.String(), "in the clear", "authority.allow_http")
	for _, socket := range []string{"actors.sock", "daemon.sock"} {
		if _, err := os.Lstat(filepath.Join(w.state, socket)); err == nil {
			t.Errorf("%s is left", socket)
		}
	}
}

func TestDoorsSocketMayBeLongAndStaleButNotTheOwners(t *testing.T) {
	w := newWorld(t)
	folder := filepath.Join(t.TempDir(), strings.Repeat("d", 150))
	w.must(os.Mkdir(folder, 0o700))
	d := w.serve(fmt.Sprintf("authority: {socket: %q}", filepath.Join(folder, "actors.sock")))
	a := d.pairAgent("pi", "tool:ls")
	d.kill()
	if _, err := a.Hook(t.Context(), "ls", nil, ""); !errors.Is(err, actorclient.ErrDown) || !strings.Contains(err.Error(), "`sequester serve`") {
		t.Errorf("with the daemon down: %v", err)
	}
	d = w.serve("")
	a.hooks("ls", "{}", actor.Granted)
	d.stop()

	w.configure("authority: {socket: daemon.sock}")
	p := w.start("serve")
	p.exits(3)
	w.wantIn(p.stderr.String(), "authority.socket")
}

func TestDoorKeepsTheDaemonsFaultsFromAnActor(t *testing.T) {
	w := newWorld(t)
	w.run(0, "memory", "put", "health", "text")
	w.must(os.WriteFile(filepath.Join(w.state, "authority", "memory", "damaged"), []byte("x"), 0o600))
	d := w.serve("")
	if _, err := d.pairAgent("bot", "memory:travel").Recall(t.Context()); err == nil || strings.Contains(err.Error(), "damaged") {
		t.Errorf("the actor is told: %v", err)
	}
	w.wantIn(d.stop(), "memory/damaged")
}
