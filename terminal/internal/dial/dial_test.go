package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/tlscert"
	"github.com/sequester/sequester/terminal/internal/wire"
)

const frameKind, storedKind = 24203, 30624

// A script is a relay. It answers a message with texts, in which ID stands for
// the message's id, and hangs up at an empty one.
type script func(wire.Message) []string

func (s script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = ws.CloseNow() }()
	for {
		text, err := wire.Read(r.Context(), ws)
		if err != nil {
			return
		}
		m, _ := wire.Parse(text)
		if m.Label == wire.Close {
			continue
		}
		for _, answer := range s(m) {
			answer = strings.Replace(answer, "ID", m.ID+m.Event.ID, 1)
			if answer == "" || ws.Write(r.Context(), websocket.MessageText, []byte(answer)) != nil {
				return
			}
		}
	}
}

func always(answers ...string) script { return func(wire.Message) []string { return answers } }

func serve(t *testing.T, relay http.Handler) string {
	server := httptest.NewServer(relay)
	t.Cleanup(server.Close)
	return "ws" + strings.TrimPrefix(server.URL, "http")
}

func connect(t *testing.T, relay http.Handler) *Conn {
	t.Helper()
	c, err := Relay(t.Context(), serve(t, relay), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

const end = `["EOSE","ID"]`

func event(kind int, content string) string {
	return fmt.Sprintf(`["EVENT","ID",{"kind":%d,"content":%q}]`, kind, content)
}

func numbered(n int) (events []string) {
	for i := range n {
		events = append(events, event(storedKind, fmt.Sprint(i)))
	}
	return events
}

var stored = nostr.Filter{Kinds: []int{storedKind}}

func TestQueryFailsUnlessTheRelayEndsIt(t *testing.T) {
	one := event(storedKind, "x")
	var heavy []string
	for range 80 {
		heavy = append(heavy, event(storedKind, strings.Repeat("x", 60<<10)))
	}
	for name, c := range map[string]struct {
		answers []string
		want    string
	}{
		"hangs up":          {[]string{one, ""}, "connection was lost"},
		"closes it":         {[]string{one, `["CLOSED","ID","no\u001b[2J"]`, end}, "refused: no"},
		"ends another":      {[]string{one, `["EOSE","other"]`, ""}, "connection was lost"},
		"says OK":           {[]string{one, `["OK","ID",true,""]`, ""}, "connection was lost"},
		"sends too many":    {append(numbered(maxAnswerEvents+1), end), "too large"},
		"sends too much":    {append(heavy, end), "too large"},
		"never ends a word": {[]string{strings.Repeat("x", 5<<20), end}, "connection was lost"},
	} {
		events, err := connect(t, always(c.answers...)).Query(t.Context(), stored)
		if events != nil || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("a relay that %s: %d events, %v", name, len(events), err)
		}
	}
}

func TestSlowQueryFailsAndLeavesTheConnectionWhole(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := connect(t, script(func(wire.Message) []string {
		if ctx.Err() == nil {
			cancel()
			return nil
		}
		return []string{end}
	}))
	first := c.current
	if _, err := c.Query(ctx, stored); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if _, err := c.Query(t.Context(), stored); err != nil || c.current != first {
		t.Fatalf("%v, or it connected again", err)
	}
}

func TestBadMessagesAreDroppedCountedAndNotLogged(t *testing.T) {
	var logged strings.Builder
	for _, logger := range []*log.Logger{log.Default(), nostr.InfoLogger} {
		defer logger.SetOutput(logger.Writer())
		logger.SetOutput(&logged)
	}
	bad := []string{
		"{", `["EVENT","ID",7]`, event(frameKind, "unasked"), event(storedKind, strings.Repeat("x", wire.MaxMessage)),
		`["EVENT","ID",{"kind":30624,"tags":[` + strings.Repeat("[],", 3000) + `[]]}]`,
	}
	c := connect(t, always(append(bad, `["NOTICE","hello"]`, event(storedKind, "good"), end)...))
	events, err := c.Query(t.Context(), stored)
	if err != nil || len(events) != 1 || events[0].Content != "good" || c.Drops() != uint64(len(bad)) || logged.Len() > 0 {
		t.Fatalf("%d events, %v, %d drops, logged %q", len(events), err, c.Drops(), logged.String())
	}
}

func TestSubscriberGetsEventsInOrderUpToItsBacklog(t *testing.T) {
	c := connect(t, always(append(numbered(backlog+10), end)...))
	events := c.Subscribe(t.Context(), stored)
	c.Close()
	n := 0
	for event := range events {
		if event.Content != fmt.Sprint(n) {
			t.Fatalf("event %d is %s", n, event.Content)
		}
		n++
	}
	if n != backlog || c.Drops() != 10 {
		t.Fatalf("%d events, %d drops", n, c.Drops())
	}
	if _, err := c.Query(t.Context(), stored); err == nil {
		t.Fatal("a closed connection was made again")
	}
}

func TestSubscriptionOutlivesItsConnection(t *testing.T) {
	var tries atomic.Int32
	c := connect(t, script(func(wire.Message) []string {
		return [][]string{{end, ""}, {end, `["CLOSED","ID","busy"]`}, {end, event(storedKind, "back")}}[tries.Add(1)-1]
	}))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	events := c.Subscribe(ctx, stored)
	if event := <-events; event.Content != "back" {
		t.Fatalf("got %v after %d tries", event, tries.Load())
	}
	cancel()
	if _, open := <-events; open {
		t.Fatal("the subscription outlived its context")
	}
}

func TestPublishWaitsForOKExceptForFrames(t *testing.T) {
	for answer, accepted := range map[string]bool{
		`["OK","ID",true,""]`: true, `["OK","ID",true]`: true, `["OK","ID",false,"duplicate: have it"]`: true,
		`["OK","ID",false,"blocked: no"]`: false, `["OK","other",true,""]`: false, end: false,
	} {
		answers := []string{answer}
		if !accepted {
			answers = append(answers, "")
		}
		if err := connect(t, always(answers...)).Publish(t.Context(), nostr.Event{ID: "1", Kind: storedKind}); (err == nil) != accepted {
			t.Errorf("after %s: %v", answer, err)
		}
	}
	err := connect(t, always(`["OK","",false,"too old"]`)).Publish(t.Context(), nostr.Event{ID: "1", Kind: storedKind})
	if err == nil || !strings.Contains(err.Error(), "too old") {
		t.Errorf("after a refusal that names no event: %v", err)
	}
	heard := make(chan string, 1)
	c := connect(t, script(func(m wire.Message) []string { heard <- m.Event.Content; return nil }))
	if err := c.Publish(t.Context(), nostr.Event{Kind: frameKind, Content: "last"}); err != nil {
		t.Fatal(err)
	}
	if c.Close(); <-heard != "last" {
		t.Fatal("the frame was changed")
	}
}

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for address, good := range map[string]bool{
		"ws://127.0.0.1:1": true, "ws://[::1]:1/relay": true, "WS://LocalHost:1": true, "wss://relay.example": true,
		"ws://relay.example": false, "ws://192.0.2.1": false, "ws://127.0.0.1.example": false, "ws://0.0.0.0": false,
		"https://relay.example": false, "wss://me:word@relay.example": false, "wss://": false, "relay.example": false,
	} {
		if err := CheckURL(address); (err == nil) != good || err != nil && !problem.IsInput(err) {
			t.Errorf("%s: %v", address, err)
		}
	}
	if loopbackOnly("tcp", "192.0.2.1:80", nil) == nil {
		t.Error("localhost may resolve to any address")
	}
}

func TestNoRedirectOrProxyIsFollowed(t *testing.T) {
	url := serve(t, http.RedirectHandler(serve(t, always(end)), http.StatusTemporaryRedirect))
	if _, err := Relay(t.Context(), url, ""); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("a redirect: %v", err)
	}
	if connect(t, always(end)).client.Transport.(*http.Transport).Proxy != nil {
		t.Error("the environment can name a proxy")
	}
}

func TestTLSTrustsTheCAFile(t *testing.T) {
	pair := tlscert.New(t)
	certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(always(end))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for file, trusted := range map[string]bool{pair.CertFile: true, "": false, tlscert.New(t).CertFile: false, pair.KeyFile: false} {
		c, err := Relay(t.Context(), "wss"+strings.TrimPrefix(server.URL, "https"), file)
		if err == nil {
			c.Close()
		}
		if (err == nil) != trusted {
			t.Errorf("with %q: %v", file, err)
		}
	}
}
