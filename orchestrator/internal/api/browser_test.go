package api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// logIn returns the two headers of a session.
func (b *bench) logIn(body string) (cookie, secret string) {
	b.Helper()
	var session wire.Session
	answer := b.tcp().ask("POST /v1/session", body, asJSON)
	answer.into(&session)
	set, secure := answer.Cookies()[0], b.options.Serve.TLSCert != ""
	if !set.HttpOnly || set.SameSite != http.SameSiteStrictMode || set.Secure != secure || strings.HasPrefix(set.Name, "__Host-") != secure || set.Domain != "" || set.MaxAge <= 0 {
		b.Errorf("the cookie is %s", set)
	}
	return "Cookie: " + set.Name + "=" + set.Value, wire.SessionHeader + ": " + session.Secret
}

func TestSessionNeedsItsCookieAndItsHeader(t *testing.T) {
	overBoth(t, func(b *bench) {
		b.limits.recheck = time.Millisecond
		cookie, secret := b.start().logIn(`{"token":" ` + b.operator + `\n"}`)
		b.tcp().ask("GET /v1/info", "", cookie, secret).wants(200, `"name":"token:ci","role":"operator"`)
		b.tcp().ask("GET /v1/info", "", cookie).wants(401, "")
		b.tcp().ask("GET /v1/info", "", secret).wants(401, "")
		b.tcp().ask("GET /v1/tokens", "", cookie, secret).wants(403, "role operator")

		next := b.tcp().ask("GET /v1/events", "", cookie, secret).events()
		out := b.tcp().ask("DELETE /v1/session", "", cookie, secret)
		if out.wants(204, ""); out.Cookies()[0].MaxAge >= 0 {
			b.Errorf("the cookie stays: %v", out.Header)
		}
		b.tcp().ask("GET /v1/info", "", cookie, secret).wants(401, "session has ended")
		b.wantIn(next(), "event: problem", "session has ended")

		cookie, secret = b.logIn(`{"token":"` + b.operator + `"}`)
		b.revoke("ci")
		b.tcp().ask("GET /v1/info", "", cookie, secret).wants(401, "revoked")
		for body, status := range map[string]int{`{"token":"` + b.operator + `"}`: 401, `{"code":"x"}`: 401, `{}`: 400, `{"token":"x","code":"x"}`: 400} {
			refused := b.tcp().ask("POST /v1/session", body, asJSON)
			if refused.wants(status, ""); len(refused.Cookies()) > 0 {
				b.Errorf("%s got a cookie", body)
			}
		}
	})
}

func TestLoginLinkWorksOnceAndMakesNoCredentials(t *testing.T) {
	overBoth(t, func(b *bench) {
		var link wire.LoginLink
		b.start().socket().ask("POST /v1/session/links", "").into(&link)
		if link.URL != b.server.Addresses().URL+"/#login="+link.Code {
			b.Errorf("%+v", link)
		}
		b.tcp().ask("GET /v1/info", "", bearer(link.Code)).wants(401, "")
		cookie, secret := b.logIn(`{"code":"` + link.Code + `"}`)
		b.tcp().ask("POST /v1/session", `{"code":"`+link.Code+`"}`, asJSON).wants(401, "was used")

		b.tcp().ask("GET /v1/info", "", cookie, secret).wants(200, `"name":"owner"`)
		b.tcp().ask("POST /v1/session/links", "", cookie, secret).wants(403, "cannot make credentials")
		b.tcp().ask("POST /v1/tokens", `{"name":"a","role":"owner"}`, cookie, secret, asJSON).wants(403, "cannot make credentials")
		if strings.Contains(b.log.String(), link.Code) {
			b.Error("the code is in the log")
		}
	})
}

func TestCrossSiteRequestsAreRefused(t *testing.T) {
	overBoth(t, func(b *bench) {
		cookie, secret := b.start().logIn(`{"token":"` + b.operator + `"}`)
		scheme, _, _ := strings.Cut(b.server.url, ":")
		foreign := []string{
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: null", "Origin: ", "Origin: https://other.example",
			"Origin: " + scheme + "://localhost:81", "Origin: " + scheme + "://localhost.other.example",
		}
		if scheme == "https" {
			foreign = append(foreign, "Origin: http://localhost")
		}
		for _, from := range foreign {
			for line, body := range map[string]string{"POST /v1/jobs": goodSubmit, "GET /v1/jobs": "", "POST /v1/session": `{"token":"` + b.operator + `"}`} {
				b.tcp().ask(line, body, cookie, secret, asJSON, from).wants(403, "another site")
			}
			preflight := b.tcp().ask("OPTIONS /v1/jobs", "", from, "Access-Control-Request-Method: POST")
			if preflight.wants(405, ""); preflight.Header.Get("Access-Control-Allow-Origin") != "" {
				b.Errorf("%v", preflight.Header)
			}
		}
		b.tcp().ask("POST /v1/session", `{"token":"`+b.operator+`"}`, "Content-Type: text/plain").wants(415, "") // as a form can
		b.wantNoChange()

		b.tcp().ask("GET /", "", "Sec-Fetch-Site: cross-site").wants(200, "page")
		b.tcp().ask("POST /v1/jobs", goodSubmit, cookie, secret, asJSON, "Sec-Fetch-Site: same-origin", "Origin: "+scheme+"://localhost").wants(201, "")
	})
}

func TestReboundNamesAreRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t).withTLS("review.example", "*.ci.example")
	b.options.Serve.Hosts = []string{"proxy.example:8443", "192.0.2.7"}
	b.start()
	for _, host := range []string{"localhost", "LOCALHOST:9", b.address(), "[::1]:9", "[::1]", "review.example:443", "a.ci.example", "Proxy.example", "192.0.2.7:1"} {
		b.tcp().ask("GET /healthz", "", "Host: "+host).wants(200, "ok")
	}
	for _, host := range []string{"", "other.example", "localhost.other.example", "127.0.0.1.other.example", "a.review.example", "0.0.0.0", "192.0.2.8", "localhost:1:2"} {
		for _, line := range []string{"GET /", "GET /healthz", "GET /v1/jobs", "POST /v1/session"} {
			b.tcp().ask(line, "", "Host: "+host, bearer(b.operator)).wants(421, "serve.hosts")
		}
	}
	b.tcp().ask("GET https://other.example/healthz", "").wants(421, "serve.hosts")
}

func TestBrowserNeverRunsAJobsFile(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.jobs.file = []byte("<!doctype html><script>alert(1)</script>")
	answer := b.start().tcp().ask("GET /v1/jobs/j/files/report.md", "", bearer(b.operator), "Accept: text/html")
	answer.wants(200, string(b.jobs.file))
	for name, want := range map[string]string{
		"Content-Type": bytesType, "Content-Disposition": "attachment; filename=report.md", "X-Content-Type-Options": "nosniff",
		"Content-Security-Policy": "sandbox", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		b.wantIn(answer.Header.Get(name), want)
	}
}
