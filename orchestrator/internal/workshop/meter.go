package workshop

import (
	"context"
	"fmt"
	"sync"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
)

// ForBroker returns a Caller as the broker asks it.
func ForBroker(caller *authority.Caller) broker.Actor { return modelCaller{caller} }

type modelCaller struct{ *authority.Caller }

func (c modelCaller) Begin(ctx context.Context, provider, requestSHA256 string, mostTokens int64) (func(string, int64) error, actor.Decision, error) {
	call, decision, err := c.BeginModelCall(ctx, provider, requestSHA256, mostTokens)
	return call.End, decision, err
}

// Usage is what a workshop has asked of its model.
type Usage struct {
	Requests int
	// Tokens includes what is set aside for the calls in flight.
	Tokens int64
	// Denied is why the last request was not sent, or empty if it was.
	Denied actor.Reason
}

// meter holds an actor to a number of tokens that, unlike a grant's, no new day renews.
type meter struct {
	broker.Actor
	limit int64 // or 0

	mu    sync.Mutex
	usage Usage
}

func (m *meter) Begin(ctx context.Context, provider, requestSHA256 string, most int64) (func(string, int64) error, actor.Decision, error) {
	if !m.reserve(most) {
		why := fmt.Sprintf("the request could take %d tokens, which do not fit what is left of this sandbox's %d", most, m.limit)
		return nil, actor.Decision{Reason: actor.LimitReached, Explanation: why}, nil
	}
	end, decision, err := m.Actor.Begin(ctx, provider, requestSHA256, most)
	if err != nil || !decision.Allowed {
		m.update(func(u *Usage) { u.Tokens, u.Denied = u.Tokens-most, decision.Reason })
		return nil, decision, err
	}
	m.update(func(u *Usage) { u.Requests, u.Denied = u.Requests+1, "" })
	return func(outcome string, used int64) error {
		m.update(func(u *Usage) { u.Tokens += used - most })
		return end(outcome, used)
	}, decision, nil
}

func (m *meter) reserve(tokens int64) (fits bool) {
	m.update(func(u *Usage) {
		if fits = m.limit == 0 || tokens <= m.limit-u.Tokens; fits {
			u.Tokens += tokens
		} else {
			u.Denied = actor.LimitReached
		}
	})
	return fits
}

func (m *meter) update(change func(*Usage)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.usage)
}

func (m *meter) read() (usage Usage) {
	m.update(func(u *Usage) { usage = *u })
	return usage
}
