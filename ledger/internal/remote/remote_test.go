package remote

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAnswerThatStallsTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	s, err := New(server.URL, "", 50*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Ask(t.Context(), "checkpoint", nil, 100); err == nil || !strings.Contains(err.Error(), "no whole answer within") {
		t.Fatal(err)
	}
}

// Nothing is dialled here.
func TestLoopbackHasNoProxyAndStaysOnLoopback(t *testing.T) {
	for host, local := range map[string]bool{"127.0.0.2": true, "[::1]": true, "LocalHost": true, "localhost.invalid": false, "192.0.2.1": false} {
		s, err := New("http://"+host+":1", "", time.Second)
		if err != nil || (s.transport.Proxy == nil) != local {
			t.Errorf("%s: %v", host, err)
		}
	}
	if onlyLoopback("tcp", "192.0.2.1:80", nil) == nil || onlyLoopback("tcp", "[::1]:80", nil) != nil {
		t.Error("the check on what localhost resolves to is wrong")
	}
}
