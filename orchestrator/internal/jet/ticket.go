package jet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequester/sequester/internal/problem"
)

// pollTime is how long Next waits for a ticket.
const pollTime = 2 * time.Second

// Post offers a job to the workers of a lane, unless its ticket is still there, taken or not.
func (h *Hub) Post(ctx context.Context, lane, job string) error {
	if err := checkIDs(lane, job); err != nil {
		return err
	}
	if !slices.Contains(h.options.Lanes, lane) {
		return fmt.Errorf("post job %s: the hub has no lane %s", job, lane)
	}
	err := h.insist(ctx, func(ctx context.Context) error {
		_, err := h.js.Publish(ctx, h.into+h.ticket(lane, job), nil)
		// The code alone is also that of a full disk.
		if hasCode(err, codeStoreFailed) && strings.Contains(err.Error(), "maximum messages per subject") {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("post job %s: %w", job, err)
	}
	return nil
}

// Withdraw removes a job's ticket, if it has one. A worker that took it is not told.
func (h *Hub) Withdraw(ctx context.Context, lane, job string) error {
	if err := checkIDs(lane, job); err != nil {
		return err
	}
	if err := h.insist(ctx, purge(h.queue, h.ticket(lane, job))); err != nil {
		return fmt.Errorf("withdraw job %s: %w", job, err)
	}
	return nil
}

func purge(stream jetstream.Stream, subject string) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	}
}

// Ticket says that a job may be had. It is unsigned. It goes to another worker unless it is
// kept within each lease, so its methods report no loss: the ticket would just come again.
type Ticket struct {
	Job string
	msg jetstream.Msg
}

// Keep begins a new lease.
func (t *Ticket) Keep() { _ = t.msg.InProgress() }

// Done removes the ticket.
func (t *Ticket) Done() { _ = t.msg.Ack() }

// Return offers the ticket again after delay.
func (t *Ticket) Return(delay time.Duration) { _ = t.msg.NakWithDelay(delay) }

// Next waits a moment for one ticket, and returns nil if none came. Its error wraps ErrGone
// if there is no such lane. It may be called in a loop, errors or not, and will not spin.
func (s *Spoke) Next(ctx context.Context, lane string) (*Ticket, error) {
	ticket, err := s.next(ctx, lane)
	if err != nil {
		pause(ctx, retryPause)
	}
	return ticket, err
}

func (s *Spoke) next(ctx context.Context, lane string) (*Ticket, error) {
	if err := checkIDs(lane); err != nil {
		return nil, err
	}
	known, ok := s.consumers.Load(lane)
	if !ok {
		var err error
		if known, err = s.findLane(ctx, lane); err != nil {
			return nil, err
		}
	}
	msg, err := pull(ctx, known.(jetstream.Consumer))
	if err != nil { // Only a look at the lane tells an election from a loss.
		if _, err = s.findLane(ctx, lane); err == nil {
			pause(ctx, retryPause)
		}
		return nil, err
	}
	if msg == nil {
		return nil, nil
	}
	job, ok := strings.CutPrefix(msg.Subject(), s.ticket(lane, ""))
	if !ok || checkIDs(job) != nil {
		if strings.HasPrefix(msg.Reply(), "$JS.ACK.") {
			_ = msg.Term() // No daemon posted it.
		}
		return nil, nil
	}
	return &Ticket{Job: job, msg: msg}, nil
}

func pull(ctx context.Context, lane jetstream.Consumer) (jetstream.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTime)
	defer cancel()
	batch, err := lane.Fetch(1, jetstream.FetchContext(ctx))
	if err != nil {
		return nil, err
	}
	if msg := <-batch.Messages(); msg != nil {
		return msg, nil
	}
	return nil, batch.Error()
}

func (s *Spoke) findLane(ctx context.Context, lane string) (consumer jetstream.Consumer, err error) {
	err = s.try(ctx, tryTime, func(ctx context.Context) (err error) {
		consumer, err = s.js.Consumer(ctx, s.tickets(), lane)
		return err
	})
	switch {
	case err == nil:
		s.consumers.Store(lane, consumer)
		return consumer, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, jetstream.ErrConsumerNotFound), errors.Is(err, jetstream.ErrStreamNotFound):
		err = problem.Refused("%w", ErrGone).Hint("check that the daemon is running, and serves this lane")
	case errors.Is(err, nats.ErrNoResponders):
		err = errNoJetStream()
	}
	return nil, fmt.Errorf("take a ticket from lane %s: %w", lane, err)
}
