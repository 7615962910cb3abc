package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/actordoor"
	"github.com/sequester/sequester/orchestrator/internal/edge"
)

// modelRoutes puts the broker on the actors' door: under /model for hosts whose hook brings
// the memory, and under /chat for those that have none.
func (d *daemon) modelRoutes(door *actordoor.Door) {
	for prefix, addsMemory := range map[string]bool{"/model": false, "/chat": true} {
		route := actordoor.Route{Pattern: prefix + "/{provider}/{route...}", MaxBody: broker.MaxVisitBytes, Refuse: d.refuseModelCall}
		door.Handle(route, func(c *actordoor.Call) error {
			visit := broker.Visit{Actor: modelCaller{c.Caller}, Provider: c.R.PathValue("provider"), Route: "/" + c.R.PathValue("route")}
			visit.Find = func() (broker.Upstream, broker.KeySource, error) { return d.findProvider(visit.Provider) }
			if addsMemory {
				visit.Briefing = func() (string, error) {
					memories, err := c.Caller.Recall()
					return actor.Briefing(memories), err
				}
			}
			d.switchboard.Serve(c.W, c.R, visit)
			return nil
		})
	}
}

func (d *daemon) refuseModelCall(w http.ResponseWriter, r *http.Request, refusal *edge.Refusal) {
	d.switchboard.Refuse(w, "/"+r.PathValue("route"), refusal.Status, refusal.Reason,
		"sequester: "+strings.Join(append([]string{refusal.Detail}, refusal.Hints...), "; "))
}

// findProvider words its errors for an actor, who is told nothing of the config.
func (d *daemon) findProvider(name string) (broker.Upstream, broker.KeySource, error) {
	p, err := d.office.providers.Find(name)
	switch {
	case errors.Is(err, actor.ErrNotFound), err == nil && p.Name != name:
		err = fmt.Errorf("there is no provider named %.80q; the owner lists them with `sequester key list`", name)
	case err != nil, p.Unfit != nil:
		err = fmt.Errorf("the provider %.80q cannot be used; the owner sees why with `sequester key list`", name)
	}
	return p.Upstream, p.Key, err
}

// modelCaller is a Caller as the broker asks it.
type modelCaller struct{ *authority.Caller }

func (c modelCaller) Begin(ctx context.Context, provider, requestSHA256 string, mostTokens int64) (func(string, int64) error, actor.Decision, error) {
	call, decision, err := c.BeginModelCall(ctx, provider, requestSHA256, mostTokens)
	return call.End, decision, err
}
