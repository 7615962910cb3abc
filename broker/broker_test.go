package broker_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestAnsweredCallIsRelayedAndRecorded(t *testing.T) {
	reply := provider.Reply{Text: "let me look", Calls: []provider.Call{readFile}, Usage: provider.Usage{Input: 30, Output: 7}}
	eachMode(t, func(t *testing.T, m mode) {
		r := newRig(t, m, always(reply))
		got := r.post(m.body("line one\n<é>"))

		sent := r.provider.Requests()[0]
		want := reply.JSON(sent)
		if m.stream {
			want = strings.Join(reply.Events(sent), "")
		}
		if !got.ok() || got.body != want {
			t.Fatalf("client got %+v\nwant %s", got, want)
		}
		settled := broker.Event{
			Call: 1, Stage: broker.Settled, Outcome: broker.Answered, Status: 200,
			RequestSHA256: fmt.Sprintf("%x", sha256.Sum256(sent.Body)), ResponseSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(want))),
			Usage: broker.Usage{Input: 30, Output: 7}, Output: true,
		}
		events := r.recorded()
		if len(events) != 2 || events[0].Stage != broker.Sent || events[0].RequestSHA256 != settled.RequestSHA256 ||
			!reflect.DeepEqual(events[0].Texts, []string{"line one\n<é>"}) || !reflect.DeepEqual(events[1], settled) {
			t.Errorf("events = %+v\nwant a Sent and %+v", events, settled)
		}
		call := broker.ToolCall{Call: 1, ID: readFile.ID, Name: readFile.Name, Input: []byte(readFile.Input)}
		if calls := r.gatedCalls(); !reflect.DeepEqual(calls, []broker.ToolCall{call}) {
			t.Errorf("the gate saw %+v", calls)
		}
		spend := broker.Spend{
			Requests: 1, Bytes: int64(len(sent.Body) + len(want)), InputTokens: 30, OutputTokens: 7, OutputCap: broker.CapSent,
		}
		if got := r.broker.Spend(); got != spend {
			t.Errorf("spend = %+v, want %+v", got, spend)
		}
	})
}

func TestOnlyListedHeadersCross(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		r := newRig(t, m, func(request provider.Request) provider.Reply {
			return provider.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Set-Cookie", "session=1")
				w.Header().Set("X-Seen-Key", madeUpKey)
				w.Header().Set("Content-Type", "text/event-stream; key="+quoted(madeUpKey))
				if reply := (provider.Reply{Text: "hi"}); m.stream {
					fmt.Fprint(w, strings.Join(reply.Events(request), ""))
				} else {
					fmt.Fprint(w, reply.JSON(request))
				}
			}}
		})
		request := r.request(m.body("hi"))
		for _, name := range []string{"Authorization", "X-Api-Key", "Cookie", "Openai-Organization", "X-Http-Method-Override", "User-Agent"} {
			request.Header.Set(name, "from-the-client")
		}
		request.Header.Set("Accept-Encoding", "zstd")
		request.Header.Set("Anthropic-Beta", "brand-new-2027-01-01, mcp-client-2025-11-20,Not A Flag,other")
		request.Header.Set("X-Openai-Internal-Codex-Responses-Lite", "true")
		got := r.do(request)

		want := http.Header{"Content-Type": {"application/json"}, "Accept-Encoding": {"identity"}, "User-Agent": {"sequester"}}
		switch m.api {
		case broker.Messages:
			want.Set("X-Api-Key", madeUpKey)
			want.Set("Anthropic-Version", "2023-06-01")
			want.Set("Anthropic-Beta", "brand-new-2027-01-01,other")
		case broker.Responses:
			want.Set("X-Openai-Internal-Codex-Responses-Lite", "true")
			fallthrough
		default:
			want.Set("Authorization", "Bearer "+madeUpKey)
		}
		sent := r.provider.Requests()[0].Header
		sent.Del("Content-Length")
		if !reflect.DeepEqual(sent, want) {
			t.Errorf("the provider got %v\nwant %v", sent, want)
		}
		for name := range maps.Keys(got.header) {
			if !slices.Contains([]string{"Content-Type", "Content-Length", "Cache-Control", "Date"}, name) {
				t.Errorf("the client got %s", name)
			}
		}
		if !got.ok() {
			t.Errorf("client got %+v", got)
		}
		r.wantNoKey(got)
	})
}

func TestOtherRoutesAndEnvelopesAreRefused(t *testing.T) {
	m := mode{api: broker.Messages}
	tests := []struct {
		method, target, header, value string
		status                        int
	}{
		{"POST", "/v1/files", "X-Api-Key", "the-clients-own", 404},
		{"POST", "/v1/messages/batches", "", "", 404},
		{"POST", "/v1/messages/count_tokens?beta=true", "", "", 404},
		{"POST", "/v1/messages/../files", "", "", 404},
		{"POST", "/v1%2Fmessages", "", "", 404},
		{"POST", "/v1/responses", "", "", 404},
		{"GET", "/v1/messages", "Upgrade", "websocket", 404},
		{"POST", "/v1/messages", "Upgrade", "h2c", 400},
		{"POST", "/v1/messages?model=other", "", "", 400},
		{"POST", "/v1/messages?beta=true&x=1", "", "", 400},
		{"POST", "/v1/messages", "Content-Encoding", "gzip", 415},
	}
	r := newRig(t, m, sayHello)
	for _, test := range tests {
		request, err := http.NewRequest(test.method, r.door.URL+test.target, strings.NewReader(m.body("hi")))
		if err != nil {
			t.Fatal(err)
		}
		if test.header != "" {
			request.Header.Set(test.header, test.value)
		}
		outcome := broker.BadRequest
		if test.status == http.StatusNotFound {
			outcome = broker.NoRoute
		}
		if got := r.do(request); got.status != test.status || r.wantLast(broker.Refused, outcome).Status != test.status {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
	r.wantNothingSent()

	request := r.request(m.body("hi"))
	request.URL.RawQuery, request.Host = "beta=true", "elsewhere.invalid"
	if got := r.do(request); !got.ok() || r.provider.Requests()[0].Target != "/v1/messages?beta=true" {
		t.Errorf("the query that Claude Code sends: got %+v", got)
	}
}

func TestProviderHostedFeaturesNeverLeave(t *testing.T) {
	const image = `"https://images.invalid/a.png"`
	eachMode(t, func(t *testing.T, m mode) {
		byURL := map[broker.API]string{
			broker.Messages:  `{"type":"image","source":{"type":"url","url":` + image + `}}`,
			broker.Responses: `{"type":"input_image","image_url":` + image + `}`,
			broker.Chat:      `{"type":"image_url","image_url":{"url":` + image + `}}`,
		}
		r := newRig(t, m, sayHello)
		for _, body := range []string{
			m.body("hi", `"tools":[{"type":"web_search"}]`),
			m.body("hi", `"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]`),
			m.body("hi", `"tools":[{"type":"mcp","server_url":"https://mcp.invalid"}]`),
			m.body("hi", `"mcp_servers":[{"type":"url","url":"https://mcp.invalid"}]`),
			strings.Replace(m.body("hi"), `"hi"`, "["+byURL[m.api]+"]", 1),
			strings.Replace(m.body("hi"), model, "dearer-model", 1),
		} {
			if got := r.post(body); got.status != http.StatusBadRequest {
				t.Errorf("%s: got %+v", body, got)
			}
			wantContains(t, r.wantLast(broker.Refused, broker.BadRequest).Detail, "only ")
		}
		r.wantNothingSent()
	})
}

func TestOversizedBodyIsRefused(t *testing.T) {
	r := newRig(t, plainChat, sayHello)
	body := plainChat.body("hi") + strings.Repeat(" ", 16<<20)
	for _, length := range []int64{int64(len(body)), -1} {
		request := r.request(body)
		request.ContentLength = length
		r.do(request) // the connection may break before the client reads the refusal
		if event := r.wantLast(broker.Refused, broker.BadRequest); event.Status != http.StatusRequestEntityTooLarge {
			t.Errorf("length %d: %+v", length, event)
		}
	}
	r.wantNothingSent()
}

func TestRefusalsCannotFloodTheRecord(t *testing.T) {
	r := newRig(t, plainChat, sayHello)
	var flood sync.WaitGroup
	for range 10 {
		flood.Go(func() {
			for range 25 {
				r.post(`{"model":` + quoted(strings.Repeat("long", 1000)) + `}`)
			}
		})
	}
	flood.Wait()

	events := r.recorded()
	if len(events) != 100 || !slices.ContainsFunc(events, func(e broker.Event) bool { return e.Outcome == broker.OverBudget }) {
		t.Errorf("%d events, want 100 with one that says why there are no more", len(events))
	}
	for _, event := range events {
		if len(event.Detail) > 300 {
			t.Fatalf("the client wrote a detail of %d bytes", len(event.Detail))
		}
	}
	if got := r.ask(); !got.isFinal() {
		t.Errorf("after the flood: %+v", got)
	}
	r.wantNothingSent()
}

func TestRequestIsRecordedBeforeItLeaves(t *testing.T) {
	for name, failure := range map[string]func() error{
		"error": func() error { return errors.New("disk full at /private/path") },
		"panic": func() error { panic("/private/path") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, plainChat, sayHello)
			var once sync.Once
			r.onRecord = func(broker.Event) (err error) {
				once.Do(func() { err = failure() })
				return err
			}
			for range 2 { // the recorder has recovered by the second
				if got := r.ask(); !got.isFinal() || strings.Contains(got.body, "private") {
					t.Errorf("got %+v", got)
				}
			}
			r.wantNothingSent()
			if spend := r.broker.Spend(); spend.Requests != 0 {
				t.Errorf("spend = %+v", spend)
			}
		})
	}
}

func TestReplyIsWithheldUnlessItsEndIsRecorded(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		r := newRig(t, m, always(provider.Reply{Text: "looking", Calls: []provider.Call{readFile}}))
		r.onRecord = func(event broker.Event) error {
			if event.Stage == broker.Settled {
				return errors.New("disk full")
			}
			return nil
		}
		wantNoCallAndNoEnd(t, r.ask())
		if got := r.ask(); !got.isFinal() || len(r.provider.Requests()) != 1 {
			t.Errorf("the next call got %+v", got)
		}
	})
}

func TestGateCanRefuseToolResults(t *testing.T) {
	r := newRig(t, plainChat, sayHello)
	r.onResults = func(results []broker.ToolResult) error { return fmt.Errorf("no decision on %q", results) }

	got := r.post(`{"model":"test-model","messages":[{"role":"tool","tool_call_id":"forged","content":"secret"}]}`)
	if !got.isFinal() {
		t.Errorf("got %+v", got)
	}
	wantContains(t, r.wantLast(broker.Refused, broker.Gated).Detail, `no decision on [{"forged" "secret"}]`)
	if got := r.ask(); !got.isFinal() {
		t.Errorf("a request without results must be put to the gate too, got %+v", got)
	}
	r.wantNothingSent()
}

func TestCloseEndsAndSettlesCallsInFlight(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		arrived, answers := make(chan struct{}), make(chan answer)
		r := newRig(t, m, raw(func(_ http.ResponseWriter, request *http.Request, _ provider.Request) {
			close(arrived)
			await(request, nil)
		}))
		go func() { answers <- r.ask() }()
		receive(t, arrived)

		r.broker.Close()
		if event := r.wantLast(broker.Settled, broker.Cancelled); !event.ChargedInFull || event.Output {
			t.Errorf("event = %+v", event)
		}
		if first, next := receive(t, answers), r.ask(); first.ok() || !next.isFinal() || len(r.recorded()) != 2 {
			t.Errorf("got %+v, then %+v, with %d events", first, next, len(r.recorded()))
		}
	})
}

func TestStalledClientCannotHoldUpClose(t *testing.T) {
	m := mode{broker.Chat, true}
	body := m.body("hi")
	head := fmt.Sprintf("POST /v1/chat/completions HTTP/1.1\r\nHost: door\r\nContent-Length: %d\r\n", len(body))
	tests := map[string]struct {
		request string
		stage   broker.Stage
	}{
		"never sends its body":  {head + "Expect: 100-continue\r\n\r\n", broker.Refused},
		"never reads the reply": {head + "\r\n" + body, broker.Settled},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			full := make(chan struct{})
			r := newRig(t, m, raw(func(w http.ResponseWriter, _ *http.Request, _ provider.Request) {
				defer close(full)
				floodUntilBlocked(w)
			}))
			conn, err := net.Dial("tcp", r.door.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprint(conn, test.request)
			// The first byte shows that the broker is at work on the call.
			if _, err := conn.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			if test.stage == broker.Settled {
				receive(t, full)
			}

			closed := make(chan struct{})
			go func() { r.broker.Close(); close(closed) }()
			receive(t, closed)
			if events := r.recorded(); events[len(events)-1].Stage != test.stage {
				t.Errorf("events = %+v", events)
			}
		})
	}
}

// floodUntilBlocked streams until nobody has read for a while.
func floodUntilBlocked(w http.ResponseWriter) {
	event := `data: {"padding":"` + strings.Repeat("x", 64<<10) + `"}` + "\n\n"
	w.Header().Set("Content-Type", "text/event-stream")
	for http.NewResponseController(w).SetWriteDeadline(time.Now().Add(300*time.Millisecond)) == nil {
		if _, err := fmt.Fprint(w, event); err != nil {
			return
		}
	}
}
