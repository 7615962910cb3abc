package custody

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

// Line takes a request to the daemon's Desk, again and again until it is answered or ctx ends.
type Line func(ctx context.Context, request []byte) ([]byte, error)

func (l Line) ask(ctx context.Context, r request) (a answer, err error) {
	r.Format, r.Nonce = format, rand.Text()
	encoded, err := json.Marshal(r)
	if err == nil {
		encoded, err = l(ctx, encoded)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &a)
	}
	return a, err
}

// Greet tells the daemon of a worker, and returns what there is to do.
func (l Line) Greet(ctx context.Context, hello Hello) (*Offer, error) {
	a, err := l.ask(ctx, request{Hello: &hello})
	if err == nil && (a.Offer == nil || a.Offer.Lease <= 0) {
		err = problem.Refused("the daemon refused this worker: %s", a.Refusal)
	}
	return a.Offer, err
}

// Claim's refusals.
var (
	ErrBusy = errors.New("the job cannot be had for now")
	ErrGone = errors.New("the job needs no worker")
)

// Claim asks for the job of a ticket. The caller must close the Hold.
func (l Line) Claim(ctx context.Context, lane, job, version string) (*Hold, error) {
	asked := time.Now()
	a, err := l.ask(ctx, request{Claim: &claim{Lane: lane, Job: job, Version: version}})
	switch {
	case err != nil:
		return nil, err
	case a.Busy:
		return nil, ErrBusy
	case a.Order == nil || a.Order.Lease <= 0:
		return nil, fmt.Errorf("%w: %s", ErrGone, a.Refusal)
	}
	return newHold(l, job, *a.Order, asked), nil
}
