package api

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/tilelog"
	"github.com/sequester/sequester/internal/testkit/tlscert"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// scriptedJobs counts what would have changed a real service. The tests of the
// whole daemon are in cmd/sequester.
type scriptedJobs struct {
	changes, watching atomic.Int32
	events            chan wire.Job
	file              []byte
}

func (*scriptedJobs) Info(caller wire.Caller) wire.Info { return wire.Info{Caller: caller} }

func (j *scriptedJobs) Upload(_ context.Context, _ wire.Caller, kind wire.UploadKind, r io.Reader) (wire.Upload, error) {
	size, err := io.Copy(io.Discard, r)
	if err != nil {
		return wire.Upload{}, fmt.Errorf("store the upload: %s", err.Error())
	}
	j.changes.Add(1)
	return wire.Upload{Kind: kind, Size: size}, nil
}

func (j *scriptedJobs) Submit(_ context.Context, caller wire.Caller, s wire.Submit, key string) (wire.Job, bool, error) {
	j.changes.Add(1)
	return wire.Job{ID: "j", Submitter: caller.Name, Repository: s.Repository}, key != "seen", nil
}

func (*scriptedJobs) Get(_ wire.Caller, id string) (wire.Job, error) {
	if id != "j" {
		return wire.Job{}, problem.Input("job: %w", wire.ErrNotFound).Hint("list them")
	}
	return wire.Job{ID: id}, nil
}

func (*scriptedJobs) List(wire.Caller, wire.Query) (wire.Page, error) { return wire.Page{}, nil }

func (j *scriptedJobs) Cancel(_ wire.Caller, id string) (wire.Job, error) {
	j.changes.Add(1)
	return wire.Job{ID: id}, nil
}

func (j *scriptedJobs) File(wire.Caller, string, string) ([]byte, error) { return j.file, nil }

func (j *scriptedJobs) Watch(ctx context.Context, _ wire.Caller, id string) (iter.Seq[wire.Job], error) {
	return func(yield func(wire.Job) bool) {
		j.watching.Add(1)
		defer j.watching.Add(-1)
		events := j.events
		if id == "queued" {
			events = nil
			if !yield(wire.Job{ID: id, State: wire.Queued}) {
				return
			}
		}
		for {
			select {
			case job := <-events:
				if !yield(job) || id != "" && job.State.Final() {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}, nil
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// bench is a server on a socket and on loopback, before or after its start.
type bench struct {
	testing.TB
	options Options
	limits  limits
	jobs    *scriptedJobs
	log     lockedBuffer

	server *Server
	// pipes, if set, stand in for the network.
	pipes *pipes
	// operator is a token.
	operator string
	stop     context.CancelFunc
	stopped  chan struct{}
}

func newBench(t testing.TB) *bench {
	b := &bench{TB: t, limits: defaultLimits(), jobs: &scriptedJobs{events: make(chan wire.Job)}}
	// No time runs out, however slow the machine. For that, see onFakeClock.
	b.limits.Patience, b.limits.Idle, b.limits.heartbeat, b.limits.recheck, b.limits.Linger = time.Hour, time.Hour, time.Hour, time.Hour, time.Millisecond
	state, err := os.MkdirTemp("", "api") // Short enough to dial.
	b.must(err)
	t.Cleanup(func() { b.must(os.RemoveAll(state)) })
	page := http.NewServeMux()
	page.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "page") })
	b.options = Options{
		Jobs: b.jobs, Log: tilelog.New(3).Files, State: home.State(state), Metrics: page, Console: page, Ready: func() error { return nil },
		Serve:  &config.Serve{Socket: filepath.Join(state, "s"), Listen: "127.0.0.1:0", MaxUpload: 1 << 20},
		Logger: slog.New(slog.NewTextHandler(&b.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	return b
}

func (b *bench) withTLS(names ...string) *bench {
	pair := tlscert.New(b, names...)
	b.options.Serve.TLSCert, b.options.Serve.TLSKey = pair.CertFile, pair.KeyFile
	return b
}

// overBoth runs a test without TLS and with it.
func overBoth(t *testing.T, test func(*bench)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { t.Parallel(); test(newBench(t)) })
	t.Run("tls", func(t *testing.T) { t.Parallel(); test(newBench(t).withTLS()) })
}

func (b *bench) start() *bench {
	b.Helper()
	var err error
	b.server, err = listen(b.options, b.limits)
	b.must(err)
	if b.pipes != nil {
		b.server.Close()
		b.server.listeners = b.server.listeners[:1]
		b.server.listeners[0].Listener = b.pipes
	}
	var ctx context.Context
	ctx, b.stop = context.WithCancel(context.Background())
	b.stopped = make(chan struct{})
	go func() {
		defer close(b.stopped)
		if err := b.server.Serve(ctx); err != nil {
			b.Error(err)
		}
	}()
	b.Cleanup(func() {
		b.stop()
		<-b.stopped
		if log := b.log.String(); strings.Contains(log, "sqtr_") {
			b.Errorf("a token is in the log:\n%s", log)
		}
	})
	b.operator = b.token("ci", wire.Operator)
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) eventually(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (b *bench) token(name string, role wire.Role) string {
	b.Helper()
	made, err := b.server.tokens.Create(wire.TokenRequest{Name: name, Role: role})
	b.must(err)
	return made.Secret
}

func (b *bench) revoke(name string) {
	b.Helper()
	_, err := b.server.tokens.Revoke(name)
	b.must(err)
}

func (b *bench) wantNoChange() {
	b.Helper()
	if n := b.jobs.changes.Load(); n != 0 {
		b.Errorf("%d changes were made", n)
	}
}

func (b *bench) address() string {
	_, address, _ := strings.Cut(b.server.url, "://")
	return address
}

func bearer(token string) string { return "Authorization: Bearer " + token }

const asJSON = "Content-Type: application/json"

// text writes out a request. It adds Host and Content-Length unless they are given.
func text(line, body string, header ...string) string {
	has := func(name string) bool {
		return slices.ContainsFunc(header, func(h string) bool { return strings.HasPrefix(h, name) })
	}
	lines := append([]string{line + " HTTP/1.1"}, header...)
	if !has("Host:") {
		lines = append(lines, "Host: localhost")
	}
	if body != "" && !has("Content-Length:") && !has("Transfer-Encoding:") {
		lines = append(lines, fmt.Sprint("Content-Length: ", len(body)))
	}
	return strings.Join(lines, "\r\n") + "\r\n\r\n" + body
}

// peer is a client that can break the protocol.
type peer struct {
	net.Conn
	b      *bench
	reader *bufio.Reader
}

func (b *bench) connect(network, address string, secure bool) *peer {
	b.Helper()
	dial := net.Dial
	if b.pipes != nil {
		dial = b.pipes.dial
	}
	conn, err := dial(network, address)
	b.must(err)
	b.must(conn.SetDeadline(time.Now().Add(5 * time.Minute)))
	b.Cleanup(func() { _ = conn.Close() })
	client := conn
	if secure {
		settings := tlscert.Trusting(b, b.options.Serve.TLSCert)
		settings.ServerName = "127.0.0.1"
		client = tls.Client(conn, settings)
	}
	return &peer{client, b, bufio.NewReader(client)}
}

func (b *bench) tcp() *peer { return b.connect("tcp", b.address(), b.options.Serve.TLSCert != "") }

func (b *bench) socket() *peer { return b.connect("unix", b.options.Serve.Socket, false) }

func (p *peer) send(text string) *peer {
	_, _ = io.WriteString(p, text) // The server may have answered and hung up.
	return p
}

type reply struct {
	*http.Response
	b *bench
}

func (p *peer) reply() reply {
	p.b.Helper()
	response, err := http.ReadResponse(p.reader, nil) //nolint:bodyclose // It ends with the connection.
	p.b.must(err)
	return reply{response, p.b}
}

func (p *peer) ask(line, body string, header ...string) reply {
	p.b.Helper()
	return p.send(text(line, body, header...)).reply()
}

// wants demands a status and some text, and that a failure be a whole problem.
func (r reply) wants(status int, part string) string {
	r.b.Helper()
	body, err := io.ReadAll(r.Body)
	r.b.must(err)
	if r.StatusCode != status || !strings.Contains(string(body), part) {
		r.b.Errorf("%d %.500s\nwant %d with %q", r.StatusCode, body, status, part)
	}
	if r.StatusCode >= 400 {
		var p wire.Problem
		if err := wire.Unmarshal(body, &p); err != nil || r.Header.Get("Content-Type") != edge.ProblemType || p.Status != r.StatusCode || p.Detail == "" || len(p.Hints) == 0 {
			r.b.Errorf("this is no problem with a hint: %v %.500s", r.Header, body)
		}
	}
	return string(body)
}

func (r reply) into(v any) {
	r.b.Helper()
	r.b.must(json.Unmarshal([]byte(r.wants(http.StatusOK, "")), v))
}

// events returns a function that gives a stream's next event, or "" at its clean end.
func (r reply) events() func() string {
	r.b.Helper()
	if r.StatusCode != http.StatusOK || r.Header.Get("Content-Type") != eventsType {
		r.b.Fatalf("no stream: %v %s", r.Header, r.wants(http.StatusOK, ""))
	}
	lines := bufio.NewScanner(r.Body)
	return func() (event string) {
		r.b.Helper()
		for lines.Scan() && lines.Text() != "" {
			event += lines.Text() + "\n"
		}
		r.b.must(lines.Err())
		return event
	}
}

func (b *bench) wantIn(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.Errorf("%q is missing from %q", part, text)
		}
	}
}
