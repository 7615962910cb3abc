package orchestrator

import (
	"context"
	"net/http"
	"sync"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/assignment"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	assignmentsRoute    = "/v1/assignments"
	termsRoute          = "/v1/assignments/terms"
	qualificationsRoute = "/v1/qualifications"
)

func (d *daemon) admissionRoutes(r *api.Router) {
	owner := []wire.Role{wire.Owner}
	api.Handle(r, api.Op{Method: http.MethodPost, Path: assignmentsRoute, Summary: "Hand over an assignment", Roles: owner, MaxBody: 2 * assignment.MaxBytes},
		func(_ context.Context, caller wire.Caller, in *struct{ Body wire.Handover }) (*wire.Assigned, error) {
			a, err := assignment.Parse([]byte(in.Body.Assignment))
			if err == nil {
				err = mayAssign(caller, a.Repository)
			}
			if err != nil {
				return nil, err
			}
			return d.assign(d.defaults(), a)
		})

	api.Handle(r, api.Op{Method: http.MethodPost, Path: termsRoute, Summary: "Tell what an assignment has to say", Roles: owner},
		func(_ context.Context, caller wire.Caller, in *struct{ Body wire.TermsRequest }) (*wire.Terms, error) {
			if err := mayAssign(caller, in.Body.Repository); err != nil {
				return nil, err
			}
			settings, err := d.settingsOf(in.Body.Choice)
			if err != nil {
				return nil, err
			}
			return d.terms(settings, in.Body)
		})

	var qualifying sync.Mutex // These sandboxes are outside the queue's limit.
	api.Handle(r, api.Op{Method: http.MethodPost, Path: qualificationsRoute, Summary: "Qualify a reviewer with one small call", Roles: owner},
		func(ctx context.Context, _ wire.Caller, in *struct{ Body wire.Choice }) (*wire.Qualifications, error) {
			settings, err := d.settingsOf(in.Body)
			if err == nil {
				err = d.service.Ready()
			}
			if err != nil {
				return nil, err
			}
			if !qualifying.TryLock() {
				return nil, problem.Refused("%w: another qualification is running", wire.ErrOverQuota).Hint("try again when it has ended")
			}
			defer qualifying.Unlock()
			done, err := d.qualify(ctx, settings, func(string) {})
			if err != nil {
				return nil, err
			}
			for _, q := range done.Qualifications {
				d.log.Info("qualification", "job", q.Job, "host", q.Host, "model", q.Model, "qualified", q.Qualified)
			}
			return done, nil
		})
}

func mayAssign(caller wire.Caller, repository string) error {
	if !caller.Reaches(repository) {
		return problem.Refused("%w: %s does not reach %.255q", wire.ErrForbidden, caller.Name, repository).Hint("use a token that does")
	}
	return nil
}

func (d *daemon) settingsOf(c wire.Choice) (*config.Settings, error) {
	_, settings, err := runner{d}.choose(c.Submit())
	return settings, err
}
