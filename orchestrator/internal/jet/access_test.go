//go:build interop

package jet

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequester/sequester/internal/testkit/natscluster"
	"github.com/sequester/sequester/internal/testkit/tlscert"
)

func TestClusterUnfitServerIsRefusedWithItsCure(t *testing.T) {
	none := func(*world) string { return "" }
	for name, c := range map[string]struct {
		server        natscluster.Options
		authorization func(*world) string
		spoil         func(*world, *Options)
		cause, cure   string
	}{
		"no TLS":            {natscluster.Options{NoTLS: true}, leastPrivilege, nil, "offers no TLS", "cert_file"},
		"no JetStream":      {natscluster.Options{NoJetStream: true}, leastPrivilege, nil, "JetStream is off", "store_dir"},
		"no authentication": {authorization: none, cause: "does not demand a key", cure: "authorization block"},
		"a way in for all": {authorization: func(w *world) string {
			return fmt.Sprintf("authorization { users = [{nkey: %s}, {nkey: %s}, {user: guest}] }\nno_auth_user: guest", w.daemon.key, w.worker.key)
		}, cause: "does not demand a key", cure: "no_auth_user"},
		"another daemon's block": {authorization: func(w *world) string {
			return Permissions(w.other.key, map[string]string{"a": w.daemon.key, "b": w.worker.key})
		}, cause: "lacks a permission", cure: "authorization block"},
		"an unknown key":   {spoil: func(w *world, o *Options) { o.Identity = newIdentity(w) }, cause: "is not authorized", cure: "authorization block"},
		"another CA":       {spoil: func(w *world, o *Options) { o.CA = tlscert.New(w).CertFile }, cause: "unknown CA", cure: "PEM file"},
		"the system's CAs": {spoil: func(_ *world, o *Options) { o.CA = "" }, cause: "unknown CA", cure: "PEM file"},
		"another name": {spoil: func(_ *world, o *Options) {
			o.URLs[0] = strings.Replace(o.URLs[0], "127.0.0.1", "localhost", 1)
		}, cause: "localhost", cure: "certificate for the name"},
		"not running": {spoil: func(w *world, _ *Options) { w.Kill(0) }, cause: "connect to NATS", cure: "is running"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.authorization == nil {
				c.authorization = leastPrivilege
			}
			w := newWorld(t, c.server, c.authorization)
			ofHub, ofSpoke := w.options(w.daemon), w.options(w.worker)
			if c.spoil != nil {
				c.spoil(w, &ofHub)
				c.spoil(w, &ofSpoke)
			}
			_, err := OpenHub(w.ctx, HubOptions{Options: ofHub})
			wantProblem(t, err, c.cause, c.cure)
			s, err := Dial(w.ctx, SpokeOptions{Options: ofSpoke, Daemon: w.daemon.key})
			if err == nil {
				defer s.Close()
				_, err = s.Next(w.ctx, laneA)
			}
			wantProblem(t, err, c.cause, c.cure)
		})
	}
}

func TestClusterWorkerHasOnlyItsPermissions(t *testing.T) {
	w := single(t)
	h, s := w.hub(0, laneA), w.spoke(w.worker)
	check(t, h.Post(w.ctx, laneA, job1))
	object := w.put(h, "packet", noise(10))
	wantDenied := func(subject string, err error) {
		t.Helper()
		check(t, errors.Join(err, s.conn.Flush()))
		if last := s.conn.LastError(); !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), `"`+subject+`"`) {
			t.Errorf("%s is allowed: the last error is %v", subject, last)
		}
	}
	forbidden := []string{h.ask(w.other.key), h.ticket(laneA, job2), h.reply(w.other.key, callID{}), h.chunks("00"), h.metaOf("packet"), h.intake("guess") + h.ticket(laneA, job2)}
	for _, stream := range []string{h.tickets(), h.objects()} {
		for _, api := range []string{
			"STREAM.INFO.%s", "STREAM.PURGE.%s", "STREAM.DELETE.%s", "STREAM.UPDATE.%s", "STREAM.MSG.DELETE.%s", "CONSUMER.CREATE.%s.cc", "CONSUMER.DELETE.%s.aa",
		} {
			forbidden = append(forbidden, "$JS.API."+fmt.Sprintf(api, stream))
		}
	}
	for _, subject := range forbidden {
		wantDenied(subject, s.conn.Publish(subject, nil))
	}
	for _, subject := range []string{">", h.ask("*"), h.inbox("*") + ".>", h.replies(w.other.key) + "*", h.inbox(w.daemon.key) + ".>", h.intake("*") + ">"} {
		_, err := s.conn.SubscribeSync(subject)
		wantDenied(subject, err)
	}

	// The server answers where it is told to, and with rights of its own. Of these answers one is
	// empty, as a request to purge or to delete may be, and one has a header that replaces a subject.
	redirect := func(subject string) {
		for _, of := range []string{h.metaOf("absent"), h.metaOf("packet")} {
			check(t, s.conn.PublishRequest(h.replicaRead(), subject, must(json.Marshal(query{LastOf: of}))(t)))
		}
	}
	for _, subject := range forbidden {
		redirect(subject)
	}
	redirect(h.into + h.chunks("ff")) // Only who knows the intake gets in.
	var inStore map[string]uint64
	w.eventually("the last answer is stored", func() bool {
		inStore = must(h.store.Info(w.ctx, jetstream.WithSubjectFilter(">")))(t).State.Subjects
		return inStore[h.chunks("ff")] > 0
	})
	if queue := must(h.queue.Info(w.ctx))(t).State; len(inStore) != 3 || queue.Msgs != 1 || queue.Consumers != 1 {
		t.Errorf("the store has %v, and the queue %+v", inStore, queue)
	}
	must(w.fetch(s, object))(t)

	ticket := w.take(s, laneA, job1)
	seen := fmt.Sprintf("%+v %+v %+v", must(s.findLane(w.ctx, laneA))(t).CachedInfo(), ticket.msg,
		must(s.request(w.ctx, h.replicaRead(), query{From: 1}))(t).Header)
	if strings.Contains(seen+ticket.msg.Subject()+ticket.msg.Reply(), "intake") {
		t.Errorf("a worker sees the intake in %s", seen)
	}
}
