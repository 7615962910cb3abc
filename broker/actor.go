package broker

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/broker/internal/wire"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/lazy"
)

// actorCall is one of an actor's requests on its way through a Switchboard.
type actorCall struct {
	call
	board *Switchboard
	visit Visit
	// messenger, if there is one, is the tool on offer that can relay a denial.
	messenger *wire.Call
}

// run takes a Broker's steps, with the authority as gate, budget and record. A nil result
// means that the client was sent the whole reply.
func (c *actorCall) run(ctx context.Context, r *http.Request) *failure {
	source, f := c.connect(r)
	if f != nil {
		return f
	}
	c.leaveIntake = intake.enter(ctx)
	defer c.leaveIntake()
	if f := c.read(ctx, r); f != nil {
		return f
	}
	var err error
	if c.key, err = credential.Source(source).Load(); err != nil {
		// The cause may name files and addresses, which are no business of an actor's.
		f := c.refusal(BadRequest, "no_provider_key", fmt.Sprintf("sequester: %s has no usable key; "+
			"the owner sees why with `sequester key list`, and adds one with `sequester key add %[1]s`", c.visit.Provider))
		f.detail = err.Error()
		return f
	}

	used := c.request.MaxInput + c.request.MaxOutput
	if c.inquiry {
		used = 0
	}
	end, decision, err := c.visit.Actor.Begin(ctx, c.visit.Provider, digest(c.request.Body), used)
	switch {
	case err != nil:
		return c.unrecorded(err)
	case !decision.Allowed:
		return c.denied(decision)
	}

	f = c.exchange(ctx, r)
	outcome := Answered
	if f != nil {
		outcome = f.outcome
	}
	if c.event.Status == http.StatusUnauthorized { // The host would blame its own token.
		f.body.Message = fmt.Sprintf("sequester: %s did not accept the owner's API key; the owner replaces it with `sequester key add %[1]s`", c.visit.Provider)
	}
	if c.usage != nil {
		used = c.usage.Input + c.usage.Output
	}
	if err := end(string(outcome), used); err != nil {
		return c.unrecorded(err)
	}
	if f == nil {
		c.client.finish(c.withheld)
	}
	return f
}

// connect sets the line to the provider, all but its key.
func (c *actorCall) connect(r *http.Request) (KeySource, *failure) {
	upstream, source, err := c.visit.Find()
	if err != nil {
		return source, c.refusal(NoRoute, "no_such_provider", "sequester: "+err.Error())
	}
	upstream.Model = "any"
	base, proxy, err := upstream.parse()
	if err != nil {
		return source, c.refusal(NoRoute, "no_such_provider", "sequester: "+err.Error())
	}
	c.line = &line{format: upstream.API.format().Everyday(), rules: upstream.rules(base, 0), transport: c.board.transportTo(upstream, base, proxy)}
	c.rules.Model, c.rules.Pinned = c.visit.Model, c.visit.Model != ""
	if c.visit.Briefing != nil && upstream.API != Chat {
		return source, notServed("this endpoint needs a provider whose api is %s, and that of %s is %s", Chat, c.visit.Provider, upstream.API)
	}
	below, f := c.route(r)
	c.endpoint = base.JoinPath(below)
	return source, f
}

// What may follow the path of the models: one model's name, and a query that turns pages.
var (
	modelName  = lazy.Regexp(`^(/[A-Za-z0-9][\w.:@-]{0,127}){0,3}$`)
	modelQuery = lazy.Regexp(`^((beta|limit|after|after_id|before_id|client_version)=[\w.-]{1,128}(&|$)){0,6}$`)
)

// route returns the path that a request goes to, below the base URL.
func (c *actorCall) route(r *http.Request) (string, *failure) {
	format, route := c.format, c.visit.Route
	model, lists := strings.CutPrefix(route, "/v1/models")
	switch posts := r.Method == http.MethodPost; {
	case posts && route == format.Route:
		return format.Path, c.checkEnvelope(r)
	case posts && format.Count != "" && route == path.Join(format.Route, path.Base(format.Count)):
		c.inquiry = true
		return format.Count, c.checkEnvelope(r)
	case r.Method == http.MethodGet && lists && modelName().MatchString(model) && modelQuery().MatchString(r.URL.RawQuery):
		c.inquiry, c.client.format = true, format
		return format.Models + model, nil
	}
	return "", notServed("%.80q is not served; %s takes POST %s and GET /v1/models", r.Method+" "+route, c.visit.Provider, format.Route)
}

// read checks the request's body, and adds the briefing to it.
func (c *actorCall) read(ctx context.Context, r *http.Request) *failure {
	if r.Method == http.MethodGet {
		c.request = &wire.Request{}
		return nil
	}
	body, f := c.client.readBody(ctx, r, MaxVisitBytes)
	if f != nil {
		return f
	}
	var err error
	rules := c.rules // A copy, as the briefing must not last for the whole reply.
	if rules.Counting = c.inquiry; c.visit.Briefing != nil {
		if rules.Briefing, err = c.visit.Briefing(); err != nil {
			f := c.refusal(Cancelled, "memory_unreadable", "sequester: the memory cannot be read; the daemon's log says why")
			f.detail = err.Error()
			return f
		}
	}
	if c.request, err = c.format.ReadRequest(body, rules); err != nil {
		return badRequest(http.StatusBadRequest, "%v", err)
	}
	if c.inquiry && c.request.Stream {
		return badRequest(http.StatusBadRequest, "a count of tokens is not streamed")
	}
	c.messenger = messengerAmong(c.request.Offers)
	return nil
}

func (c *actorCall) denied(d actor.Decision) *failure {
	return c.refusal(Gated, string(d.Reason), d.Denial())
}

func (c *actorCall) unrecorded(err error) *failure {
	f := c.refusal(Cancelled, "not_recorded", "sequester: the call cannot be put on record, so it is denied; the daemon's log says why")
	f.detail = err.Error()
	return f
}

// refusal is final, in the one status at which the API's hosts stop at once and show the
// message. Codex tries again after a 403 and hides the message of a 429. Claude Code tries
// other models after a 400 or a 403.
func (c *actorCall) refusal(outcome Outcome, code, message string) *failure {
	status := cmp.Or(map[API]int{Messages: http.StatusTooManyRequests, Responses: http.StatusBadRequest}[apiOf(c.visit.Route)], http.StatusForbidden)
	f := newFailure(outcome, status, "permission_error", message).noRetry()
	f.body.Code, f.body.Message = code, message
	return f
}

// fail tells the client, and the owner of what the ledger does not explain.
func (c *actorCall) fail(f *failure) {
	if f.outcome != Gated && f.outcome != NoRoute && c.board.warnings.Allow() {
		detail := cmp.Or(f.gist, f.detail)
		if c.line != nil && c.key.In([]byte(detail)) {
			detail = c.key.Redact(detail)
		}
		c.board.log.Warn("a model call failed", "actor", c.visit.Actor.Name(), "provider", c.visit.Provider, "outcome", f.outcome, "detail", detail)
	}
	if c.client.streaming && apiOf(c.visit.Route) == Responses {
		// Codex takes a broken connection for the cause, whatever came before it.
		c.client.finish(wire.FailedResponse(f.body).Append(nil))
		return
	}
	c.client.fail(f)
}
