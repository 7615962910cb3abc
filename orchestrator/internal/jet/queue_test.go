//go:build interop

package jet

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequester/sequester/internal/testkit/natscluster"
)

func TestClusterJobHasOneTicket(t *testing.T) {
	w := single(t)
	h, s := w.hub(time.Hour, laneA, laneB), w.spoke(w.worker)
	check(t, errors.Join(h.Post(w.ctx, laneA, job1), h.Post(w.ctx, laneA, job1), h.Post(w.ctx, laneB, job2)))
	ticket := w.take(s, laneA, job1)
	check(t, h.Post(w.ctx, laneA, job1))
	w.wantNoTicket(s, laneA)

	ticket.Return(0)
	w.take(w.spoke(w.other), laneA, job1).Done()
	w.awaitMessages(h.queue, 1)
	check(t, h.Post(w.ctx, laneA, job1))
	w.take(s, laneA, job1)

	check(t, errors.Join(h.Withdraw(w.ctx, laneA, job1), h.Withdraw(w.ctx, laneA, job1)))
	w.awaitMessages(h.queue, 1)
	w.take(s, laneB, job2)
	if h.Withdraw(w.ctx, laneB, "*") == nil || h.Post(w.ctx, "cc", job1) == nil {
		t.Error("a wildcard or an unknown lane passed")
	}
}

func TestClusterTicketGoesOnWhenItsLeaseEnds(t *testing.T) {
	w := single(t)
	h, s, next := w.hub(3*time.Second, laneA), w.spoke(w.worker), w.spoke(w.other)
	check(t, h.Post(w.ctx, laneA, job1))
	ticket, keeping := w.take(s, laneA, job1), w.within(2*pollTime)
	go func() {
		for pause(keeping, 100*time.Millisecond) {
			ticket.Keep()
		}
	}()
	w.wantNoTicket(next, laneA)
	w.wantNoTicket(next, laneA)
	w.take(next, laneA, job1)
}

func TestClusterNewHubDropsWhatTheLastLeft(t *testing.T) {
	w := single(t)
	old, s := w.hub(0, laneA, laneB), w.spoke(w.worker)
	check(t, errors.Join(old.Post(w.ctx, laneA, job1), old.Post(w.ctx, laneB, job2)))
	w.take(s, laneB, job2)
	w.put(old, "packet", noise(10))
	old.Close()

	h := w.hub(0, laneA)
	w.awaitMessages(h.queue, 0)
	w.awaitMessages(h.store, 0)
	if _, err := s.Next(w.ctx, laneB); !errors.Is(err, ErrGone) {
		t.Errorf("got %v", err)
	}
}

func TestClusterHubMendsWhatNATSLost(t *testing.T) {
	w := single(t)
	h, s := w.hub(time.Hour, laneA), w.spoke(w.worker)
	check(t, errors.Join(h.Answer(everyone, echo), h.Post(w.ctx, laneA, job1)))
	w.take(s, laneA, job1)
	lost, data, passes := w.put(h, "lost", noise(10)), noise(3<<20), 0
	object := must(h.Put(w.ctx, "packet", func(to io.Writer) error {
		must(to.Write(data[:2<<20]))(t)
		if passes++; passes == 1 {
			w.Wipe(0)
			w.Restart(0)
		}
		_, err := to.Write(data[2<<20:])
		return err
	}))(t)
	if got := must(w.fetch(s, object))(t); !bytes.Equal(got, data) || passes != 2 {
		t.Errorf("%d bytes after %d passes", len(got), passes)
	}
	check(t, h.Post(w.ctx, laneA, job1))
	w.take(s, laneA, job1)
	must(s.Ask(w.ctx, nil))(t)
	if _, err := w.fetch(s, lost); !errors.Is(err, ErrGone) {
		t.Errorf("got %v", err)
	}
}

func TestClusterObjectsAreCheckedAndLeaveNothing(t *testing.T) {
	w := newWorld(t, natscluster.Options{Authorization: "max_payload: 64KB"}, leastPrivilege)
	h, s := w.hub(0), w.spoke(w.worker)
	var object Object
	for _, size := range []int{0, 1, h.room(), 3*h.room() + 1} {
		object = w.put(h, "any name/>.*", noise(size))
		if got := must(w.fetch(s, object))(t); !bytes.Equal(got, noise(size)) {
			t.Errorf("%d bytes came back as %d", size, len(got))
		}
	}
	for cause, wrong := range map[string]Object{
		"another size":    {object.Name, object.SHA256, object.Size - 2},
		"another SHA-256": {object.Name, strings.Repeat("0", 64), object.Size},
	} {
		left, err := w.fetch(s, wrong)
		if wantProblem(t, err, cause, "who else can write"); len(left) > 0 {
			t.Errorf("%d unchecked bytes are left", len(left))
		}
	}
	broken := errors.New("the packet cannot be read")
	if _, err := h.Put(w.ctx, "half", func(to io.Writer) error { must(to.Write(noise(1 << 20)))(t); return broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	check(t, errors.Join(h.Remove(w.ctx, object), h.Remove(w.ctx, object)))
	w.awaitMessages(h.store, 0)
}

func TestClusterObjectsAreInTheStoresOwnFormat(t *testing.T) {
	w := newWorld(t, natscluster.Options{}, wideOpen)
	h, data := w.hub(0), noise(1<<20+1)
	w.put(h, "packet", data)
	if got := must(must(h.js.ObjectStore(w.ctx, h.bucket()))(t).GetBytes(w.ctx, "packet"))(t); !bytes.Equal(got, data) {
		t.Errorf("the library reads %d bytes", len(got))
	}
}

// killer kills a node in the midst of a transfer.
type killer struct {
	bytes.Buffer
	kill func()
}

func (k *killer) Write(data []byte) (int, error) {
	if k.Len() == 0 {
		k.kill()
	}
	return k.Buffer.Write(data)
}

func TestClusterOutlivesANode(t *testing.T) {
	w := newWorld(t, natscluster.Options{Nodes: 3}, leastPrivilege)
	h, s, data := w.hub(2*time.Second, laneA), w.spoke(w.worker), noise(4<<20)
	check(t, errors.Join(h.Answer(everyone, echo), h.Post(w.ctx, laneA, job1), h.Post(w.ctx, laneA, job1)))
	nodeOf := func(name string) int { return slices.Index([]string{"node0", "node1", "node2"}, name) }
	state := func(stream jetstream.Stream) *jetstream.ClusterInfo { return must(stream.Info(w.ctx))(t).Cluster }
	if queue, store := state(h.queue), state(h.store); len(queue.Replicas) != 2 || len(store.Replicas) != 2 {
		t.Fatalf("the replicas are %+v and %+v", queue, store)
	}

	leader := nodeOf(state(h.store).Leader)
	object := must(h.Put(w.ctx, "packet", func(to io.Writer) error {
		must(to.Write(data[:2<<20]))(t)
		w.Kill(leader)
		_, err := to.Write(data[2<<20:])
		return err
	}))(t)
	check(t, h.Post(w.ctx, laneA, job1))
	if last := w.awaitMessages(h.queue, 1).LastSeq; last != 1 {
		t.Errorf("posting a job again replaced its ticket: it is number %d", last)
	}
	w.take(s, laneA, job1)
	h.Close()
	before := h.storeConfig()
	h = w.hub(2*time.Second, laneA) // A daemon can start while a node is down.
	if after := h.storeConfig(); !reflect.DeepEqual(before, after) {
		t.Errorf("the node that is down has the config %+v, and the others %+v", before, after)
	}
	check(t, h.Answer(everyone, echo))
	if again := w.put(h, "packet", data); again != object {
		t.Errorf("got %+v, then %+v", object, again)
	}

	w.Restart(leader)
	w.eventually("the node has caught up", func() bool {
		info, err := h.store.Info(w.within(tryTime))
		return err == nil && len(info.Cluster.Replicas) == 2 && info.Cluster.Replicas[0].Current && info.Cluster.Replicas[1].Current
	})
	got := &killer{kill: func() { w.Kill(nodeOf(s.conn.ConnectedServerName())) }}
	check(t, s.download(w.ctx, object, got))
	if reply := must(s.Ask(w.ctx, data))(t); !bytes.Equal(got.Bytes(), data) || !bytes.Equal(reply, data) {
		t.Errorf("fetched %d bytes, and %d came back", got.Len(), len(reply))
	}
	check(t, h.Post(w.ctx, laneA, job2))
	w.take(s, laneA, job2)
}
