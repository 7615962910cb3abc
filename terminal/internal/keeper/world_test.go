package keeper

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/testkit/relays"
	"github.com/sequester/sequester/terminal/internal/dial"
	"github.com/sequester/sequester/terminal/internal/link"
	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/relay"
)

// A world is a keeper with one sandbox, behind a proxy that can make the real relay lie.
// Its gateway begins as a delegated member.
type world struct {
	*testing.T
	ctx                   context.Context
	owner, agent, gateway protocol.Key
	conn                  *dial.Conn // straight to the relay
	proxy                 *relays.Proxy
	file                  string
	date                  time.Time // of the owner's last record
	roster, delegation    nostr.Event

	keeper     *Keeper
	stop       func()
	log        bytes.Buffer // to be read after stop
	scope      protocol.Scope
	endSandbox context.CancelFunc
	obstacle   atomic.Pointer[error] // what the sandbox answers in place of a shell
	starting   func()                // called as a shell starts
	shells     chan *echo
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{
		T: t, owner: protocol.NewKey(), agent: protocol.NewKey(), gateway: protocol.NewKey(), starting: func() {},
		file: filepath.Join(t.TempDir(), "seen.json"), date: time.Now().Add(-time.Hour), shells: make(chan *echo, 16),
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	w.ctx = ctx
	r := must(relay.New(relay.Options{Owner: w.owner.Public(), Agent: w.agent.Public()}))
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	t.Cleanup(r.Close)
	url := "ws" + strings.TrimPrefix(server.URL, "http")
	w.conn, w.proxy = must(dial.New(url, "")), relays.NewProxy(t, url, 1)
	t.Cleanup(w.conn.Close)
	w.roster, w.delegation = w.enrol(w.owner, w.agent, w.gateway), w.delegate(time.Now().Add(time.Hour))
	w.start()
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start runs a keeper, and waits for its sandbox's root.
func (w *world) start() {
	life, endSandbox := context.WithCancel(context.Background())
	sandbox := Sandbox{Name: "ada", Identity: "1", Done: life.Done(), Open: w.openShell}
	conn := must(dial.New(w.proxy.URL, ""))
	k := must(New(Options{
		Key: w.agent, Owner: w.owner.Public(), Relay: conn, File: w.file, Log: slog.New(slog.NewTextHandler(&w.log, nil)),
		Sandboxes: func() ([]Sandbox, <-chan struct{}) { return []Sandbox{sandbox}, nil },
	}))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { k.Run(ctx) })
	w.keeper, w.endSandbox = k, endSandbox
	w.stop = func() {
		cancel()
		running.Wait()
		conn.Close()
	}
	w.Cleanup(w.stop)
	w.await("a root", func() bool {
		roots := w.roots()
		if len(roots) == 1 {
			w.scope = must(protocol.ReadRoot(roots[0], time.Now())).Scope
		}
		return len(roots) == 1 && len(k.memory.members()) > 0
	})
}

func (w *world) roots() []nostr.Event {
	return must(w.conn.Query(w.ctx, protocol.RootFilter(w.agent.Public(), "ada")))
}

func (w *world) await(what string, done func() bool) {
	w.Helper()
	for !done() {
		if !wait(w.ctx, 10*time.Millisecond, nil) {
			w.Fatalf("waited in vain for %s; status: %+v", what, w.keeper.Status())
		}
	}
}

func (w *world) publish(event nostr.Event) nostr.Event {
	w.Helper()
	if err := w.conn.Publish(w.ctx, event); err != nil {
		w.Fatal(err)
	}
	return event
}

func (w *world) nextDate() time.Time {
	w.date = w.date.Add(time.Second)
	return w.date
}

func (w *world) enrol(keys ...protocol.Key) nostr.Event {
	var members []protocol.PublicKey
	for _, key := range keys {
		members = append(members, key.Public())
	}
	return w.publish(must(protocol.NewRoster(w.owner, protocol.Channel(w.agent.Public()), members, w.nextDate())).Event)
}

func (w *world) delegate(until time.Time) nostr.Event {
	return w.publish(must(protocol.NewDelegation(w.owner, protocol.Channel(w.agent.Public()), w.gateway.Public(), until, w.nextDate())).Event)
}

func (w *world) revoke(by protocol.Key, id string) {
	w.publish(must(protocol.NewRevocation(by, w.scope, id, time.Now())).Event)
}

func (w *world) newRequest(by protocol.Key) protocol.Request {
	return must(protocol.NewRequest(by, w.scope, time.Now().Add(time.Minute), time.Now()))
}

func (w *world) ask() protocol.Request {
	request := w.newRequest(w.gateway)
	w.publish(request.Event)
	return request
}

// approve returns once the keeper has the grant.
func (w *world) approve(by protocol.Key, request protocol.Request, lasts time.Duration) protocol.Grant {
	grant := must(protocol.NewGrant(by, request, time.Now().Add(lasts), time.Now()))
	w.publish(grant.Event)
	w.awaitGrant(grant)
	return grant
}

func (w *world) awaitGrant(grant protocol.Grant) {
	w.await("the grant", func() bool {
		w.keeper.mu.Lock()
		defer w.keeper.mu.Unlock()
		return w.keeper.passes[grant.Event.ID] != nil
	})
}

func (w *world) granted() (protocol.Request, protocol.Grant) {
	request := w.ask()
	return request, w.approve(w.owner, request, time.Minute)
}

func (w *world) hide(events ...nostr.Event) {
	w.proxy.Hide(func(e nostr.Event) bool {
		return slices.ContainsFunc(events, func(hidden nostr.Event) bool { return hidden.ID == e.ID })
	})
}

// shown returns once the keeper has taken an event of the owner's, which it shows by dropping another that follows it.
func (w *world) shown(event nostr.Event) {
	before := w.keeper.Status().Drops["oversized"]
	marker := w.roster
	marker.ID, marker.Content = strings.Repeat("0", 64), "x"
	w.proxy.Inject(event)
	w.proxy.Inject(marker)
	w.await("the marker", func() bool { return w.keeper.Status().Drops["oversized"] > before })
}

func (w *world) status(grant protocol.Grant, stage protocol.Stage) (status protocol.Status) {
	w.Helper()
	w.await(string(stage), func() bool {
		events := must(w.conn.Query(w.ctx, nostr.Filter{Tags: nostr.TagMap{"d": {stage.Address(grant.Session)}}}))
		if len(events) > 0 {
			status = must(protocol.ReadStatus(events[0], time.Now()))
		}
		return len(events) > 0
	})
	return status
}

// An attach is the gateway's end. Its frames go round the relay, which would refuse some of them itself.
type attach struct {
	*link.Link
	w     *world
	claim string
}

func (w *world) attach(grant protocol.Grant) attach {
	return w.attachThrough(grant, func(event nostr.Event) { w.proxy.Inject(event) })
}

func (w *world) attachThrough(grant protocol.Grant, send func(nostr.Event)) attach {
	a := attach{w: w, claim: protocol.NewClaim()}
	a.Link = must(link.New(link.Options{
		Key: w.gateway, Peer: w.agent.Public(), Scope: grant.Scope, Grant: grant.Event.ID, Claim: a.claim,
		Send: func(_ context.Context, event nostr.Event) error { send(event); return nil },
	}))
	w.Cleanup(a.Close)
	frames := w.conn.Subscribe(w.ctx, protocol.FrameFilter(grant.Scope, w.agent.Public(), w.gateway.Public()))
	go func() {
		for event := range frames {
			a.Deliver(event)
		}
	}()
	a.send(protocol.Packet{Type: protocol.Open, Rows: 24, Cols: 80})
	return a
}

func (a attach) send(packet protocol.Packet) {
	if err := a.Send(a.w.ctx, packet); err != nil {
		a.w.Error(err)
	}
}

// next returns output, or "closed: " and the reason.
func (a attach) next() string {
	packet, err := a.Receive(a.w.ctx)
	if err != nil {
		return err.Error()
	} else if packet.Type == protocol.Close {
		return "closed: " + packet.Reason
	}
	return string(packet.Data)
}

func (a attach) expect(want string) {
	a.w.Helper()
	if got := a.next(); got != want {
		a.w.Fatalf("got %q, want %q", got, want)
	}
}

func (a attach) echoes(text string) {
	a.w.Helper()
	a.send(protocol.Packet{Type: protocol.Data, Data: []byte(text)})
	a.expect(text)
}

func (w *world) opens(grant protocol.Grant) (attach, *echo) {
	w.Helper()
	a := w.attach(grant)
	a.expect(prompt)
	return a, <-w.shells
}

func (w *world) refuses(grant protocol.Grant, reason string) {
	w.Helper()
	w.attach(grant).expect("closed: " + reason)
	if len(w.shells) > 0 {
		w.Fatal("a shell was started")
	}
}

const prompt = "$ "

// echo is a shell that repeats its input. The sandbox that gives it judges nothing.
type echo struct {
	use     Use
	reader  *io.PipeReader
	writer  *io.PipeWriter
	output  io.Reader
	in, out atomic.Int64
	size    atomic.Value
	reason  atomic.Value
	stuck   atomic.Bool
}

func (w *world) openShell(_ context.Context, use Use, rows, cols uint16) (Shell, error) {
	if err := w.obstacle.Load(); err != nil {
		return nil, *err
	}
	w.starting()
	e := &echo{use: use}
	e.reader, e.writer = io.Pipe()
	e.output = io.MultiReader(strings.NewReader(prompt), e.reader)
	w.shells <- e
	return e, e.Resize(rows, cols)
}

func (e *echo) Read(p []byte) (int, error) {
	n, err := e.output.Read(p)
	e.out.Add(int64(n))
	return n, err
}

func (e *echo) Write(p []byte) (int, error) {
	e.in.Add(int64(len(p)))
	return e.writer.Write(p)
}

func (e *echo) Resize(rows, cols uint16) error {
	e.size.Store([2]uint16{rows, cols})
	return nil
}

func (e *echo) Bytes() (in, out int64) { return e.in.Load(), e.out.Load() }

func (e *echo) Close(reason string) error {
	e.reason.CompareAndSwap(nil, reason)
	if _ = e.reader.Close(); e.stuck.Load() {
		return errors.New("a process lives on")
	}
	return nil
}
