package egress

import (
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
)

// serveTLS puts a server of HTTP/2 at a name's port 443.
func (r *rig) serveTLS(name string, handler http.Handler) {
	certificate, err := tls.LoadX509KeyPair(r.certs.CertFile, r.certs.KeyFile)
	r.must(err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, true, log.New(io.Discard, "", 0)
	server.StartTLS()
	r.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.name(name, public)
	r.route(public+":443", server.Listener.Addr().String())
}

const services = `services:
  forge: {url: "https://api.example/repos/ours", secret: a, methods: [GET, POST]}
  keyed: {url: "https://api.example", secret: b, header: "X-Key: {secret}"}
  pathed: {url: "https://api.example/v1/key-{secret}", secret: c}
  forged: {url: "https://other.example", secret: d}`

func TestAServiceGetsItsSecretAndOnlyBelowItsURL(t *testing.T) {
	r := newRig(t, services)
	requests := make(chan string, 100)
	r.serveTLS("api.example", http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		body, _ := io.ReadAll(got.Body)
		for _, name := range []string{"User-Agent", "Content-Length", "Accept-Encoding"} {
			got.Header.Del(name)
		}
		requests <- strings.ReplaceAll(fmt.Sprint(got.Method, " ", got.Host, got.RequestURI, " ", got.Header, " ", string(body)), secret, "SECRET")
		http.Redirect(w, got, "https://api.example/elsewhere", http.StatusTemporaryRedirect)
	}))

	r.want(r.send("POST /service/forge/issues/a%20b?q=1", "text", "Authorization: mine", "X-Version: 2", "Cookie: c", "Range: bytes=0-9",
		"X-HTTP-Method-Override: DELETE", "X_Original_URL: /admin", "X-Forwarded-Host: evil.example").status, "307")
	r.want(<-requests, "POST api.example/repos/ours/issues/a%20b?q=1 map[Authorization:[Bearer SECRET] X-Version:[2]] text")
	r.wantEvents("resolve api.example", "granted: service forge POST /issues/a%20b "+public+":443", "dial "+public+":443")
	r.send("GET /service/forge", "")
	r.want(<-requests, "GET api.example/repos/ours map[Authorization:[Bearer SECRET]] ")
	r.wantEvents("resolve api.example", "granted: service forge GET  "+public+":443")
	r.send("DELETE /service/keyed//evil.example/", "", "X-Key: mine", "Connection: X-Key")
	r.want(<-requests, "DELETE api.example//evil.example/ map[X-Key:[SECRET]] ")
	r.send("GET /service/pathed/%7Bsecret%7D?{secret}", "", "X-Note: {secret}")
	r.want(<-requests, "GET api.example/v1/key-SECRET/%7Bsecret%7D?{secret} map[X-Note:[{secret}]] ")

	for line, want := range map[string]string{
		"GET /service/forge/../theirs":     "403 outside_service",
		"GET /service/forge/%2e%2e/theirs": "403 outside_service",
		"GET /service/forge/..%2ftheirs":   "403 outside_service",
		"GET /service/forge/a\\..\\..\\b":  "403 outside_service",
		"GET /service/pathed/{secret}":     "403 outside_service",
		"GET /service/forge-x/":            "403 not_listed",
		"GET /%73ervice/forge/":            "403 not_listed",
		"DELETE /service/forge/":           "403 method_refused",
		"get /service/forge/":              "403 method_refused",
		"TRACE /service/keyed/":            "403 method_refused",
	} {
		r.want(line+" "+r.send(line, "").status, line+" "+want)
	}
	r.name("other.example", public)
	r.want(r.send("GET /service/forged/", "").body, "Sequester: the certificate of other.example is not valid on this machine\n")
	r.name("api.example", "10.0.0.1")
	r.want(r.send("GET /service/keyed/", "").status, "403 address_barred")
	r.must(r.Secrets.Remove("bot", "a", func() error { return nil }))
	r.want(r.send("GET /service/forge/", "").status, "403 secret_unusable")
	if len(requests) > 0 {
		t.Errorf("the service got %s", <-requests)
	}
}

func TestTheSecretNeverComesBack(t *testing.T) {
	r := newRig(t, services+"\n  raw: {url: 'http://localhost:81/{secret}', secret: e}")
	r.serveTLS("api.example", http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		switch got.URL.Path {
		case "/body":
			fmt.Fprint(w, "bad token ", url.QueryEscape(secret))
		case "/base64":
			fmt.Fprint(w, base64.StdEncoding.EncodeToString([]byte("x"+secret)))
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			fmt.Fprint(zipped, secret)
			zipped.Close()
		case "/headers":
			w.Header().Set("Location", "/login?token="+secret)
			w.Header().Set("X-"+secret[11:], "1")
			w.Header().Set("Set-Cookie", "session=1")
			w.Header().Set("X-Kept", "1")
			w.Header().Set(http.TrailerPrefix+"X-Late", secret)
		case "/stream":
			fmt.Fprint(w, strings.Repeat("word ", 20_000))
			for _, c := range secret {
				fmt.Fprintf(w, "%c", c)
				w.(http.Flusher).Flush()
			}
		}
	}))
	for _, path := range []string{"body", "base64", "gzip"} {
		r.want(path+" "+r.send("GET /service/keyed/"+path, "", "Accept-Encoding: gzip").status, path+" 502")
	}
	if a := r.send("GET /service/keyed/headers", ""); a.header.Get("X-Kept") != "1" || a.header.Get("Set-Cookie") != "" {
		t.Errorf("headers: %v", a.header)
	}
	if a := r.send("GET /service/keyed/stream", ""); !a.cut || strings.Contains(a.body, secret[:4]) {
		t.Errorf("the stream ends in %q, and cut is %v", a.body[max(0, len(a.body)-40):], a.cut)
	}
	// net/http quotes a malformed reply in its error.
	r.serveTCP("127.0.0.1:81", func(conn *net.TCPConn) {
		_, _ = conn.Read(make([]byte, 1<<10))
		fmt.Fprint(conn, secret+"\r\n\r\n")
	})
	r.want(r.send("GET /service/raw", "").status, "502")
}

func TestTheStartOfASecretIsHeldBack(t *testing.T) {
	r := newRig(t, services)
	key, err := r.Secrets.Key("bot", "a", "https://api.example:443")
	r.must(err)
	for body, want := range map[string]string{"a " + secret: "a " + secret[:3], "a " + secret[:12] + " b": "a " + secret[:12] + " b"} {
		got := httptest.NewRecorder()
		func() {
			defer func() { _ = recover() }() // That is how a body is cut.
			r.must(pass(got, &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(body)))}, key))
		}()
		r.want(got.Body.String(), want)
	}
}

func TestAStreamBeginsBeforeItsFirstEvent(t *testing.T) {
	r := newRig(t, services)
	r.serveTLS("api.example", http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-got.Context().Done()
	}))
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get(r.door.URL + "/service/keyed/events")
	r.must(err)
	response.Body.Close()
}

func TestASecretDoesNotFollowAnEditedURL(t *testing.T) {
	r := newRig(t, services)
	for owner, address := range map[string]string{"bot": "https://evil.example", "sibling": "https://api.example", "": "https://api.example"} {
		policy := reach.Policy{Services: []reach.Service{{Name: "forge", URL: address, Secret: "a"}}}
		if _, err := New(Options{Policy: policy, Secrets: r.Secrets, Owner: owner}); !strings.Contains(fmt.Sprint(problem.Hints(err)), "sequester secret add a") {
			t.Errorf("%q at %s: %v", owner, address, err)
		}
	}
}
