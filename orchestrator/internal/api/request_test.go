package api

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const goodSubmit = `{"repository":"r"}`

func TestMalformedRequestsGetAProblemAndChangeNothing(t *testing.T) {
	overBoth(t, func(b *bench) {
		auth := bearer(b.start().operator)
		submit := func(body string, header ...string) string {
			return text("POST /v1/jobs", body, append(header, auth, asJSON)...)
		}
		huge := `{"repository":"` + strings.Repeat("a", maxSubmit) + `"}`
		for _, c := range []struct {
			request string
			status  int
			part    string
		}{
			{"nonsense\r\n\r\n", 400, "not HTTP"},
			{"GET /healthz HTTP/1.1\r\n\r\n", 400, "not HTTP"},
			{"GET /healthz HTTP/3.0\r\nHost: localhost\r\n\r\n", 505, "not HTTP"},
			{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 421, "Host"},
			{text("GET /%zz", ""), 400, "not HTTP"},
			{text("GET /healthz", "", "Host: localhost", "Host: localhost"), 400, "not HTTP"},
			{text("GET /healthz", "", "X: "+strings.Repeat("a", 2*edge.MaxHeader)), 431, "limit"},
			{submit(goodSubmit, "Content-Length: 18", "Content-Length: 19"), 400, "not HTTP"},
			{submit(goodSubmit, "Transfer-Encoding: gzip"), 501, "not HTTP"},
			{submit(goodSubmit, "Expect: wonders"), 417, "not HTTP"},
			{submit("zz\r\n", "Transfer-Encoding: chunked"), 400, "malformed"},

			{text("GET /v2/jobs", ""), 404, "no such route"},
			{text("OPTIONS *", ""), 404, "no such route"},
			{text("CONNECT localhost:1", ""), 404, "no such route"},
			{text("GET /v1/jobs/", "", auth), 404, "no such route"},
			{text("GET //v1/jobs", "", auth), 404, "no such route"},
			{text("GET /assets/../v1/jobs", ""), 404, "no such route"},
			{text("GET /assets/%2e%2e/v1/jobs", ""), 404, "no such route"},
			{text("GET /assets", ""), 404, "no such route"},
			{text("GET /assets/absent.js", ""), 404, "not found"},
			{text("GET /log", "", auth), 404, "no such route"},
			{text("GET /log/key", "", auth), 404, "not found"},
			{text("GET /docs", "", auth), 404, "no such route"},
			{text("GET /v1/jobs/absent", "", auth), 404, "list them"},
			{text("PUT /v1/jobs", "", auth), 405, "GET, HEAD, POST"},
			{text("OPTIONS /v1/jobs", ""), 405, "takes only"},
			{text("BREW /", ""), 405, "takes only"},

			{text("GET /v1/jobs?colour=red", "", auth), 400, "query.colour"},
			{text("GET /v1/jobs?state=bored", "", auth), 400, "query.state"},
			{text("GET /v1/jobs?limit=-1", "", auth), 400, "query.limit"},
			{text("GET /v1/jobs?limit=1&limit=2", "", auth), 400, "more than once"},
			{text("GET /v1/jobs?commit=%zz", "", auth), 400, "malformed"},
			{text("GET /v1/jobs?a;b", "", auth), 400, "malformed"},
			{text("POST /v1/uploads", "x", auth), 400, "query.kind"},
			{text("POST /v1/uploads?kind=zip", "x", auth), 400, "query.kind"},
			{text("POST /v1/uploads?kind=git", "", auth, "Content-Length: 1048577"), 413, "max_upload"},
			{text("POST /v1/jobs/j/cancel", `{"force":true}`, auth, asJSON), 400, "no body"},

			{text("POST /v1/jobs", goodSubmit, auth), 415, "JSON"},
			{text("POST /v1/jobs", goodSubmit, auth, "Content-Type: text/plain"), 415, "JSON"},
			{text("POST /v1/jobs", goodSubmit, auth, "Content-Type: text/plain+json"), 415, "JSON"},
			{text("POST /v1/jobs", goodSubmit, auth, asJSON+"; charset=utf-16"), 415, "UTF-8"},
			{submit(goodSubmit, "Content-Encoding: gzip"), 415, "encoded"},
			{submit(goodSubmit, "Idempotency-Key: "+strings.Repeat("k", 256)), 400, "Idempotency-Key"},
			{submit(goodSubmit, "Idempotency-Key: a", "Idempotency-Key: b"), 400, "more than once"},
			{submit(""), 400, "required"},
			{submit(`{}`), 400, "repository"},
			{submit(`null`), 400, "object"},
			{submit(`{"repository":"r"`), 400, "EOF"},
			{submit(goodSubmit + goodSubmit), 400, "follows"},
			{submit(`{"repository":7}`), 400, "body.repository"},
			{submit(`{"repository":"r","path":"/etc"}`), 400, "body.path"},
			{submit(`{"repository":"r","Repository":"s"}`), 400, "body.Repository"},
			{submit(`{"repository":"r","repositor\u0079":"s"}`), 400, "duplicate"},
			{submit("{\"repository\":\"\xff\"}"), 400, "UTF-8"},
			{submit(`{"repository":"\ud800"}`), 400, "surrogate"},
			{submit(strings.Repeat("[", 20_000)), 400, "body"},
			{submit("", "Content-Length: 1000000000"), 413, "limit"},
			{submit(fmt.Sprintf("%x\r\n%s\r\n", len(huge), huge), "Transfer-Encoding: chunked"), 413, "limit"},
		} {
			before := b.Failed()
			if b.tcp().send(c.request).reply().wants(c.status, c.part); b.Failed() && !before {
				b.Logf("for %.200q", c.request)
			}
		}
		b.wantNoChange()

		// One connection serves on after a refusal, and is as strict the second time.
		p := b.tcp()
		p.send(submit(`{}`)).reply().wants(400, "")
		p.send(submit(goodSubmit)).reply().wants(201, `"submitter":"token:ci"`)
		p.send(submit(goodSubmit, "Idempotency-Key: seen")).reply().wants(200, `"job":"j"`)
		p.send("nonsense\r\n\r\n").reply().wants(400, "not HTTP")
	})
}

func TestCallerIsKnownBeforeABodyIsRead(t *testing.T) {
	overBoth(t, func(b *bench) {
		auditor := b.start().token("auditor", wire.Auditor)
		for _, route := range []string{"POST /v1/jobs", "POST /v1/uploads?kind=git"} {
			// No body ever comes, and the server would wait an hour for one.
			for _, promise := range [][]string{{"Content-Length: 100"}, {"Transfer-Encoding: chunked"}, {"Content-Length: 100", "Expect: 100-continue"}} {
				b.tcp().ask(route, "", append(promise, asJSON)...).wants(401, "needs a token")
				b.tcp().ask(route, "", append(promise, asJSON, bearer(auditor))...).wants(403, "owner, operator")
			}
		}
		b.wantNoChange()
	})
}

func TestOnlyOneGoodCredentialCounts(t *testing.T) {
	t.Parallel()
	b := newBench(t).start()
	b.socket().ask("GET /v1/info", "").wants(200, `"name":"owner"`)
	b.socket().ask("GET /v1/info", "", "Authorization: bEARER  "+b.operator).wants(200, `"name":"token:ci"`)
	for _, header := range [][]string{
		{bearer("sqtr_MADEUP")}, {bearer("")}, {"Authorization: "}, {"Authorization: Basic " + b.operator}, {"Authorization: " + b.operator},
		{bearer(b.operator), bearer(b.operator)}, {bearer(b.operator), wire.SessionHeader + ": x"}, {wire.SessionHeader + ": x"},
		// Behind a proxy or a tunnel, the peer is not the sender.
		{"X-Forwarded-For: 192.0.2.1"}, {"Forwarded: for=192.0.2.1"}, {"Via: 1.1 proxy"}, {"User-Agent: Mozilla/5.0"},
	} {
		refused := b.socket().ask("GET /v1/info", "", header...)
		if refused.wants(401, ""); refused.Header.Get("WWW-Authenticate") != "Bearer" {
			t.Errorf("%q: %v", header, refused.Header)
		}
	}
}

func TestMisplacedTokenIsNeitherTakenNorLogged(t *testing.T) {
	t.Parallel()
	b := newBench(t).start()
	for _, line := range []string{"GET /v1/info?access_token=" + b.operator, "GET /v1/jobs/" + b.operator} {
		b.tcp().ask(line, "", "User-Agent: "+b.operator).wants(401, "")
	}
	b.tcp().ask(b.operator+" /"+b.operator, "").wants(404, "")
	b.tcp().ask("GET /", "", "Host: "+b.operator).wants(421, "")
	for _, said := range []string{
		b.socket().ask("DELETE /v1/tokens/"+b.operator, "").wants(400, "looks like a token"),
		b.tcp().ask("POST /v1/session", `{"token":"`+b.operator+`"`, asJSON).wants(400, ""),
		b.tcp().ask("POST /v1/session", `{"token":["`+b.operator+`"]}`, asJSON).wants(400, ""),
	} {
		if strings.Contains(said, b.operator) {
			t.Errorf("the token is repeated in %s", said)
		}
	}
	b.eventually("a refusal is logged", func() bool { return strings.Contains(b.log.String(), "route=/v1/jobs/{id} status=401") })
}

func (b *bench) connections() int {
	return b.server.listeners[0].Connections()
}

func TestTooManyConnectionsLeaveRoomForTheOwner(t *testing.T) {
	overBoth(t, func(b *bench) {
		b.limits.ConnectionsPerPeer, b.limits.Connections, b.limits.Excess = 2, 2, 1
		b.start()
		held := []*peer{b.tcp(), b.tcp()}
		for _, p := range held {
			p.ask("GET /healthz", "").wants(200, "ok")
		}
		told := b.tcp()
		if n, err := b.connect("tcp", b.address(), false).Read(make([]byte, 1)); n != 0 || err != io.EOF { //nolint:errorlint // Read returns it bare.
			b.Errorf("past the excess: %d, %v", n, err)
		}
		refused := told.ask("GET /healthz", "")
		if refused.wants(429, "too many connections"); !refused.Close || refused.Header.Get("Retry-After") == "" {
			b.Errorf("%v", refused.Header)
		}
		b.socket().ask("GET /v1/info", "").wants(200, "owner")

		b.must(held[0].Close())
		b.eventually("its place is free", func() bool { return b.connections() == 1 })
		b.tcp().ask("GET /healthz", "").wants(200, "ok")
	})
}

func TestOneCallerCannotTakeAllStreamsOrRequests(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.limits.streamsPerCaller, b.limits.requestsPerCaller = 1, 1
	auth, other := bearer(b.start().operator), bearer(b.token("other", wire.Operator))
	stream := b.tcp()
	stream.ask("GET /v1/events", "", auth).events()
	b.tcp().ask("GET /v1/jobs/j/events", "", auth).wants(429, "1 streams")
	b.tcp().ask("GET /v1/events", "", other).events()

	upload := b.tcp()
	upload.ask("POST /v1/uploads?kind=git", "", auth, "Content-Length: 1", "Expect: 100-continue").wants(100, "")
	b.tcp().ask("GET /v1/info", "", auth).wants(429, "1 requests")
	b.tcp().ask("GET /v1/info", "", other).wants(200, "")
	upload.send("x").reply().wants(200, "")
	b.tcp().ask("POST /v1/jobs", "x", auth).wants(415, "")
	b.tcp().ask("GET /v1/info", "", auth).wants(200, "")

	b.must(stream.Close())
	b.eventually("the stream's place is free", func() bool { return b.tcp().ask("GET /v1/events", "", auth).StatusCode == http.StatusOK })
}

func TestRevocationStopsARequestThatHasBegun(t *testing.T) {
	t.Parallel()
	b := newBench(t).start()
	var begun []*peer
	for _, route := range []string{"POST /v1/jobs", "POST /v1/uploads?kind=git"} {
		p := b.tcp()
		p.ask(route, "", bearer(b.operator), asJSON, fmt.Sprint("Content-Length: ", len(goodSubmit)), "Expect: 100-continue").wants(100, "")
		begun = append(begun, p)
	}
	b.revoke("ci")
	for _, p := range begun {
		p.send(goodSubmit).reply().wants(401, "revoked")
	}
	b.wantNoChange()
}

// FuzzConnection sends a stranger's bytes. Whatever they are, each answer is one that
// needs no caller, or a problem.
func FuzzConnection(f *testing.F) {
	b := newBench(f).start()
	for _, seed := range []string{
		text("GET /healthz", "") + text("GET /v1/jobs?limit=1", "", "Cookie: a=b", wire.SessionHeader+": c"),
		text("POST /v1/session", `{"token":"a","code":""}`, asJSON, "Origin: http://localhost", "Sec-Fetch-Site: same-origin"),
		text("POST /v1/jobs", "2\r\n{}\r\n0\r\n\r\n", asJSON, bearer("a"), "Transfer-Encoding: chunked", "Host: [::1]:1"),
		text("GET /log/tile/0/000", "") + text("GET /assets/a.js", ""),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		if strings.Contains(sent, "HEAD") {
			return // Its answer cannot be read without the request.
		}
		own := &bench{TB: t, options: b.options, server: b.server}
		p := own.tcp().send(sent)
		_ = p.Conn.(interface{ CloseWrite() error }).CloseWrite()
		for {
			if _, err := p.reader.Peek(1); err != nil {
				break
			}
			r := p.reply()
			if said := r.wants(r.StatusCode, ""); r.StatusCode < 400 && r.StatusCode != 100 && said != "ok\n" && said != "page" {
				t.Errorf("%d %s", r.StatusCode, said)
			}
		}
		if b.jobs.changes.Load() != 0 || strings.Contains(b.log.String(), "level=ERROR") {
			t.Errorf("%d changes\n%s", b.jobs.changes.Load(), b.log.String())
		}
	})
}
