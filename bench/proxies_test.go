package bench

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/heap"
	"github.com/sequester/sequester/ledger"
)

// madeUpKey is as long as Anthropic's, since the search for a key costs by its length.
var madeUpKey = "made-up-" + digestOf("key", 1) + digestOf("key", 2)[:36]

// proxy is a process that stands before a provider.
type proxy struct {
	pid    int
	routes []route
}

// route is one way into a proxy.
type route struct {
	client *http.Client
	url    string
}

func (r route) post(ctx context.Context, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url+"/v1/messages", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return r.client.Do(request)
}

// upstream is a provider's URL, with the certificate to trust if that is https.
type upstream struct{ url, certFile string }

func (u upstream) env() []string {
	return []string{"ANTHROPIC_API_KEY=" + madeUpKey, "ANTHROPIC_BASE_URL=" + u.url, "SSL_CERT_FILE=" + u.certFile}
}

func bareProxy(b *testing.B, u upstream) proxy {
	program := filepath.Join(b.TempDir(), "bareproxy")
	if output, err := exec.Command("go", "build", "-o", program, "./testdata/bareproxy").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return startProxy(b, u, program, u.url)
}

// reviewBrokers is one process with the brokers of n reviews.
func reviewBrokers(b *testing.B, u upstream, n int) proxy {
	return startProxy(b, u, os.Args[0], "review-brokers", b.TempDir(), strconv.Itoa(n))
}

// startProxy runs a program that prints a line of URLs, until the benchmark ends.
func startProxy(b *testing.B, u upstream, argv ...string) proxy {
	cmd := exec.CommandContext(b.Context(), argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = u.env(), os.Stderr
	output, err := cmd.StdoutPipe()
	mustPass(b, err)
	mustPass(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // The context has killed it.
	urls, err := bufio.NewReader(output).ReadString('\n')
	mustPass(b, err)
	p, client := proxy{pid: cmd.Process.Pid}, &http.Client{Transport: &http.Transport{}}
	for _, url := range strings.Fields(urls) {
		p.routes = append(p.routes, route{client, url})
	}
	return p
}

// everydayDaemon is the real daemon, with n paired agents that may call the model.
func everydayDaemon(b *testing.B, u upstream, n int) proxy {
	d := startDaemon(b, b.TempDir(), "", u.env()...)
	b.Cleanup(func() { _ = d.cmd.Wait() }) // The context has killed it.
	p := proxy{pid: d.cmd.Process.Pid}
	for i := range n {
		client, base := d.pair(fmt.Sprint("agent", i), "model:anthropic", "tool:read_file").HTTP()
		p.routes = append(p.routes, route{client, base + "/model/anthropic"})
	}
	return p
}

// serveReviewBrokers gives each broker a server of its own, as a door does, and all one ledger.
func serveReviewBrokers(args []string) error {
	heap.Tighten() // as the daemon does
	store, err := ledger.Open(context.Background(), ledger.Options{Dir: args[0]})
	if err != nil {
		return err
	}
	n, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	for range n {
		handler, err := broker.New(reviewOptions(os.Getenv("ANTHROPIC_BASE_URL"), store))
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		go func() { log.Fatal(http.Serve(listener, handler)) }()
		fmt.Printf("http://%s ", listener.Addr())
	}
	fmt.Println()
	select {}
}

func reviewOptions(baseURL string, store *ledger.Ledger) broker.Options {
	return broker.Options{
		Upstream: broker.Upstream{API: broker.Messages, BaseURL: baseURL, Model: "m"},
		Key:      broker.KeySource{Env: "ANTHROPIC_API_KEY"}, Gate: onRecord{}, Recorder: onRecord{store},
		Budget: broker.Budget{Requests: 1e6, Bytes: 1 << 40, Tokens: 1 << 40, OutputTokens: 1000, Time: time.Hour},
	}
}

// onRecord allows everything and makes each event durable in a real ledger.
type onRecord struct{ log *ledger.Ledger }

func (onRecord) ToolCall(context.Context, broker.ToolCall) (*broker.Substitute, error) {
	return nil, nil
}

func (onRecord) ToolResults(context.Context, []broker.ToolResult) error { return nil }

func (o onRecord) Record(_ context.Context, e broker.Event) error {
	entry := fmt.Appendf(nil, "sequester/call/v1\ncall %d\nstage %s\ndetail %s\n", e.Call, e.Stage, e.RequestSHA256)
	_, err := o.log.Append(ledger.Batch{Entries: [][]byte{entry}})
	return err
}
