package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// onFakeClock runs a test with the real time limits, without TLS and with it. The
// clock moves only while everything waits, so its readings are exact.
func onFakeClock(t *testing.T, test func(*bench)) {
	for _, secure := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t)
			t.Log("TLS:", secure)
			if b.limits, b.pipes = defaultLimits(), (&pipes{waiting: make(chan net.Conn), closed: make(chan struct{})}); secure {
				b.withTLS()
			}
			test(b)
		})
	}
}

func (b *bench) takes(want time.Duration, step func()) {
	b.Helper()
	began := time.Now()
	if step(); time.Since(began).Truncate(time.Second) != want {
		b.Errorf("it took %v, want %v", time.Since(began), want)
	}
}

func (b *bench) untilAllAreDropped() {
	b.Helper()
	b.eventually("the server hangs up", func() bool { return b.connections() == 0 && b.jobs.watching.Load() == 0 })
}

func TestSlowRequestsAreCutOff(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		auth := bearer(b.start().operator)
		trickle := func(start string) *peer {
			p := b.tcp().send(start)
			var sending sync.WaitGroup
			b.Cleanup(sending.Wait)
			sending.Go(func() {
				for err := error(nil); err == nil; _, err = p.Write([]byte("x")) {
					time.Sleep(700 * time.Millisecond)
				}
			})
			return p
		}
		const promise = "Content-Length: 1000"
		b.takes(10*time.Second, func() { trickle("GET /healthz HTTP/1.1\r\nHost: ").reply().wants(408, "headers") })
		b.takes(10*time.Second, func() { trickle(text("POST /v1/jobs", "{", auth, asJSON, promise)).reply().wants(408, "body") })
		b.takes(10*time.Second, func() { trickle(text("POST /v1/uploads?kind=git", "", auth, promise)).reply().wants(408, "body") })
		b.untilAllAreDropped()

		// A quick start earns no long pause, and a refused body is not waited for long.
		b.takes(10*time.Second, func() {
			b.tcp().ask("POST /v1/uploads?kind=git", strings.Repeat("x", 900_000), auth, "Content-Length: 1000000").wants(408, "body")
		})
		b.takes(0, func() { trickle(text("POST /v1/uploads?kind=git", "", promise)).reply().wants(401, "") })
		b.untilAllAreDropped()
		b.wantNoChange()
	})
}

func TestSteadyUploadMayTakeLong(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		const seconds = 60
		p := b.start().tcp().send(text("POST /v1/uploads?kind=git", "", bearer(b.operator), fmt.Sprint("Content-Length: ", seconds*edge.MinRate)))
		for range seconds {
			time.Sleep(time.Second)
			p.send(strings.Repeat("x", edge.MinRate))
		}
		p.reply().wants(200, fmt.Sprint(seconds*edge.MinRate))
	})
}

func TestSlowHandlerIsNotCutOff(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		b.options.Routes = []func(*Router){func(r *Router) {
			Handle(r, Op{Method: "POST", Path: "/v1/slow", Roles: wire.Roles()}, func(ctx context.Context, _ wire.Caller, _ *struct{ Body wire.Submit }) (*wire.Job, error) {
				time.Sleep(2 * time.Minute)
				return &wire.Job{}, ctx.Err()
			})
		}}
		b.start().tcp().ask("POST /v1/slow", goodSubmit, bearer(b.operator), asJSON).wants(200, "")

		// Nor does the server return while one runs.
		b.tcp().send(text("POST /v1/slow", goodSubmit, bearer(b.operator), asJSON))
		synctest.Wait()
		b.stop()
		b.takes(2*time.Minute, func() { <-b.stopped })
	})
}

func TestSilentAndIdleConnectionsAreClosed(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		// Words on an idle connection would be taken for the answer to the next request.
		closesSilently := func(p *peer) {
			if rest, err := io.ReadAll(p.reader); err != nil || len(rest) > 0 {
				b.Errorf("%q, %v", rest, err)
			}
		}
		idle := b.start().tcp()
		idle.ask("GET /healthz", "").wants(200, "ok")
		b.takes(time.Minute, func() { closesSilently(idle) })
		b.takes(10*time.Second, func() { closesSilently(b.connect("tcp", "", false)) })
	})
}

func TestStalledReadersAreDropped(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		b.jobs.file = make([]byte, 1<<20)
		auth := bearer(b.start().operator)
		file := b.tcp().ask("GET /v1/jobs/j/files/change.diff", "", auth)
		b.tcp().ask("GET /v1/events", "", auth).events()
		b.jobs.events <- wire.Job{Step: strings.Repeat("x", 1<<20)}
		b.untilAllAreDropped()
		if _, err := io.Copy(io.Discard, file.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
			b.Errorf("part of a file: %v", err)
		}

		steady := b.tcp().ask("GET /v1/jobs/j/files/change.diff", "", auth)
		for range len(b.jobs.file) / edge.MinRate {
			time.Sleep(time.Second)
			_, err := io.CopyN(io.Discard, steady.Body, edge.MinRate)
			b.must(err)
		}
	})
}

func TestStreamLastsByHeartbeatsUntilItsTokenExpires(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		brief, err := b.start().server.tokens.Create(wire.TokenRequest{Name: "brief", Role: wire.Releaser, Lifetime: 125})
		b.must(err)
		next := b.tcp().ask("GET /v1/events", "", bearer(brief.Secret)).events()
		for range 8 {
			b.takes(15*time.Second, func() { b.wantIn(next(), ":\n") })
		}
		b.takes(5*time.Second, func() { b.wantIn(next(), "event: problem", "expired") })
	})
}

func TestShutdownWaitsOnlyForRunningJobs(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		b.options.Serve.Drain, b.jobs.file = time.Minute, []byte("receipt")
		auth := bearer(b.start().operator)
		running := b.tcp().ask("GET /v1/jobs/j/events", "", auth).events()
		b.jobs.events <- wire.Job{State: wire.Running}
		b.wantIn(running(), "running")
		queued, all := b.tcp().ask("GET /v1/jobs/queued/events", "", auth).events(), b.tcp().ask("GET /v1/events", "", auth).events()
		b.wantIn(queued(), "queued")

		b.stop()
		b.takes(0, func() {
			b.wantIn(queued(), "event: problem", `"status":503`)
			b.wantIn(all(), "event: problem", `"status":503`)
		})
		time.Sleep(10 * time.Second)
		b.jobs.events <- wire.Job{State: wire.Done}
		b.wantIn(running(), "done")
		for range 3 {
			time.Sleep(900 * time.Millisecond)
			b.tcp().ask("GET /v1/jobs/j/files/"+wire.ReceiptFile, "", auth).wants(200, "receipt")
		}
		b.takes(time.Second, func() { <-b.stopped })
	})
}

func TestShutdownGivesUpAfterTheDrain(t *testing.T) {
	onFakeClock(t, func(b *bench) {
		b.options.Serve.Drain = time.Minute
		stream := b.start().tcp().ask("GET /v1/jobs/j/events", "", bearer(b.operator))
		b.jobs.events <- wire.Job{State: wire.Running}
		b.stop()
		b.takes(62*time.Second, func() { _, _ = io.Copy(io.Discard, stream.Body) })
		<-b.stopped
		b.untilAllAreDropped()
	})
}

// pipes is a listener in memory, since a real socket stops the fake clock.
type pipes struct {
	waiting chan net.Conn
	closed  chan struct{}
}

func (p *pipes) dial(_, _ string) (net.Conn, error) {
	client, server := &pipe{}, &pipe{}
	client.in, server.out = bufferedPipe()
	server.in, client.out = bufferedPipe()
	select {
	case p.waiting <- server:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func bufferedPipe() (reader, writer net.Conn) {
	reader, to := net.Pipe()
	from, writer := net.Pipe()
	go func() {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}()
	return reader, writer
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.waiting:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error { close(p.closed); return nil }

func (*pipes) Addr() net.Addr { return pipe{}.LocalAddr() }

// pipe is a connection whose halves close apart, as TCP's do.
type pipe struct{ in, out net.Conn }

func (p pipe) Read(b []byte) (int, error)         { return p.in.Read(b) }
func (p pipe) Write(b []byte) (int, error)        { return p.out.Write(b) }
func (p pipe) CloseWrite() error                  { return p.out.Close() }
func (p pipe) Close() error                       { return errors.Join(p.in.Close(), p.out.Close()) }
func (pipe) LocalAddr() net.Addr                  { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
func (p pipe) RemoteAddr() net.Addr               { return p.LocalAddr() }
func (p pipe) SetReadDeadline(t time.Time) error  { return p.in.SetReadDeadline(t) }
func (p pipe) SetWriteDeadline(t time.Time) error { return p.out.SetWriteDeadline(t) }

func (p pipe) SetDeadline(t time.Time) error {
	return errors.Join(p.SetReadDeadline(t), p.SetWriteDeadline(t))
}
