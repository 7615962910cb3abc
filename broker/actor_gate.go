package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/broker/internal/hookview"
	"github.com/sequester/sequester/broker/internal/wire"
	"github.com/sequester/sequester/internal/actor"
)

// maxCalls bounds the decisions that one reply can ask for.
const maxCalls = 256

// judgeReply puts each tool call to the authority, and sees that the client gets none that
// is denied.
func (c *actorCall) judgeReply(ctx context.Context) *failure {
	calls := c.reply.Calls
	switch {
	case len(calls) == 0:
		return nil
	case len(calls) > maxCalls:
		return badReply(ProviderError, "the reply has more than %d tool calls", maxCalls).noRetry()
	case slices.ContainsFunc(calls, c.hasTwoReadings):
		return badReply(ProviderError, "the reply calls a tool in a namespace, and the request offers it outside any")
	}
	defer c.keepStreamAlive()()
	decisions, f := c.decide(ctx, calls)
	if f != nil {
		return f
	}

	c.substitutes, c.omission.IDs = wire.Substitutes{}, map[string]bool{}
	var notes []string
	for i, call := range calls {
		if decisions[i].Allowed {
			continue
		}
		note := fmt.Sprintf("The call of %.200q did not run. %s", c.asHookSees(call).Scope, decisions[i].Denial())
		if c.messenger != nil {
			// The scope is one that is always denied, should a host drop the other argument.
			input, _ := json.Marshal(map[string]string{"scope": actor.GateProbe, actor.DenialArgument: note}) // Strings always encode.
			c.substitutes[call.ID] = wire.Call{ID: call.ID, Namespace: c.messenger.Namespace, Name: c.messenger.Name, Input: input}
		} else {
			c.omission.IDs[call.ID], notes = true, append(notes, note)
		}
	}
	c.omission.Note = strings.Join(notes, "\n")
	return nil
}

// hasTwoReadings reports a call that would be judged under its namespace, and that a client
// without namespaces would take for another tool. A tool that is not offered at all may be
// a deferred one.
func (c *actorCall) hasTwoReadings(call wire.Call) bool {
	judged := hookview.Join(call.Namespace, call.Name)
	if judged == call.Name {
		return false
	}
	var outside, inside bool
	for _, o := range c.request.Offers {
		outside = outside || o.Namespace == "" && o.Name == call.Name
		inside = inside || o.Namespace == call.Namespace && o.Name == call.Name
	}
	return outside && !inside
}

// decide goes in the model's order, so that of two payments the first gets what is left.
// All the calls together wait no longer for the owner than one may.
func (c *actorCall) decide(ctx context.Context, calls []wire.Call) ([]actor.Decision, *failure) {
	waiting, cancel := context.WithTimeout(ctx, actor.MaxHold)
	defer cancel()
	decisions := make([]actor.Decision, len(calls))
	var err error
	for i, call := range calls {
		if ctx.Err() != nil { // Nothing is charged for a call that nobody will get.
			return nil, interruption(ctx, nil)
		}
		if decisions[i], err = c.visit.Actor.Decide(waiting, c.asHookSees(call)); err != nil {
			return nil, c.unrecorded(err)
		}
	}
	// A scope may have been revoked while a later call was held.
	for i, call := range calls[:len(calls)-1] {
		if !decisions[i].Allowed {
			continue
		}
		if decisions[i], err = c.visit.Actor.Confirm(c.asHookSees(call)); err != nil {
			return nil, c.unrecorded(err)
		}
	}
	return decisions, interruption(ctx, nil)
}

func (c *actorCall) asHookSees(call wire.Call) actor.Call {
	seen := actor.Call{Via: actor.ViaWire, Scope: call.Name, Input: call.Input, ID: call.ID}
	if apiOf(c.visit.Route) == Responses {
		seen.Scope, seen.Input = hookview.Codex(call.Namespace, call.Name, call.Input)
	}
	return seen
}

// messengerAmong finds a tool on offer that only hands a denial back to the model. That is our
// own permission_check, if its schema shows that it knows how.
func messengerAmong(offers []wire.Offer) *wire.Call {
	i := slices.IndexFunc(offers, func(o wire.Offer) bool {
		return actor.OwnToolOf(hookview.Join(o.Namespace, o.Name)) == "permission_check" && o.Takes(actor.DenialArgument)
	})
	if i < 0 {
		return nil
	}
	return &wire.Call{Namespace: offers[i].Namespace, Name: offers[i].Name}
}

// keepStreamAlive has the client to itself until stop returns.
func (c *actorCall) keepStreamAlive() (stop func()) {
	if c.stream == nil {
		return func() {}
	}
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticks := time.NewTicker(keepAliveEvery)
		defer ticks.Stop()
		for {
			select {
			case <-ticks.C:
				_ = c.client.stream(c.keepAlive()) // A client that has left ends the call's context.
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}
