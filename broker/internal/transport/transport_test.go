package transport

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestEnvironmentNamesNoProxy(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.invalid")
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	request := httptest.NewRequest(http.MethodPost, "https://models.invalid/", nil) // never sent
	if control, err := http.ProxyFromEnvironment(request); control == nil {
		t.Fatalf("the variable has no effect even by default: %v", err)
	}
	if proxy, err := New(Options{}).http.Proxy(request); proxy != nil || err != nil {
		t.Errorf("proxy = %v, %v", proxy, err)
	}
}

func TestLoopbackIsCheckedAfterResolution(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:80": true, "[::1]:80": true, "192.0.2.1:80": false, "0.0.0.0:80": false, "localhost:80": false,
	} {
		if err := checkLoopback("tcp", address, nil); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestOnlyHTTP2ConnectionsAreKept(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.RemoteAddr)
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()
		transport := New(Options{LoopbackOnly: true})
		defer transport.Close()
		transport.http.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.http.TLSClientConfig.RootCAs.AddCert(server.Certificate())

		connections := make(map[string]bool)
		for range 3 {
			response, err := transport.Send(t.Context(), http.MethodPost, server.URL, http.Header{}, []byte("{}"))
			if err != nil {
				t.Fatal(err)
			}
			from, err := io.ReadAll(response.Body)
			if response.Body.Close(); err != nil {
				t.Fatal(err)
			}
			connections[string(from)] = true
		}
		if (len(connections) == 1) != http2 {
			t.Errorf("HTTP/2 %v: %d connections", http2, len(connections))
		}
	}
}

func TestStrayBytesOfAProviderAreNotLogged(t *testing.T) {
	logged, logging := io.Pipe()
	defer log.SetOutput(log.Writer())
	log.SetOutput(logging)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}made-up-key")
	}))
	defer server.Close()
	guardLog = sync.OnceFunc(installGuard)
	transport := New(Options{LoopbackOnly: true, Lasting: true})
	defer transport.Close()
	response, err := transport.Send(t.Context(), http.MethodGet, server.URL, http.Header{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, response.Body)
	response.Body.Close()

	defer time.AfterFunc(20*time.Second, func() { logged.Close() }).Stop()
	if line, err := bufio.NewReader(logged).ReadString('\n'); err != nil || strings.Contains(line, "made-up-key") {
		t.Errorf("the log has %q, %v", line, err)
	}
}

func TestCureFitsTheCause(t *testing.T) {
	for want, cause := range map[string]error{
		"start the server":  syscall.ECONNREFUSED,
		"check the host in": &net.DNSError{IsNotFound: true},
		"use 127.0.0.1":     errNotLoopback,
		"check the network": errors.New("i/o timeout"),
	} {
		if cure := (&Unreachable{&net.OpError{Op: "dial", Err: cause}}).Cure(); !strings.HasPrefix(cure, want) {
			t.Errorf("%v: %s", cause, cure)
		}
	}
}
