package broker_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/testkit/provider"
)

// echoes are the forms in which a provider might repeat the key.
func echoes() map[string]string {
	var escaped strings.Builder
	for _, c := range madeUpKey {
		fmt.Fprintf(&escaped, `\u%04x`, c)
	}
	return map[string]string{
		"plain":      madeUpKey,
		"JSON":       escaped.String(),
		"URL":        url.QueryEscape(madeUpKey),
		"hex":        hex.EncodeToString([]byte(madeUpKey)),
		"base64":     base64.StdEncoding.EncodeToString([]byte(madeUpKey)),
		"base64 URL": base64.URLEncoding.EncodeToString([]byte("Bearer " + madeUpKey)),
	}
}

// wantNoKey looks for a quarter of any echo in all that left the broker.
func (r *rig) wantNoKey(got answer) {
	r.t.Helper()
	all := fmt.Sprintf("%v %+v %+v", got, r.recorded(), r.broker.Spend())
	calls := r.gatedCalls()
	for _, event := range r.recorded() {
		calls = append(calls, event.Ungated...)
	}
	for _, call := range calls {
		all += fmt.Sprintf(" %q %q %q %q", call.ID, call.Name, call.Namespace, call.Input)
	}
	all = strings.ReplaceAll(all, `\\`, `\`)
	for name, echo := range echoes() {
		for i, size := 0, len(echo)/4; i+size <= len(echo); i++ {
			if strings.Contains(all, echo[i:i+size]) {
				r.t.Fatalf("%q of the key (%s) is in: %s", echo[i:i+size], name, all)
			}
		}
	}
}

func TestKeyInAReplyIsWithheld(t *testing.T) {
	var replies []provider.Reply
	for _, echo := range echoes() {
		replies = append(replies,
			provider.Reply{Text: echo},
			provider.Reply{Text: "your key is " + echo + ", I think"},
			provider.Reply{Calls: []provider.Call{{Name: "note", Input: `{"text":"` + echo + `"}`}}},
			provider.Reply{Calls: []provider.Call{{Name: echo}}},
			provider.Reply{Calls: []provider.Call{{ID: echo, Name: "note"}}})
	}
	eachMode(t, func(t *testing.T, m mode) {
		r := newRig(t, m, func(request provider.Request) provider.Reply { return replies[request.Number-1] })
		var got answer
		for _, reply := range replies {
			next := r.ask()
			if next.ok() {
				t.Errorf("%+v was relayed", reply)
			}
			wantContains(t, r.wantLast(broker.Settled, broker.ProviderError).Detail, "holds the API key")
			got.body += next.body
		}
		r.wantNoKey(got)
	})
}

func TestKeySplitAcrossDeltasIsWithheld(t *testing.T) {
	m := mode{broker.Chat, true}
	chunk := func(delta string) string { return `data: {"choices":[{"delta":` + delta + "}]}\n\n" }
	places := map[string]func(piece string) string{
		"text": func(piece string) string { return chunk(`{"content":` + quoted(piece) + `}`) },
		"text between reasoning": func(piece string) string {
			return chunk(`{"content":` + quoted(piece) + `,"reasoning_content":"hm "}`)
		},
		"call": func(piece string) string {
			return chunk(`{"tool_calls":[{"id":"c","function":{"name":"note","arguments":` + quoted(piece) + `}}]}`)
		},
	}
	for place, event := range places {
		for name, echo := range echoes() {
			t.Run(place+","+name, func(t *testing.T) {
				r := newRig(t, m, raw(func(w http.ResponseWriter, _ *http.Request, _ provider.Request) {
					for piece := range slices.Chunk([]byte(echo), 2) {
						provider.Send(w, event(string(piece)))
					}
					provider.Send(w, `data: {"choices":[{"finish_reason":"stop"}]}`+"\n\n", "data: [DONE]\n\n")
				}))
				got := r.ask()
				// What flows is the first few bytes of the key, or the "Bearer" before it.
				if flowed := 2 * strings.Count(got.body, `"delta"`); got.ok() || flowed > len(echo)/4 {
					t.Errorf("%d of %d characters flowed: %+v", flowed, len(echo), got)
				}
				wantContains(t, r.wantLast(broker.Settled, broker.ProviderError).Detail, "holds the API key")
				r.wantNoKey(got)
			})
		}
	}
}

func TestKeyInAnErrorIsRedacted(t *testing.T) {
	forms := echoes()
	forms["masked"] = madeUpKey[:12] + "*****" + madeUpKey[len(madeUpKey)-4:]
	forms["cut short"] = madeUpKey[:20]
	forms["tail"] = madeUpKey[18:]
	for name, echo := range forms {
		for _, status := range []int{400, 401, 500} {
			t.Run(fmt.Sprint(name, ",", status), func(t *testing.T) {
				r := newRig(t, plainChat, raw(func(w http.ResponseWriter, _ *http.Request, seen provider.Request) {
					w.Header().Set("Retry-After", echo)
					w.Header().Set("Www-Authenticate", echo)
					w.WriteHeader(status)
					if seen.Number == 1 {
						fmt.Fprintf(w, `{"error":{"type":"%[1]s","code":"%[1]s","message":"bad key %[1]s given"}}`, echo)
					} else {
						fmt.Fprintf(w, "<p>bad key %s given</p>", echo)
					}
				}))
				for range 2 {
					got := r.ask()
					r.wantNoKey(got)
					want := "bad key [redacted] given"
					if status == http.StatusUnauthorized {
						want = "the API key was not accepted"
					}
					wantContains(t, got.body, want)
					wantContains(t, r.wantLast(broker.Settled, broker.ProviderError).Detail, want)
				}
			})
		}
	}
}

func TestKeyInBrokenHTTPReachesNoEventAndNoLog(t *testing.T) {
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer logFile.Close()
	defer log.SetOutput(log.Writer())
	log.SetOutput(logFile)

	for _, wire := range []string{
		madeUpKey + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\n" + madeUpKey + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + madeUpKey + "\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}" + madeUpKey,
	} {
		hungUp := make(chan struct{})
		r := newRig(t, plainChat, raw(func(w http.ResponseWriter, _ *http.Request, _ provider.Request) {
			defer close(hungUp)
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, wire)
			_, _ = conn.Read(make([]byte, 1)) // net/http logs before it hangs up
		}))
		got := r.ask()
		receive(t, hungUp)
		logged, err := os.ReadFile(logFile.Name())
		if err != nil || got.ok() {
			t.Fatalf("%v, %+v", err, got)
		}
		got.body += string(logged)
		r.wantNoKey(got)
	}
}

func TestKeyFromTheClientStaysOffTheRecord(t *testing.T) {
	r := newRig(t, plainChat, sayHello)
	r.post(`{"model":` + quoted(madeUpKey) + `}`)
	r.wantLast(broker.Refused, broker.BadRequest)
	r.wantNoKey(answer{})
}

func TestPlaceholderKeyManglesNothing(t *testing.T) {
	reply := provider.Reply{Text: "x marks the ollama in lm-studio", Calls: []provider.Call{{Name: "x", Input: `{"x":"ollama"}`}}}
	for _, key := range []string{"x", "ollama", "lm-studio"} {
		eachMode(t, func(t *testing.T, m mode) {
			r := newRig(t, m, always(reply), func(o *broker.Options) { o.Key = keyFile(t, key) })
			got, seen := r.ask(), r.provider.Requests()[0]
			if got.body != reply.JSON(seen) && got.body != strings.Join(reply.Events(seen), "") {
				t.Errorf("key %q: got %+v", key, got)
			}
		})
	}
}

func TestTextThatOnlyBeginsLikeTheKeyFlowsOn(t *testing.T) {
	eachStream(t, func(t *testing.T, m mode) {
		r := newRig(t, m, raw(func(w http.ResponseWriter, request *http.Request, seen provider.Request) {
			head, _ := splitAfter(provider.Reply{Text: "I pretend it works"}.Events(seen), "it works")
			provider.Send(w, head...)
			await(request, nil)
		}))
		client := r.listen()
		client.until("it works")
		wantContains(t, client.seen, "I pretend")
	})
}

func TestOptionalKeySendsNoCredential(t *testing.T) {
	r := newRig(t, plainChat, sayHello, func(o *broker.Options) { o.Key = broker.KeySource{Optional: true} })
	request := r.request(plainChat.body("hi"))
	request.Header.Set("Authorization", "Bearer placeholder")
	if got := r.do(request); !got.ok() || r.provider.Requests()[0].Header["Authorization"] != nil {
		t.Errorf("got %+v, and sent %v", got, r.provider.Requests())
	}
}

func TestBrokerPrintsNoKey(t *testing.T) {
	r := newRig(t, plainChat, sayHello)
	r.wantNoKey(answer{body: fmt.Sprintf("%v %+[1]v %#[1]v", r.broker)})
}

func TestReplyWithTheKeyIsNotChargedByACountThatIsNotBelieved(t *testing.T) {
	r := newRig(t, mode{broker.Chat, true}, raw(func(w http.ResponseWriter, _ *http.Request, _ provider.Request) {
		for _, piece := range madeUpKey {
			provider.Send(w, `data: {"choices":[{"delta":{"tool_calls":[{"id":"c","function":{"name":"f","arguments":`+quoted(string(piece))+"}}]}}]}\n\n")
		}
		provider.Send(w, `data: {"choices":[{"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":3,"completion_tokens":3}}`+"\n\n", "data: [DONE]\n\n")
	}))
	wantContains(t, r.post(r.body(strings.Repeat("word ", 3000))).body, "holds the API key")
	if event := r.wantLast(broker.Settled, broker.ProviderError); !event.ChargedInFull {
		t.Errorf("it was charged %+v", event.Usage)
	}
}
