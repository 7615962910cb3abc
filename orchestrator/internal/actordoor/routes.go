package actordoor

import (
	"cmp"
	"net/http"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/rawjson"
)

const formatHint = "docs/actors.md describes each route"

func (d *Door) ownRoutes() {
	d.Handle(Route{Pattern: http.MethodPost + " " + actor.PairingsRoute, Open: true}, d.pair)
	d.Handle(Route{Pattern: http.MethodGet + " " + actor.WhoAmIRoute}, whoAmI)
	d.Handle(Route{Pattern: http.MethodPost + " " + actor.HookRoute, MaxBody: actor.MaxCall}, hook)
	d.Handle(Route{Pattern: http.MethodPost + " " + actor.RecallRoute}, recall)
	d.Handle(Route{Pattern: http.MethodPost + " " + actor.MCPRoute, MaxBody: actor.MaxCall}, d.mcp)
}

func (c *Call) read(members rawjson.Members) error {
	data, err := c.ReadJSON(c.route.MaxBody)
	if err != nil {
		return err
	}
	if err := members.Read(data); err != nil {
		return problem.Input("read the body: %w", err).Hint(formatHint)
	}
	return nil
}

func (d *Door) pair(c *Call) error {
	if err := c.meterStranger(); err != nil {
		return err
	}
	var r actor.PairRequest
	if err := c.read(rawjson.Members{"name": &r.Name, "kind": &r.Kind, "key": &r.Key, "signature": &r.Signature}); err != nil {
		return err
	}
	pairing, err := d.options.Authority.RequestPairing(r)
	if err != nil {
		return err
	}
	return c.sendJSON(pairing)
}

func whoAmI(c *Call) error {
	identity, err := c.Caller.WhoAmI()
	if err != nil {
		return err
	}
	return c.sendJSON(identity)
}

func hook(c *Call) error {
	call := actor.Call{Via: actor.ViaHook}
	if err := c.read(rawjson.Members{"tool": &call.Scope, "input": (*rawjson.Value)(&call.Input), "id": &call.ID}); err != nil {
		return err
	}
	decision, err := c.Caller.Decide(c.R.Context(), call)
	if err != nil {
		return err
	}
	return c.sendJSON(decision)
}

func recall(c *Call) error {
	var limit uint32
	if err := c.read(rawjson.Members{"max_context": &limit}); err != nil {
		return err
	}
	memories, err := c.Caller.Recall()
	if err != nil {
		return err
	}
	return c.sendJSON(actor.Recollection{Memories: memories, Context: actor.BriefingWithin(memories, int(cmp.Or(limit, actor.MaxBriefing)))})
}

func (d *Door) mcp(c *Call) error {
	message, err := c.ReadJSON(c.route.MaxBody)
	if err != nil {
		return err
	}
	c.W.Verbatim = true // MCP has errors of its own.
	return d.tools.Answer(c.W, c.R, message, c.Caller)
}
