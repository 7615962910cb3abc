package broker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/testkit/provider"
)

const (
	model     = "test-model"
	madeUpKey = "pretend/walrus+juggles~seven?purple>teapots"
	// patience bounds a wait for something that must happen. It measures nothing.
	patience = 20 * time.Second
)

func TestMain(m *testing.M) {
	os.Clearenv() // the SDKs must find no key or address of this machine
	os.Exit(m.Run())
}

var routes = map[broker.API]string{
	broker.Messages: "/v1/messages", broker.Responses: "/v1/responses", broker.Chat: "/v1/chat/completions",
}

// mode is one of the six ways to ask.
type mode struct {
	api    broker.API
	stream bool
}

var plainChat = mode{api: broker.Chat}

func eachMode(t *testing.T, test func(*testing.T, mode)) {
	t.Helper()
	for api := range routes {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,stream=%v", api, stream), func(t *testing.T) { test(t, mode{api, stream}) })
		}
	}
}

func eachStream(t *testing.T, test func(*testing.T, mode)) {
	t.Helper()
	for api := range routes {
		t.Run(string(api), func(t *testing.T) { test(t, mode{api, true}) })
	}
}

// body is a request with one user text, and more top-level members if given.
func (m mode) body(text string, members ...string) string {
	list := "messages"
	if m.api == broker.Responses {
		list = "input"
	}
	return fmt.Sprintf(`{"model":%q,"stream":%v,%q:[{"role":"user","content":%s}]%s}`,
		model, m.stream, list, quoted(text), strings.Join(append([]string{""}, members...), ","))
}

func quoted(text string) string {
	data, err := json.Marshal(text)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// rig is a broker between a client and a scripted provider, on real sockets.
// It is the broker's Gate and Recorder too.
type rig struct {
	t testing.TB
	mode
	broker   *broker.Broker
	provider *provider.Server
	door     *httptest.Server

	// Each of these, if set, decides in place of a plain yes.
	onCall    func(broker.ToolCall) error
	onResults func([]broker.ToolResult) error
	onRecord  func(broker.Event) error

	substitutes map[string]*broker.Substitute // by call id

	mu      sync.Mutex
	events  []broker.Event
	calls   []broker.ToolCall
	results []broker.ToolResult // of the latest request
}

type script = func(provider.Request) provider.Reply

func always(reply provider.Reply) script {
	return func(provider.Request) provider.Reply { return reply }
}

// raw answers with a handler that knows the request.
func raw(handle func(http.ResponseWriter, *http.Request, provider.Request)) script {
	return func(request provider.Request) provider.Reply {
		return provider.Reply{Raw: func(w http.ResponseWriter, r *http.Request) { handle(w, r, request) }}
	}
}

var (
	sayHello = always(provider.Reply{Text: "hello there"})
	readFile = provider.Call{ID: "call_read", Name: "read_file", Input: `{"path":"main.go"}`}
)

func keyFile(t testing.TB, key string) broker.KeySource {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(key+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return broker.KeySource{File: path}
}

func newRig(t testing.TB, m mode, answer script, changes ...func(*broker.Options)) *rig {
	t.Helper()
	r := &rig{t: t, mode: m, provider: provider.Start(t, answer)}
	options := broker.Options{
		Upstream: broker.Upstream{API: m.api, BaseURL: r.provider.BaseURL(string(m.api)), Model: model},
		Key:      keyFile(t, madeUpKey), Budget: broker.DefaultBudget(), Gate: r, Recorder: r,
	}
	for _, change := range changes {
		change(&options)
	}
	var err error
	if r.broker, err = broker.New(options); err != nil {
		t.Fatal(err)
	}
	r.door = httptest.NewServer(r.broker)
	t.Cleanup(func() {
		r.broker.Close()
		r.door.Close()
	})
	return r
}

func (r *rig) ToolCall(_ context.Context, call broker.ToolCall) (*broker.Substitute, error) {
	r.mu.Lock()
	r.calls = append(r.calls, call)
	r.mu.Unlock()
	if r.onCall != nil {
		return nil, r.onCall(call)
	}
	return r.substitutes[call.ID], nil
}

func (r *rig) ToolResults(_ context.Context, results []broker.ToolResult) error {
	r.mu.Lock()
	r.results = results
	r.mu.Unlock()
	if r.onResults != nil {
		return r.onResults(results)
	}
	return nil
}

func (r *rig) Record(ctx context.Context, event broker.Event) error {
	if ctx.Err() != nil {
		r.t.Errorf("the recorder got an ended context for %+v", event)
	}
	if r.onRecord != nil {
		if err := r.onRecord(event); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}

func (r *rig) recorded() []broker.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

func (r *rig) gatedCalls() []broker.ToolCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// wantLast returns the latest event, which must be of this stage and outcome.
func (r *rig) wantLast(stage broker.Stage, outcome broker.Outcome) broker.Event {
	r.t.Helper()
	events := r.recorded()
	if len(events) == 0 {
		r.t.Fatal("nothing was recorded")
	}
	last := events[len(events)-1]
	if last.Stage != stage || last.Outcome != outcome {
		r.t.Fatalf("last event is %s, %s (%s); want %s, %s", last.Stage, last.Outcome, last.Detail, stage, outcome)
	}
	if stage != broker.Sent && last.Texts != nil {
		r.t.Errorf("a call that ended as %s shows texts", outcome)
	}
	return last
}

func (r *rig) wantNothingSent() {
	r.t.Helper()
	if requests := r.provider.Requests(); len(requests) > 0 {
		r.t.Errorf("the provider got %s %s", requests[0].Target, requests[0].Body)
	}
}

// answer is what a client saw.
type answer struct {
	status int
	header http.Header
	body   string
	broken bool // the connection ended before the body did
}

func (a answer) ok() bool { return a.status == http.StatusOK && !a.broken }

// isFinal reports whether a is the refusal that no host retries.
func (a answer) isFinal() bool {
	return a.status == http.StatusTooManyRequests && a.header.Get("X-Should-Retry") == "false" &&
		a.header.Get("Retry-After") == ""
}

func (r *rig) request(body string) *http.Request {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.door.URL+routes[r.api], strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	return request
}

func (r *rig) do(request *http.Request) answer {
	response, err := r.door.Client().Do(request)
	if err != nil {
		return answer{body: err.Error(), broken: true}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body), err != nil}
}

func (r *rig) post(body string) answer { return r.do(r.request(body)) }

func (r *rig) ask() answer { return r.post(r.body("review this")) }

// listener reads a streamed answer as it comes.
type listener struct {
	t    testing.TB
	body io.ReadCloser
	seen string
}

func (r *rig) listen() *listener {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	response, err := r.door.Client().Do(r.request(r.body("review this")).WithContext(ctx))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { response.Body.Close() })
	return &listener{t: r.t, body: response.Body}
}

func (l *listener) until(text string) {
	l.t.Helper()
	buffer := make([]byte, 64<<10)
	for !strings.Contains(l.seen, text) {
		n, err := l.body.Read(buffer)
		if l.seen += string(buffer[:n]); err != nil && !strings.Contains(l.seen, text) {
			l.t.Fatalf("waiting for %q: %v, after:\n%s", text, err, l.seen)
		}
	}
}

// rest reads to the end, and reports whether that was a clean one.
func (l *listener) rest() bool {
	data, err := io.ReadAll(l.body)
	l.seen += string(data)
	return err == nil
}

// splitAfter splits events after the first that holds text.
func splitAfter(events []string, text string) (head, tail []string) {
	i := slices.IndexFunc(events, func(event string) bool { return strings.Contains(event, text) })
	return events[:i+1], events[i+1:]
}

// await blocks a provider's handler until signal, or until its client has left.
func await(r *http.Request, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-r.Context().Done():
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("it never happened")
		panic("unreachable")
	}
}

func wantContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}
