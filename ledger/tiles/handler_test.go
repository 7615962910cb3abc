package tiles

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/tilelog"
)

func ask(h http.Handler, method, path string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	if header != nil {
		request.Header.Set(header[0], header[1])
	}
	h.ServeHTTP(response, request)
	return response
}

func TestHandlerHeaders(t *testing.T) {
	const text, binary, forEver = "text/plain; charset=utf-8", "application/octet-stream", "max-age=31536000, immutable"
	files := with(tilelog.New(300).Files, "key", []byte("secret"))
	for _, c := range []struct {
		handler            http.Handler
		method, path       string
		status             int
		contentType, cache string
	}{
		{Handler(files), "GET", "/checkpoint", 200, text, "private, no-cache"},
		{Handler(files), "HEAD", "/tile/0/000", 200, binary, "private, " + forEver},
		{PublicHandler(files), "GET", "/checkpoint", 200, text, "public, no-cache"},
		{PublicHandler(files), "GET", "/tile/entries/001.p/44", 200, binary, "public, " + forEver},
		{PublicHandler(files), "GET", "/tile/entries/001.p/45", 404, text, "no-store"},
		{PublicHandler(files), "GET", "/tile/0/001", 404, text, "no-store"},
		{PublicHandler(files), "GET", "/witnessed", 404, text, "no-store"},
		{PublicHandler(files), "GET", "/key", 404, text, "no-store"},
		{PublicHandler(files), "GET", "/tile/../key", 404, text, "no-store"},
		{PublicHandler(files), "GET", "/", 404, text, "no-store"},
		{PublicHandler(files), "PUT", "/checkpoint", 405, text, "no-store"},
	} {
		got := ask(c.handler, c.method, c.path)
		if got.Code != c.status || got.Header().Get("Content-Type") != c.contentType || got.Header().Get("Cache-Control") != c.cache {
			t.Errorf("%s %s: %d %v", c.method, c.path, got.Code, got.Header())
		}
	}
	for accepted, want := range map[string]string{"br, GZIP;q=0.5": "gzip", "gzip": "gzip", "gzip; q=0.0": "", "identity": ""} {
		if got := ask(Handler(files), "GET", "/tile/entries/000", "Accept-Encoding", accepted).Header().Get("Content-Encoding"); got != want {
			t.Errorf("%s: encoded as %q", accepted, got)
		}
	}
}

func TestHandlerServesThePartialTilesOfEarlierSizes(t *testing.T) {
	log := tilelog.New(0)
	handler := Handler(log.Grow(1000, "").Files)
	for _, size := range []int{1, 300, 800, 999} {
		for path, want := range log.Grow(size, "").Files {
			if got := ask(handler, "GET", "/"+path); path != checkpointFile && !bytes.Equal(got.Body.Bytes(), want) {
				t.Errorf("%s: %d with %d bytes", path, got.Code, got.Body.Len())
			}
		}
	}
}

func TestHandlerKeepsFailuresToItself(t *testing.T) {
	broken := sourceFunc(func(context.Context, string) ([]byte, error) { return nil, errors.New("/home/operator is on fire") })
	if got := ask(Handler(broken), "GET", "/checkpoint"); got.Code != 500 || strings.Contains(got.Body.String(), "operator") {
		t.Errorf("%d %s", got.Code, got.Body)
	}
}

func TestTokenIsDemandedForEveryPath(t *testing.T) {
	open := Handler(tilelog.New(1).Files)
	for _, path := range []string{"/checkpoint", "/tile/entries/000.p/1", "/tile/entries/000.p/2"} {
		for _, given := range []string{"", "Bearer", "Bearer ", "Bearer sesam", "Bearer sesame2", "Bearer SESAME", "Basic sesame", "sesame"} {
			for _, token := range []string{"sesame", ""} {
				if got := ask(RequireToken(token, open), "GET", path, "Authorization", given); got.Code != 401 {
					t.Errorf("%s with %q for %q: %d", path, given, token, got.Code)
				}
			}
		}
	}
	if got := ask(RequireToken("sesame", open), "GET", "/checkpoint", "Authorization", "bearer sesame"); got.Code != 200 {
		t.Error(got.Code)
	}
}
