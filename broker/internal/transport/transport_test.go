package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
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
	for _, c := range []struct{ http2, lasting bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.RemoteAddr)
		}))
		server.EnableHTTP2 = c.http2
		server.StartTLS()
		defer server.Close()
		transport := New(Options{LoopbackOnly: true, Lasting: c.lasting})
		defer transport.Close()
		transport.http.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.http.TLSClientConfig.RootCAs.AddCert(server.Certificate())

		connections := make(map[string]bool)
		for range 3 {
			response, err := transport.Send(t.Context(), Request{Method: http.MethodPost, URL: server.URL, Header: http.Header{}, Body: []byte("{}")})
			if err != nil {
				t.Fatal(err)
			}
			from, err := io.ReadAll(response.Body)
			if response.Body.Close(); err != nil {
				t.Fatal(err)
			}
			connections[string(from)] = true
		}
		if (len(connections) == 1) != c.http2 {
			t.Errorf("%+v: %d connections", c, len(connections))
		}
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
