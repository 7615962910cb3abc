package broker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/provider"
)

// desk is a rig with a Switchboard in the Broker's place. It is the Actor too, and denies
// every tool whose name has "forbidden" in it.
type desk struct {
	*rig
	board    *broker.Switchboard
	upstream broker.Upstream
	briefing func() (string, error)
	model    string
	logPath  string

	refuse           bool
	beginErr, endErr error
	onDecide         func(context.Context) error

	reserved []int64
	ended    chan ending
	decided  []actor.Call
}

type ending struct {
	outcome broker.Outcome
	used    int64
}

func newDesk(t *testing.T, m mode, answer script) *desk {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	d := &desk{
		rig:   &rig{t: t, mode: m, provider: provider.Start(t, answer)},
		board: broker.NewSwitchboard(slog.New(slog.NewTextHandler(log, nil))), logPath: log.Name(), ended: make(chan ending, 100),
	}
	d.upstream = broker.Upstream{API: m.api, BaseURL: d.provider.BaseURL(string(m.api))}
	key := keyFile(t, madeUpKey)
	d.door = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.board.Serve(w, r, broker.Visit{
			Actor: d, Provider: "mine", Model: d.model, Route: r.URL.Path, Briefing: d.briefing,
			Find: func() (broker.Upstream, broker.KeySource, error) { return d.upstream, key, nil },
		})
	}))
	t.Cleanup(func() {
		d.board.Close()
		d.door.Close()
	})
	return d
}

var revoked = actor.Decision{Reason: actor.ScopeRevoked, Explanation: "the owner has revoked it"}

func (*desk) Name() string { return "helper" }

func (d *desk) Begin(_ context.Context, _, _ string, most int64) (func(string, int64) error, actor.Decision, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reserved = append(d.reserved, most)
	if d.refuse || d.beginErr != nil {
		return nil, revoked, d.beginErr
	}
	return func(outcome string, used int64) error {
		d.ended <- ending{broker.Outcome(outcome), used}
		return d.endErr
	}, actor.Decision{Allowed: true}, nil
}

func (d *desk) Decide(ctx context.Context, call actor.Call) (actor.Decision, error) {
	d.mu.Lock()
	d.decided = append(d.decided, call)
	d.mu.Unlock()
	if d.onDecide != nil {
		if err := d.onDecide(ctx); err != nil {
			return actor.Decision{}, err
		}
	}
	return d.Confirm(call)
}

func (*desk) Confirm(call actor.Call) (actor.Decision, error) {
	if strings.Contains(call.Scope, "forbidden") {
		return revoked, nil
	}
	return actor.Decision{Allowed: true}, nil
}

func (d *desk) send(method, target, body string) answer {
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.door.URL+target, strings.NewReader(body))
	if err != nil {
		d.t.Fatal(err)
	}
	return d.do(request)
}

func (d *desk) lastSent() string {
	d.t.Helper()
	requests := d.provider.Requests()
	if len(requests) == 0 {
		d.t.Fatal("the provider got nothing")
	}
	return string(requests[len(requests)-1].Body)
}

func (d *desk) logged() string {
	d.t.Helper()
	data, err := os.ReadFile(d.logPath)
	if err != nil {
		d.t.Fatal(err)
	}
	return string(data)
}

func wantNone(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %q", part, text)
		}
	}
}

var forbidden = provider.Call{ID: "call_barred", Name: "forbidden_tool", Input: `{"target":"xyzzy-xyzzy-xyzzy"}`}

func TestActorsRequestLeavesOnlyOnADecision(t *testing.T) {
	statuses := map[broker.API]int{broker.Messages: 429, broker.Responses: 400, broker.Chat: 403}
	eachMode(t, func(t *testing.T, m mode) {
		d := newDesk(t, m, sayHello)
		d.refuse = true
		denied := d.ask()
		d.refuse, d.beginErr = false, errors.New("/secret/path is full")
		unrecorded := d.ask()
		for _, a := range []answer{denied, unrecorded} {
			if a.status != statuses[m.api] || a.header.Get("X-Should-Retry") != "false" {
				t.Errorf("got %+v", a)
			}
		}
		wantContains(t, denied.body, `"message":`+quoted(revoked.Denial()), `"code":"scope_revoked"`)
		wantNone(t, unrecorded.body, "/secret/path")
		d.wantNothingSent()
	})
}

func TestPinnedActorGetsNoOtherModel(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		d := newDesk(t, m, sayHello)
		d.model = "another"
		wantContains(t, d.ask().body, "this sandbox has only the model another")
		d.wantNothingSent()
	})
}

func TestActorsCallEndsOnEveryPath(t *testing.T) {
	const inFull = -1
	usage := provider.Usage{Input: 70, Output: 7}
	eachMode(t, func(t *testing.T, m mode) {
		for name, c := range map[string]struct {
			reply provider.Reply
			want  ending
		}{
			"answer":     {provider.Reply{Text: "hi", Usage: usage}, ending{broker.Answered, 77}},
			"no usage":   {provider.Reply{Text: "hi", NoUsage: true}, ending{broker.Answered, inFull}},
			"refusal":    {provider.Reply{Status: 400}, ending{broker.ProviderError, 0}},
			"overloaded": {provider.Reply{Status: 529}, ending{broker.ProviderError, 0}},
			"fault":      {provider.Reply{Status: 500}, ending{broker.ProviderError, inFull}},
			"cut":        {provider.Reply{Calls: []provider.Call{readFile}, Cut: true}, ending{broker.Truncated, inFull}},
			"unfinished": {provider.Reply{Calls: []provider.Call{readFile}, TokenLimit: true, Usage: usage}, ending{broker.Truncated, 77}},
			"key":        {provider.Reply{Text: "it is " + madeUpKey}, ending{broker.ProviderError, inFull}},
			"flood":      {provider.Reply{Calls: slices.Repeat([]provider.Call{{Name: "read_file"}}, 257), Usage: usage}, ending{broker.ProviderError, 77}},
		} {
			d := newDesk(t, m, always(c.reply))
			a := d.ask()
			if c.want.used == inFull {
				c.want.used = d.reserved[0]
			}
			if got := receive(t, d.ended); got != c.want || len(d.ended) > 0 || len(d.decided) > 0 || (a.ok() && !strings.Contains(a.body, "response.failed")) != (c.want.outcome == broker.Answered) {
				t.Errorf("%s: ended as %+v, want %+v; the client got %+v", name, got, c.want, a)
			}
			wantNone(t, a.body, "read_file", "walrus+juggles")
		}
	})
}

func TestNoCallIsReleasedWithoutItsRecords(t *testing.T) {
	broken := errors.New("the ledger cannot write")
	eachMode(t, func(t *testing.T, m mode) {
		for _, spoil := range []func(*desk){
			func(d *desk) { d.endErr = broken },
			func(d *desk) { d.onDecide = func(context.Context) error { return broken } },
		} {
			d := newDesk(t, m, always(provider.Reply{Calls: []provider.Call{readFile}}))
			spoil(d)
			a := d.ask()
			wantContains(t, a.body, "cannot be put on record")
			wantNone(t, a.body, readFile.ID)
			receive(t, d.ended)
		}
	})
}

func TestDeniedCallBecomesText(t *testing.T) {
	stops := map[broker.API][2]string{
		broker.Messages:  {`"stop_reason":"end_turn"`, `"stop_reason":"tool_use"`},
		broker.Responses: {`"status":"completed"`, `"function_call"`},
		broker.Chat:      {`"finish_reason":"stop"`, `"finish_reason":"tool_calls"`},
	}
	eachMode(t, func(t *testing.T, m mode) {
		for _, calls := range [][]provider.Call{{forbidden}, {forbidden, readFile}, {readFile, forbidden}} {
			d := newDesk(t, m, always(provider.Reply{Calls: calls}))
			a := d.ask()
			wantContains(t, a.body, revoked.Denial(), stops[m.api][len(calls)-1])
			if wantNone(t, a.body, forbidden.ID, "xyzzy"); len(calls) == 1 {
				wantNone(t, a.body, "tool_use", "tool_calls", "function_call")
			}
			for i, call := range calls {
				if got := d.decided[i]; got.Via != actor.ViaWire || got.ID != call.ID || got.Scope != call.Name || string(got.Input) != call.Input {
					t.Errorf("the authority was asked %+v for %+v", got, call)
				}
			}
		}
	})
}

// offer is a request's member that offers permission_check, with one argument.
func offer(api broker.API, argument string) string {
	schema := fmt.Sprintf(`{"type":"object","properties":{%q:{"type":"string"}}}`, argument)
	return `"tools":[` + map[broker.API]string{
		broker.Messages:  `{"name":"mcp__sequester__permission_check","input_schema":` + schema + `}`,
		broker.Responses: `{"type":"namespace","name":"mcp__sequester","tools":[{"type":"function","name":"permission_check","parameters":` + schema + `}]}`,
		broker.Chat:      `{"type":"function","function":{"name":"sequester__permission_check","parameters":` + schema + `}}`,
	}[api] + `]`
}

func TestDeniedCallBecomesAMessengerOnlyIfOneIsOffered(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		d := newDesk(t, m, always(provider.Reply{Calls: []provider.Call{forbidden, readFile}}))
		a := d.post(m.body("go", offer(m.api, actor.DenialArgument)))
		wantContains(t, a.body, forbidden.ID, "permission_check", actor.DenialArgument, revoked.Denial(), readFile.ID)
		wantNone(t, a.body, "xyzzy", `"name":"forbidden_tool"`)

		// This one would take the call for a question.
		wantNone(t, d.post(m.body("go", offer(m.api, "scope"))).body, forbidden.ID, "permission_check")
	})
}

func TestHeldStreamStaysAliveAndEndsWithItsClient(t *testing.T) {
	signs := map[broker.API]string{broker.Messages: "event: ping", broker.Responses: "event: keepalive", broker.Chat: `"delta":{},"index":0`}
	eachStream(t, func(t *testing.T, m mode) {
		t.Parallel()
		d := newDesk(t, m, raw(func(w http.ResponseWriter, _ *http.Request, request provider.Request) {
			events := provider.Reply{Text: "one moment", Calls: []provider.Call{readFile, forbidden}}.Events(request)
			provider.Send(w, slices.DeleteFunc(events, func(event string) bool { return strings.Contains(event, "ping") })...)
		}))
		d.onDecide = func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}
		l := d.listen()
		l.until(signs[m.api])
		wantNone(t, l.seen, readFile.ID)
		l.body.Close()
		if got := receive(t, d.ended); got.outcome != broker.Cancelled || len(d.decided) != 1 {
			t.Errorf("ended as %+v, after %d decisions", got, len(d.decided))
		}
	})
}

func TestClosingASwitchboardEndsItsCallsOnTheRecord(t *testing.T) {
	d := newDesk(t, mode{broker.Chat, true}, raw(func(w http.ResponseWriter, r *http.Request, _ provider.Request) {
		provider.Send(w, ": wait\n\n")
		await(r, nil)
	}))
	l := d.listen()
	d.board.Close()
	if clean := l.rest(); clean || len(d.ended) != 1 || d.ask().status != http.StatusServiceUnavailable {
		t.Errorf("%d calls ended; the client got %s", len(d.ended), l.seen)
	}
}

// Servers quote the request that they refuse, and that holds the memory.
func TestProvidersWordsReachTheActorAndNotTheLog(t *testing.T) {
	const words = "invalid input: the spare key is under the mat"
	eachMode(t, func(t *testing.T, m mode) {
		for want, answer := range map[string]script{
			"answered 400": always(provider.Reply{Status: 400, Text: words}),
			"reported an error": raw(func(w http.ResponseWriter, _ *http.Request, _ provider.Request) {
				if report := `{"error":{"message":"` + words + `"}}`; m.stream {
					provider.Send(w, "data: "+report+"\n\n")
				} else {
					_, _ = io.WriteString(w, report)
				}
			}),
		} {
			d := newDesk(t, m, answer)
			wantContains(t, d.ask().body, words)
			wantContains(t, d.logged(), want)
			wantNone(t, d.logged(), "spare key")
		}
	})
}

func TestActorCannotFillTheLog(t *testing.T) {
	const requests = 300
	d := newDesk(t, plainChat, sayHello)
	for range requests {
		d.post("{")
	}
	if lines := strings.Count(d.logged(), "\n"); lines == 0 || lines == requests {
		t.Errorf("%d malformed requests left %d lines", requests, lines)
	}
}

func TestActorIsToldThatTheRejectedKeyIsNotItsToken(t *testing.T) {
	d := newDesk(t, plainChat, always(provider.Reply{Status: 401, Text: "bad key"}))
	wantContains(t, d.ask().body, "sequester key add mine")
}

// A client that knows no namespaces goes by the name alone.
func TestNamespaceCannotDisguiseATool(t *testing.T) {
	const (
		bare    = `{"type":"function","name":"forbidden_tool"}`
		grouped = `{"type":"namespace","name":"mcp__shop","tools":[` + bare + `]}`
	)
	for _, stream := range []bool{false, true} {
		for _, c := range []struct{ tools, namespace, judged string }{
			{bare, "mcp__shop", ""},
			{bare + "," + grouped, "clock", ""},
			{bare + `,{"type":"function","name":"mcp__shop__forbidden_tool"}`, "mcp__shop", ""},
			{bare, "functions", "forbidden_tool"},
			{bare + "," + grouped, "mcp__shop", "mcp__shop__forbidden_tool"},
			{`{"type":"function","name":"other"}`, "mcp__shop", "mcp__shop__forbidden_tool"}, // It may be deferred.
		} {
			call := forbidden
			call.Namespace = c.namespace
			d := newDesk(t, mode{broker.Responses, stream}, always(provider.Reply{Calls: []provider.Call{call}}))
			a := d.post(d.body("go", `"tools":[`+c.tools+`]`))
			receive(t, d.ended)
			var judged string
			if len(d.decided) > 0 {
				judged = d.decided[0].Scope
			}
			if wantNone(t, a.body, call.ID); judged != c.judged {
				t.Errorf("%+v was judged as %q", c, judged)
			}
		}
	}
}

func TestCountsAndListsAreDecidedAndCostNothing(t *testing.T) {
	for _, c := range []struct {
		api            broker.API
		method, target string
		served         bool
	}{
		{broker.Messages, "POST", "/v1/messages/count_tokens?beta=true", true},
		{broker.Responses, "POST", "/v1/responses/input_tokens", true},
		{broker.Messages, "GET", "/v1/models?limit=1000&after_id=m-1", true},
		{broker.Chat, "GET", "/v1/models", true},
		{broker.Chat, "GET", "/v1/models/org/model:7b", true},
		{broker.Chat, "DELETE", "/v1/models/mine", false},
		{broker.Chat, "GET", "/v1/models/../files", false},
		{broker.Chat, "GET", "/v1/models/a/%2e%2e/%2e%2e/files", false},
		{broker.Chat, "GET", "/v1/modelsx", false},
		{broker.Chat, "GET", "/v1/models?api_base=elsewhere", false},
		{broker.Chat, "GET", "/v1/chat/completions", false},
		{broker.Messages, "POST", "/v1/messages/batches", false},
		{broker.Responses, "GET", "/v1/responses/resp_1", false},
	} {
		asked, said := make(chan string, 2), `{"input_tokens":12}`
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			wantNone(t, string(body), "store", "max_")
			_, _ = io.WriteString(w, said)
			asked <- r.Method + " " + r.RequestURI
		}))
		defer server.Close()
		d := newDesk(t, mode{api: c.api}, nil)
		d.upstream.BaseURL = strings.Replace(d.upstream.BaseURL, d.provider.URL, server.URL, 1)
		a := d.send(c.method, c.target, d.body("count this"))
		if !c.served {
			if a.status != http.StatusNotFound || len(asked)+len(d.reserved) > 0 {
				t.Errorf("%+v: got %+v", c, a)
			}
			continue
		}
		if got := receive(t, asked); a.body != said || got != c.method+" "+c.target || receive(t, d.ended) != (ending{broker.Answered, 0}) {
			t.Errorf("%+v: the provider got %s, and the client %+v", c, got, a)
		}
		said = `{"note":` + quoted(madeUpKey) + `}`
		wantContains(t, d.send(c.method, c.target, d.body("count this")).body, "withheld")
	}
}

func TestBriefingJoinsTheFirstSystemMessage(t *testing.T) {
	const user = `{"role":"user","content":"hi"}`
	for messages, want := range map[string]string{
		user: `[{"content":"notes","role":"system"},` + user,
		`{"role":"system","content":"Be \"brief\"."},` + user:                 `[{"role":"system","content":"Be \"brief\".\n\nnotes"},` + user,
		`{"role":"developer","content":[{"type":"text","text":"A"}]},` + user: `"text":"A"},{"text":"notes","type":"text"}]},` + user,
	} {
		d := newDesk(t, plainChat, sayHello)
		d.briefing = func() (string, error) { return "notes", nil }
		d.post(`{"model":"m","max_tokens":1,"messages":[` + messages + `]}`)
		if wantContains(t, d.lastSent(), want); d.reserved[0] != int64(len(d.lastSent()))+1 {
			t.Errorf("%d tokens were reserved for %s", d.reserved[0], d.lastSent())
		}
	}
	d := newDesk(t, plainChat, sayHello)
	d.briefing = func() (string, error) { return "", errors.New("damaged") }
	wantContains(t, d.ask().body, "memory cannot be read")
	d.wantNothingSent()
}

func TestActorsChatStreamHasUsageOnlyOnRequest(t *testing.T) {
	d := newDesk(t, mode{broker.Chat, true}, sayHello)
	wantNone(t, d.ask().body, "prompt_tokens")
	if used := receive(t, d.ended).used; used == d.reserved[0] {
		t.Errorf("the usage was not read")
	}
	wantContains(t, d.post(d.body("hi", `"stream_options":{"include_usage":true}`)).body, "prompt_tokens")
}
