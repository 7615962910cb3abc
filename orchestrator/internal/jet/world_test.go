//go:build interop

package jet

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequester/sequester/internal/testkit/natscluster"
)

const (
	laneA, laneB = "aa", "bb"
	job1, job2   = "0000000000000001", "0000000000000002"
)

// world is NATS with the keys of a daemon and two workers.
type world struct {
	testing.TB
	*natscluster.Cluster
	ctx                   context.Context // ends a test that hangs
	daemon, worker, other *Identity
}

func leastPrivilege(w *world) string {
	return Permissions(w.daemon.key, map[string]string{"one": w.worker.key, "two\n}\" é": w.other.key})
}

func wideOpen(w *world) string {
	return fmt.Sprintf("authorization { users = [{nkey: %s}, {nkey: %s}, {nkey: %s}] }", w.daemon.key, w.worker.key, w.other.key)
}

func newWorld(t testing.TB, options natscluster.Options, authorization func(*world) string) *world {
	t.Helper()
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	w := &world{TB: t, daemon: newIdentity(t), worker: newIdentity(t), other: newIdentity(t)}
	options.Authorization += "\n" + authorization(w)
	w.Cluster = natscluster.Start(t, options)
	var cancel context.CancelFunc
	w.ctx, cancel = context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return w
}

func single(t *testing.T) *world { return newWorld(t, natscluster.Options{}, leastPrivilege) }

func (w *world) options(id *Identity) Options {
	return Options{URLs: w.URLs(), CA: w.CA, Identity: id, Logger: slog.New(slog.NewTextHandler(w.Output(), nil))}
}

func (w *world) hub(lease time.Duration, lanes ...string) *Hub {
	w.Helper()
	h := must(OpenHub(w.ctx, HubOptions{Options: w.options(w.daemon), Lanes: lanes, Lease: lease}))(w)
	w.Cleanup(h.Close)
	return h
}

func (w *world) spoke(id *Identity) *Spoke {
	w.Helper()
	s := must(Dial(w.ctx, SpokeOptions{Options: w.options(id), Daemon: w.daemon.key}))(w)
	w.Cleanup(s.Close)
	return s
}

// within is for what must not happen in that time.
func (w *world) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.ctx, d)
	w.Cleanup(cancel)
	return ctx
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for !holds() {
		if !pause(w.ctx, 50*time.Millisecond) {
			w.Fatalf("never: %s", what)
		}
	}
}

func everyone(string) bool { return true }

func echo(_ string, request []byte) []byte { return request }

func (w *world) take(s *Spoke, lane, job string) (ticket *Ticket) {
	w.Helper()
	w.eventually("a ticket for "+job, func() bool {
		ticket, _ = s.Next(w.ctx, lane)
		return ticket != nil
	})
	if ticket.Job != job {
		w.Fatalf("got job %s, want %s", ticket.Job, job)
	}
	return ticket
}

func (w *world) wantNoTicket(s *Spoke, lane string) {
	w.Helper()
	if ticket := must(s.Next(w.ctx, lane))(w); ticket != nil {
		w.Fatalf("got job %s", ticket.Job)
	}
}

func (w *world) awaitMessages(stream jetstream.Stream, want uint64) jetstream.StreamState {
	w.Helper()
	var info *jetstream.StreamInfo
	w.eventually(fmt.Sprint(want, " messages"), func() bool {
		info, _ = stream.Info(w.within(tryTime))
		return info != nil && info.State.Msgs == want
	})
	return info.State
}

func (w *world) put(h *Hub, name string, data []byte) Object {
	w.Helper()
	return must(h.Put(w.ctx, name, func(to io.Writer) error { _, err := to.Write(data); return err }))(w)
}

// fetch returns what is in the file afterwards, which was not empty before.
func (w *world) fetch(s *Spoke, o Object) ([]byte, error) {
	file := must(os.Create(filepath.Join(w.TempDir(), "object")))(w)
	defer file.Close()
	must(file.WriteString("left over"))(w)
	err := s.Fetch(w.ctx, o, file)
	if err != nil {
		return must(os.ReadFile(file.Name()))(w), err
	}
	return io.ReadAll(file)
}
