package bench

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/tlscert"
)

var openStreams = flag.Int("streams", 1000, "the `number` of streams that the broker holds open")

const (
	streamsPerAgent = 25
	firstByteAfter  = time.Second // as a model reads before it writes
)

// BenchmarkBrokerStreams starts all the streams at one moment, and lets none go on until
// each is half way. It reports the peak memory of the process between clients and provider.
func BenchmarkBrokerStreams(b *testing.B) {
	for _, protocol := range []string{"HTTP/2", "HTTP/1"} {
		peak := func(name string, start func(*testing.B, upstream) proxy) (peakMB float64) {
			b.Run(name+","+strings.ReplaceAll(protocol, "/", ""), func(b *testing.B) {
				s := newStreams(*openStreams)
				p := start(b, s.startProvider(b, protocol == "HTTP/2"))
				mustPass(b, s.run(b.Context(), p.routes))
				peakMB = peakMBOf(b, p.pid)
			})
			return peakMB
		}
		var bare string
		if peakMB := peak("bare", bareProxy); peakMB > 0 {
			bare = figure(peakMB) + " MB"
		}
		report := func(what string, ours float64) {
			if ours > 0 {
				row(fmt.Sprintf("%s open streams, %s, %s: peak memory; bare reverse proxy", exact(*openStreams), what, protocol),
					figure(ours)+" MB", bare, " MB", ours, 200)
			}
		}
		report("the daemon's agents", peak("daemon", func(b *testing.B, u upstream) proxy {
			return everydayDaemon(b, u, (*openStreams+streamsPerAgent-1)/streamsPerAgent)
		}))
		report("a review's broker each", peak("reviews", func(b *testing.B, u upstream) proxy { return reviewBrokers(b, u, *openStreams) }))
	}
}

// streams are the calls of one trial. Each has its name in its request and in its reply.
type streams struct {
	total   int
	halfWay atomic.Int64
	goOn    chan struct{}
}

func newStreams(total int) *streams { return &streams{total: total, goOn: make(chan struct{})} }

// conversation is an agent's request of 128 KiB, less its start: twenty tools, and twenty
// turns that each read a file.
func conversation() string {
	var tools, turns []string
	for i := range 20 {
		tools = append(tools, fmt.Sprintf(`{"name":"tool%d","description":%q,"input_schema":{"type":"object","properties":`+
			`{"path":{"type":"string"},"limit":{"type":"integer"}},"required":["path"]}}`, i, strings.Repeat("What it does. ", 90)))
		turns = append(turns, fmt.Sprintf(`{"role":"assistant","content":[{"type":"tool_use","id":"c%d","name":"read_file","input":{"path":"a.go"}}]},`+
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c%[1]d","content":%q}]}`, i, strings.Repeat(diffLine, 126)))
	}
	return fmt.Sprintf(`"model":"m","max_tokens":16000,"stream":true,"system":%q,"tools":[%s],"messages":[{"role":"user","content":"Go on."},%s]}`,
		strings.Repeat("How to work. ", 900), strings.Join(tools, ","), strings.Join(turns, ","))
}

// halves returns the events of a stream: 100 pieces of text, and then a tool call.
func halves(name string) (first, second []string) {
	reply := provider.Reply{Text: "word word ", Calls: []provider.Call{{ID: name, Name: "read_file"}}, Usage: provider.Usage{Input: 35_000, Output: 120}}
	events := reply.Events(provider.Request{API: provider.Messages, Model: "m"})
	i := slices.IndexFunc(events, func(event string) bool { return strings.Contains(event, "text_delta") })
	text := slices.Repeat(events[i:i+2], 25)
	return slices.Concat(events[:i], text), slices.Concat(text, events[i+2:])
}

// startProvider speaks HTTP/2 over TLS, as hosted providers do, or plain HTTP/1, as local ones do.
func (s *streams) startProvider(b *testing.B, hosted bool) upstream {
	names, least := regexp.MustCompile(`^\{"metadata":\{"user_id":"(stream\d+)"`), len(conversation())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		name := names.FindSubmatch(body)
		if err != nil || name == nil || len(body) < least || hosted != (r.ProtoMajor == 2) {
			http.Error(w, "not the request that was expected", http.StatusBadRequest)
			return
		}
		first, second := halves(string(name[1]))
		time.Sleep(firstByteAfter)
		provider.Send(w, first...)
		select {
		case <-s.goOn:
			provider.Send(w, second...)
		case <-r.Context().Done():
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // A client drops the connections that it dialled in vain.
	b.Cleanup(server.Close)
	if !hosted {
		server.Start()
		return upstream{url: server.URL}
	}
	pair := tlscert.New(b)
	certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	mustPass(b, err)
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	return upstream{server.URL, pair.CertFile}
}

// run fails unless all the streams are open at once, and each brings its own reply whole.
func (s *streams) run(ctx context.Context, routes []route) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	clients, ctx := errgroup.WithContext(ctx)
	rest := conversation()
	for i := range s.total {
		name := fmt.Sprint("stream", i)
		body := fmt.Sprintf(`{"metadata":{"user_id":%q},%s`, name, rest)
		clients.Go(func() error { return s.call(ctx, routes[i%len(routes)], name, body) })
	}
	return clients.Wait()
}

func (s *streams) call(ctx context.Context, r route, name, body string) error {
	response, err := r.post(ctx, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := bufio.NewReader(response.Body)
	expect := func(events []string) error {
		for _, want := range slices.DeleteFunc(events, isPing) {
			if got, err := nextEvent(reply); got != want {
				return errors.Join(fmt.Errorf("%s (%s) has %q in place of %q", name, response.Status, got, want), err)
			}
		}
		return nil
	}
	first, second := halves(name)
	if err := expect(first); err != nil {
		return err
	}
	if s.halfWay.Add(1) == int64(s.total) {
		close(s.goOn)
	}
	if err := expect(second); err != nil {
		return err
	}
	if more, err := nextEvent(reply); !errors.Is(err, io.EOF) || more != "" {
		return errors.Join(fmt.Errorf("%s has no clean end: %q", name, more), err)
	}
	return nil
}

// nextEvent skips the comments and pings that keep a held stream alive.
func nextEvent(r *bufio.Reader) (event string, err error) {
	for err == nil && !strings.HasSuffix(event, "\n\n") {
		var line string
		if line, err = r.ReadString('\n'); line != ":\n" {
			event += line
		}
	}
	if err == nil && isPing(event) {
		return nextEvent(r)
	}
	return event, err
}

func isPing(event string) bool { return strings.HasPrefix(event, "event: ping\n") }
