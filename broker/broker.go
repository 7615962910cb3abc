// Package broker stands between an agent that is not trusted and a model
// provider. It adds the API key, which the agent never holds, and lets through
// only what is allowed, affordable and on record.
//
// Every call takes the same steps, and goes no further than the first that fails:
//
//	check the request -> ask the Gate about its tool results -> reserve -> record
//	 -> send -> relay text, holding tool calls -> ask the Gate about each call
//	 -> settle -> record -> release the calls and the reply's end
//
// A Broker does so for one reviewer's attempt, and a Switchboard for everyday agents.
// docs/broker.md lists the routes, refusals and limits.
package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/broker/internal/meter"
	"github.com/sequester/sequester/broker/internal/transport"
	"github.com/sequester/sequester/broker/internal/wire"
)

// Limits that hold whatever the budget.
const (
	maxRequestBytes = 16 << 20
	maxReplyBytes   = 64 << 20
	maxParallel     = 8   // calls that hold a body in memory; others wait
	maxRefusals     = 100 // then the broker stops, so that refusals cannot flood the record
)

// Options configures a Broker. All of it is required.
type Options struct {
	Upstream Upstream
	Key      KeySource
	Budget   Budget
	Gate     Gate
	Recorder Recorder
}

// Broker serves the route of its upstream's API for one attempt. It needs a
// real http.Server, since it breaks the connection of a stream that failed.
type Broker struct {
	line
	prices   Prices
	meter    *meter.Meter
	gate     Gate
	recorder Recorder

	// life ends when the time is spent or the broker stops. Its cause is a *failure.
	life   context.Context
	end    func(cause error)
	slots  chan struct{}
	active sync.WaitGroup

	mu      sync.Mutex
	stopped *failure // once set, new requests are turned away unrecorded
	calls   int
	spend   Spend // but for what the meter counts
}

// New reads the key and starts the time budget. It does not contact the provider.
func New(o Options) (*Broker, error) {
	base, proxy, err := o.Upstream.parse()
	if err != nil {
		return nil, err
	}
	if err := o.Budget.Validate(); err != nil {
		return nil, err
	}
	if o.Gate == nil || o.Recorder == nil {
		return nil, errors.New("a broker needs a gate and a recorder")
	}
	key, err := credential.Source(o.Key).Load()
	if err != nil {
		return nil, err
	}

	format := o.Upstream.API.format()
	b := &Broker{
		line: line{
			format:    format,
			rules:     o.Upstream.rules(base, o.Budget.OutputTokens),
			endpoint:  base.JoinPath(format.Path),
			key:       key,
			transport: transport.New(o.Upstream.reach(base, proxy)),
		},
		prices:   o.Budget.Prices,
		meter:    meter.New(o.Budget.limit()),
		gate:     o.Gate,
		recorder: o.Recorder,
		slots:    make(chan struct{}, maxParallel),
		spend:    Spend{OutputCap: CapSent},
	}
	if o.Upstream.CapField == wire.NoCap {
		b.spend.OutputCap = CapEnforcedHere
	}
	life, end := context.WithCancelCause(context.Background())
	life, stopClock := context.WithTimeoutCause(life, o.Budget.Time,
		final(OverBudget, "the time budget of %v is spent", o.Budget.Time))
	b.life, b.end = life, func(cause error) { end(cause); stopClock() }
	return b, nil
}

// ServeHTTP takes one call.
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client := &client{w: w, format: b.format}
	number, stopped := b.enter()
	if stopped != nil {
		client.fail(stopped)
		return
	}
	defer b.active.Done()
	defer client.interruptWrites(b.life)()

	ctx, cancel := context.WithCancelCause(b.life)
	defer cancel(nil)
	defer context.AfterFunc(r.Context(), func() { cancel(clientLeft()) })()

	c := &reviewCall{broker: b}
	c.call = call{line: &b.line, client: client, event: Event{Call: number}, meter: b.meter, judge: c.judgeReply}
	if f := c.run(ctx, r); f != nil {
		client.fail(f)
	}
}

// Close ends the calls in flight and waits until they are settled and recorded.
// After it the broker uses neither its Gate nor its Recorder.
func (b *Broker) Close() {
	b.stop(final(Cancelled, "the broker is closed"))
	b.active.Wait()
	b.transport.Close()
}

// Spend returns what has been spent so far. After Close it is final.
func (b *Broker) Spend() Spend {
	b.mu.Lock()
	defer b.mu.Unlock()
	spend, metered := b.spend, b.meter.Spent()
	spend.Requests, spend.Bytes, spend.Money = int(metered.Requests), metered.Bytes, Money(metered.Money)
	return spend
}

// enter numbers a new call, unless the broker has stopped.
func (b *Broker) enter() (int, *failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped != nil {
		return 0, b.stopped
	}
	b.active.Add(1)
	b.calls++
	return b.calls, nil
}

// stop ends all calls, present and future. The first reason stands.
func (b *Broker) stop(why *failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped == nil {
		b.stopped = why
		b.end(why)
	}
}

// countRefusal returns how many refusals there have been, this one included.
func (b *Broker) countRefusal() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spend.Refused++
	return b.spend.Refused
}

// countSettled adds a settled call to the spend.
func (b *Broker) countSettled(event Event, passedCap bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spend.InputTokens += event.Usage.Input
	b.spend.OutputTokens += event.Usage.Output
	if event.ChargedInFull {
		b.spend.ChargedInFull++
	}
	if passedCap {
		b.spend.OutputCap = CapEnforcedHere
	}
}

// record makes an event durable, or else stops the broker.
func (b *Broker) record(event Event) *failure {
	// Quotes of the provider are redacted where they are made. This is for the
	// rest, such as a client that knew the key all along.
	if b.key.In([]byte(event.Detail)) {
		event.Detail = b.key.Redact(event.Detail)
	}
	if shielded(func() error { return b.recorder.Record(context.WithoutCancel(b.life), event) }) != nil {
		// The recorder's owner knows its error, which is not the client's business.
		f := final(Cancelled, "the broker has stopped, because a call could not be recorded")
		b.stop(f)
		return f
	}
	return nil
}

// shielded turns a panic of the Gate or the Recorder into an error, so that the
// call is still refused and settled.
func shielded(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return f()
}
