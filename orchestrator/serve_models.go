package orchestrator

import (
	"net/http"
	"strings"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/actordoor"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/workshop"
)

// modelRoutes puts the broker on the actors' door: under /model for hosts whose hook brings
// the memory, and under /chat for those that have none.
func (d *daemon) modelRoutes(door *actordoor.Door) {
	for prefix, addsMemory := range map[string]bool{"/model": false, "/chat": true} {
		route := actordoor.Route{Pattern: prefix + "/{provider}/{route...}", MaxBody: broker.MaxVisitBytes, Refuse: d.refuseModelCall}
		door.Handle(route, func(c *actordoor.Call) error {
			visit := broker.Visit{Actor: workshop.ForBroker(c.Caller), Provider: c.R.PathValue("provider"), Route: "/" + c.R.PathValue("route")}
			visit.Find = func() (broker.Upstream, broker.KeySource, error) { return d.office.findProvider(visit.Provider) }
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
