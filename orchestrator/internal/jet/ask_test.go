//go:build interop

package jet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sequester/sequester/internal/testkit/natscluster"
)

func TestClusterCarriesMessagesOfAnySize(t *testing.T) {
	for _, maxPayload := range []string{"16KB", "1MB"} {
		t.Run(maxPayload, func(t *testing.T) {
			w := newWorld(t, natscluster.Options{Authorization: "max_payload: " + maxPayload}, leastPrivilege)
			check(t, w.hub(0).Answer(everyone, func(worker string, request []byte) []byte {
				if worker != w.worker.key || string(request) == "too much" {
					return make([]byte, MaxMessage+1)
				}
				return request
			}))
			s := w.spoke(w.worker)
			var all sync.WaitGroup
			for _, size := range []int{0, 1, s.room(), s.room() + 1, 3 << 20, MaxMessage} {
				all.Go(func() {
					if got, err := s.Ask(w.ctx, noise(size)); err != nil || !bytes.Equal(got, noise(size)) {
						t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
					}
				})
			}
			all.Wait()
			for _, request := range [][]byte{make([]byte, MaxMessage+1), []byte("too much")} {
				if _, err := s.Ask(w.ctx, request); !errors.Is(err, ErrTooLarge) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestClusterAskOutwaitsALateDaemonAndASlowAnswer(t *testing.T) {
	w := single(t)
	s := w.spoke(w.worker)
	w.eventually("the absence is named", func() bool {
		_, err := s.Ask(w.within(200*time.Millisecond), nil)
		return errors.Is(err, context.DeadlineExceeded) && bytes.Contains([]byte(err.Error()), []byte("no daemon listens"))
	})
	replied := make(chan string)
	go func() {
		reply, err := s.Ask(w.ctx, []byte("slow"))
		replied <- fmt.Sprint(string(reply), " ", err)
	}()
	var tries, answers atomic.Int32
	check(t, w.hub(0).Answer(func(string) bool { tries.Add(1); return true }, func(_ string, request []byte) []byte {
		if string(request) == "quick" {
			return nil
		}
		answer := answers.Add(1)
		for tries.Load() < 4 && pause(w.ctx, 10*time.Millisecond) {
			continue
		}
		return fmt.Append(nil, "answer ", answer)
	}))
	w.eventually("the slow one has begun", func() bool { return answers.Load() > 0 })
	must(s.Ask(w.ctx, []byte("quick")))(t)
	if got := <-replied; got != "answer 1 <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestClusterStrangerIsToldAndKeepsAsking(t *testing.T) {
	w := single(t)
	var enrolled atomic.Bool
	check(t, w.hub(0).Answer(func(string) bool { return enrolled.Load() }, func(string, []byte) []byte {
		return fmt.Append(nil, enrolled.Load())
	}))
	s := w.spoke(w.worker)
	replied := make(chan []byte)
	go func() {
		reply, _ := s.Ask(w.ctx, nil)
		replied <- reply
	}()
	w.eventually("the hint is logged", func() bool { _, ok := s.warned.Load("not enrolled"); return ok })
	enrolled.Store(true)
	if got := <-replied; string(got) != "true" {
		t.Errorf("got %q", got)
	}
}

// The other worker has every right that a server has.
func TestClusterForgedRepliesAreIgnored(t *testing.T) {
	w := newWorld(t, natscluster.Options{}, wideOpen)
	s, forger := w.spoke(w.worker), w.spoke(w.other)
	must(forger.conn.Subscribe(s.ask(w.worker.key), func(msg *nats.Msg) {
		f, ok := parseFrame(msg.Data)
		if !ok {
			return
		}
		honest := envelope{w.daemon.key, w.worker.key, &f.Digest}
		send := func(signer *Identity, e envelope, call callID, text string) {
			_ = e.enclose(call, []byte(text)).cut(signer, 100, msg.Respond)
		}
		_ = msg.Respond([]byte("unsigned"))
		_ = msg.Respond(msg.Data)
		_ = msg.Respond(frame{header: header{Call: f.Call, Size: oversized}}.marshal())
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{notEnrolled: {"1"}}})
		send(w.other, honest, f.Call, "signed by another")
		send(w.daemon, envelope{w.daemon.key, w.other.key, &f.Digest}, f.Call, "meant for another")
		send(w.daemon, envelope{w.daemon.key, w.worker.key, new(digest)}, f.Call, "for another request")
		send(w.daemon, honest, callID{}, "for the same request, made earlier")
		send(w.daemon, honest, f.Call, "honest")
	}))(t)
	if got := must(s.Ask(w.ctx, []byte("may I?")))(t); string(got) != "honest" {
		t.Errorf("got %q", got)
	}
}

func TestClusterForgedRequestsAreIgnored(t *testing.T) {
	w := newWorld(t, natscluster.Options{}, wideOpen)
	h, forger := w.hub(0), w.spoke(w.other)
	seen := make(chan string, 100)
	check(t, h.Answer(everyone, func(_ string, request []byte) []byte { seen <- string(request); return nil }))
	elsewhere, inbox := must(forger.conn.SubscribeSync("elsewhere"))(t), must(forger.conn.SubscribeSync(h.replies(w.other.key)+"*"))(t)
	var call callID
	send := func(as, signer *Identity, e envelope, text string) {
		call[0]++
		check(t, e.enclose(call, []byte(text)).cut(signer, 100, func(data []byte) error {
			return forger.conn.PublishRequest(h.ask(as.key), "elsewhere", data)
		}))
	}
	send(w.worker, w.other, envelope{from: w.worker.key, to: w.daemon.key}, "in another's name")
	send(w.other, w.worker, envelope{from: w.worker.key, to: w.daemon.key}, "another's, in its own name")
	send(w.worker, w.worker, envelope{from: w.worker.key, to: w.other.key}, "for another daemon")
	send(w.worker, w.worker, envelope{w.worker.key, w.daemon.key, new(digest)}, "a reply")
	send(w.other, w.other, envelope{from: w.other.key, to: w.daemon.key}, "honest")
	must(inbox.NextMsgWithContext(w.ctx))(t)
	if msg, err := elsewhere.NextMsg(300 * time.Millisecond); err == nil {
		t.Errorf("the daemon published where a worker told it to: %+v", msg)
	}
	if got := <-seen; got != "honest" || len(seen) > 0 {
		t.Errorf("answered %q and %d more", got, len(seen))
	}
}
