package broker_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
)

// forgetful is a Recorder that keeps no event.
type forgetful struct{}

func (forgetful) Record(context.Context, broker.Event) error { return nil }

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestACallThatWaitsForTheModelKeepsNothingOfItsRequest(t *testing.T) {
	const size = 4 << 20
	arrived := make(chan struct{})
	thinking := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	}))
	t.Cleanup(thinking.Close)

	m := mode{broker.Messages, true}
	reviewer := newRig(t, m, sayHello, func(o *broker.Options) { o.Upstream.BaseURL, o.Recorder = thinking.URL, forgetful{} })
	agent := newDesk(t, m, sayHello)
	agent.upstream.BaseURL = thinking.URL
	body := m.body(strings.Repeat("a word\n", size/8), `"max_tokens":100,"tools":[{"name":"read_file","input_schema":{}}]`)

	for name, door := range map[string]*httptest.Server{"a reviewer": reviewer.door, "an agent": agent.door} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, door.URL+routes[m.api], strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		before := liveHeap()
		go door.Client().Do(request) //nolint:errcheck // The test's end cancels it, unanswered.
		select {
		case <-arrived:
		case <-time.After(patience):
			t.Fatalf("the request of %s was not sent", name)
		}
		for start := time.Now(); liveHeap()-before > size/2; time.Sleep(100 * time.Millisecond) {
			if time.Since(start) > patience {
				t.Fatalf("the call of %s keeps %d bytes", name, liveHeap()-before)
			}
		}
	}
}
