package broker

import (
	"context"
	"net/http"
	"sync"

	"github.com/sequester/sequester/broker/internal/meter"
	"github.com/sequester/sequester/broker/internal/wire"
)

// reviewCall is one of a reviewer's requests on its way through a Broker.
type reviewCall struct {
	call
	broker   *Broker
	reserved meter.Amount
	gated    int // how many of the reply's calls the Gate has had
}

// run takes the steps that the package comment lists. A nil result means that
// the client was sent the whole reply.
func (c *reviewCall) run(ctx context.Context, r *http.Request) *failure {
	b := c.broker
	if r.Method != http.MethodPost || r.URL.EscapedPath() != b.format.Route {
		return c.refuse(noRoute(r, b.format.Route))
	}
	if f := b.checkEnvelope(r); f != nil {
		return c.refuse(f)
	}
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
	case <-ctx.Done():
		return c.refuse(interruption(ctx, nil))
	}
	c.leaveIntake = intake.enter(ctx)
	defer c.leaveIntake()
	if f := c.admit(ctx, r); f != nil {
		return c.refuse(f)
	}

	if f := c.recordSent(); f != nil {
		b.meter.Settle(c.reserved, meter.Amount{})
		return f
	}
	if f := c.settle(c.exchange(ctx, r)); f != nil {
		return f
	}
	c.client.finish(c.withheld)
	return nil
}

// admit reads and checks the request, and reserves the most that it can cost.
func (c *reviewCall) admit(ctx context.Context, r *http.Request) *failure {
	b := c.broker
	body, f := c.client.readBody(ctx, r, maxRequestBytes)
	if f != nil {
		return f
	}
	request, err := b.format.ReadRequest(body, b.rules)
	if err != nil {
		c.event.RequestSHA256 = digest(body)
		return badRequest(http.StatusBadRequest, "%v", err)
	}
	c.request, c.event.RequestSHA256 = request, digest(request.Body)

	results := make([]ToolResult, len(request.Results))
	for i, result := range request.Results {
		results[i] = ToolResult(result)
	}
	if err := shielded(func() error { return b.gate.ToolResults(ctx, results) }); err != nil {
		return gated(ctx, "the gate refused the request", err)
	}

	worst := b.prices.worstCase(request.MaxInput, request.MaxOutput)
	need := b.prices.amount(int64(len(request.Body)), worst)
	if err := b.meter.Reserve(ctx, need); err != nil {
		return interruption(ctx, err)
	}
	c.reserved, c.event.Usage = need, worst
	return nil
}

// recordSent is the last use of the request's texts. They are measured while the record
// waits for the disk.
func (c *reviewCall) recordSent() *failure {
	event, texts := c.event, c.request.Texts
	event.Stage, event.Texts = Sent, texts
	c.extent = sync.OnceValue(func() wire.Extent { return wire.ExtentOf(texts) })
	go c.extent()
	return c.broker.record(event)
}

// refuse records that the request never left, and returns what to tell the client.
func (c *reviewCall) refuse(f *failure) *failure {
	b := c.broker
	switch refusals := b.countRefusal(); {
	case refusals == maxRefusals:
		f = final(OverBudget, "the broker has stopped after %d refused requests; the last: %s", maxRefusals, f.detail)
		b.stop(f)
	case refusals > maxRefusals:
		return f // it was already waiting when the broker stopped
	}
	c.event.Stage, c.event.Outcome, c.event.Detail, c.event.Status = Refused, f.outcome, f.detail, f.status
	if unrecorded := b.record(c.event); unrecorded != nil {
		return unrecorded
	}
	return f
}

// judgeReply is the call's judge.
func (c *reviewCall) judgeReply(context.Context) *failure {
	for _, call := range c.reply.Calls {
		if f := c.askGate(call); f != nil {
			return f
		}
	}
	return nil
}

// askGate puts one call to the Gate, and notes its substitute if it gets one.
func (c *reviewCall) askGate(call wire.Call) *failure {
	b := c.broker
	c.gated++
	var given *Substitute
	err := shielded(func() (err error) {
		// Not the call's context: by hanging up, a client could keep a verdict
		// from the Gate.
		given, err = b.gate.ToolCall(b.life, c.toolCall(call))
		return err
	})
	if err != nil {
		return gated(b.life, "the gate refused a tool call", err)
	}
	if given == nil {
		return nil
	}
	substitute := wire.Call{ID: call.ID, Name: given.Name, Namespace: given.Namespace, Input: given.Input}
	if err := b.format.CheckSubstitute(substitute); err != nil {
		return unsubstituted(err)
	}
	if c.substitutes == nil {
		c.substitutes = make(wire.Substitutes)
	}
	c.substitutes[call.ID] = substitute
	return nil
}

func (c *reviewCall) toolCall(call wire.Call) ToolCall {
	return ToolCall{Call: c.event.Call, ID: call.ID, Name: call.Name, Namespace: call.Namespace, Input: call.Input}
}

// ungated returns the calls of a failed reply that the Gate did not get.
func (c *reviewCall) ungated() []ToolCall {
	if c.reply == nil {
		return nil
	}
	var calls []ToolCall
	for _, call := range c.reply.Calls[c.gated:] {
		if !c.broker.key.In(call.Input) {
			calls = append(calls, c.toolCall(call))
		}
	}
	return calls
}

// settle charges the call and records its end. It returns f, unless the record
// failed.
func (c *reviewCall) settle(f *failure) *failure {
	b, event := c.broker, c.event
	event.Stage, event.ChargedInFull = Settled, c.usage == nil
	if c.usage != nil {
		event.Usage = Usage(*c.usage)
	}
	if f != nil {
		event.Outcome, event.Detail, event.Ungated = f.outcome, f.detail, c.ungated()
	} else {
		event.Outcome, event.Output = Answered, true
	}

	b.meter.Settle(c.reserved, b.prices.amount(c.reserved.Bytes, event.Usage))
	b.countSettled(event, c.passedCap || event.Usage.Output > c.request.MaxOutput)
	if unrecorded := b.record(event); unrecorded != nil {
		return unrecorded
	}
	return f
}
