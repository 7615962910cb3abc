package orchestrator

import (
	"context"
	"net/http"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/actordoor"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const doorRoute = "/v1/actors/door"

// actorRoutes lists what the actors' door has besides its own routes.
func (d *daemon) actorRoutes() []func(*actordoor.Door) {
	return []func(*actordoor.Door){d.modelRoutes, actordoor.Permits(d.journal.Ledger().Receipt)}
}

func (d *daemon) openDoor() (err error) {
	d.door, err = actordoor.Listen(actordoor.Options{
		Authority: d.office.Authority, Settings: d.office.settings, Serve: d.serve, State: d.state, Logger: d.log,
		Version: d.version, Routes: d.actorRoutes(),
	})
	return err
}

func (d *daemon) doorRoutes(r *api.Router) {
	op := api.Op{Method: http.MethodPost, Path: doorRoute, Summary: "Open the actors' door on TCP, and tell where it is", Roles: []wire.Role{wire.Owner}}
	api.Handle(r, op, func(context.Context, wire.Caller, *struct{ Body struct{} }) (*actor.Door, error) {
		at, err := d.door.OpenTCP()
		return &at, err
	})
}
