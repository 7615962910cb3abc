package jet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	defaultLease = 30 * time.Second
	// mendInterval is how often a hub looks for what NATS has lost.
	mendInterval = 3 * time.Second
	// maxPulls may wait on one lane at once.
	maxPulls = 1 << 16
)

// HubOptions are a daemon's.
type HubOptions struct {
	Options
	// Lanes are the queues that tickets go to. Their ids, like a job's, are lower-case hex.
	Lanes []string
	// Replicas is 0 for three on a cluster, and one on a single server.
	Replicas int
	// Lease is how long a ticket stays with a worker that does not keep it.
	Lease time.Duration
}

// Hub is the daemon's side. It is safe for concurrent use.
type Hub struct {
	*link
	options HubOptions
	// A message for a stream's subject goes to that subject behind this prefix.
	into string
	// These handles are names, and so outlast the streams being made anew.
	queue, store jetstream.Stream

	life    context.Context
	end     context.CancelFunc
	mending sync.WaitGroup
}

// OpenHub sets NATS up, and drops all tickets, objects and other lanes that an earlier
// hub with this key left. If NATS later loses the set-up, the hub makes it again, empty.
func OpenHub(ctx context.Context, options HubOptions) (*Hub, error) {
	if err := checkIDs(options.Lanes...); err != nil {
		return nil, err
	}
	var daemon names
	if options.Identity != nil {
		daemon = names(options.Identity.key)
	}
	l, err := connect(ctx, options.Options, daemon)
	if err != nil {
		return nil, err
	}
	if options.Replicas == 0 && l.conn.ConnectedClusterName() != "" {
		options.Replicas = 3
	}
	options.Replicas, options.Lease = cmp.Or(options.Replicas, 1), cmp.Or(options.Lease, defaultLease)
	h := &Hub{link: l, options: options, into: l.intake(l.id.secret())}
	if err := h.setUp(ctx); err != nil {
		l.conn.Close()
		return nil, fmt.Errorf("set up JetStream: %w", err)
	}
	h.life, h.end = context.WithCancel(context.WithoutCancel(ctx))
	h.mending.Go(h.keepMended)
	return h, nil
}

// Close does not wait for the answers that are being made, and sends none of them.
func (h *Hub) Close() {
	h.end()
	h.mending.Wait()
	h.close()
}

func (h *Hub) setUp(ctx context.Context) error {
	steps := []func(context.Context) error{
		func(ctx context.Context) error { _, err := h.js.AccountInfo(ctx); return err },
		func(ctx context.Context) (err error) {
			h.queue, err = h.js.CreateOrUpdateStream(ctx, h.queueConfig())
			return err
		},
		func(ctx context.Context) (err error) {
			h.store, err = h.js.CreateOrUpdateStream(ctx, h.storeConfig())
			return err
		},
		func(ctx context.Context) error { return h.queue.Purge(ctx) },
		func(ctx context.Context) error { return h.store.Purge(ctx) },
		h.dropOtherLanes,
	}
	for _, lane := range h.options.Lanes {
		steps = append(steps, func(ctx context.Context) error { return h.makeLane(ctx, lane) })
	}
	for _, step := range steps {
		if err := h.insist(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// insist retries for no longer than the loss of one node can explain.
func (h *Hub) insist(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return h.retry(ctx, exchange)
}

func (h *Hub) streamConfig(name, subjects string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Replicas: h.options.Replicas, Discard: jetstream.DiscardNew, Subjects: []string{h.into + subjects},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: h.into + subjects, Destination: subjects},
	}
}

func (h *Hub) queueConfig() jetstream.StreamConfig {
	c := h.streamConfig(h.tickets(), h.subject("ticket", ">"))
	c.Retention = jetstream.WorkQueuePolicy
	// A job has one subject, so the server itself refuses a second ticket for it.
	c.MaxMsgsPerSubject, c.DiscardNewPerSubject = 1, true
	return c
}

func (h *Hub) storeConfig() jetstream.StreamConfig {
	c := h.streamConfig(h.objects(), "$O."+h.bucket()+".>")
	c.AllowRollup, c.AllowDirect = true, true
	return c
}

func (h *Hub) makeLane(ctx context.Context, lane string) error {
	_, err := h.js.CreateOrUpdateConsumer(ctx, h.tickets(), jetstream.ConsumerConfig{
		Durable: lane, FilterSubject: h.ticket(lane, "*"), AckPolicy: jetstream.AckExplicitPolicy, AckWait: h.options.Lease,
		MaxAckPending: -1, MaxWaiting: maxPulls, MaxRequestBatch: 1, MaxRequestExpires: pollTime,
	})
	return err
}

func (h *Hub) lanes(ctx context.Context) ([]string, error) {
	var lanes []string
	list := h.queue.ConsumerNames(ctx)
	for lane := range list.Name() {
		lanes = append(lanes, lane)
	}
	return lanes, list.Err()
}

func (h *Hub) dropOtherLanes(ctx context.Context) error {
	lanes, err := h.lanes(ctx)
	for _, lane := range lanes {
		if err == nil && !slices.Contains(h.options.Lanes, lane) {
			err = h.queue.DeleteConsumer(ctx, lane)
		}
	}
	return err
}

func (h *Hub) keepMended() {
	for pause(h.life, mendInterval) {
		if err := h.try(h.life, 2*tryTime, h.mend); err != nil && h.life.Err() == nil {
			h.warn("cannot check the set-up of JetStream", err)
		}
	}
}

// mend only reads while nothing is missing.
func (h *Hub) mend(ctx context.Context) error {
	for _, config := range []jetstream.StreamConfig{h.storeConfig(), h.queueConfig()} {
		found, err := h.js.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !slices.Equal(found.CachedInfo().Config.Subjects, config.Subjects) {
			h.warn("making a stream again", ErrGone)
			_, err = h.js.CreateOrUpdateStream(ctx, config)
		}
		if err != nil {
			return err
		}
	}
	present, err := h.lanes(ctx)
	for _, lane := range h.options.Lanes {
		if err == nil && !slices.Contains(present, lane) {
			h.warn("making a lane again", ErrGone)
			err = h.makeLane(ctx, lane)
		}
	}
	return err
}
