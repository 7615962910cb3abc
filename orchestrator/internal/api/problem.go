package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const schemaHint = "GET /v1/openapi.json describes each route"

// explain gives an error its status. One that nobody foresaw may name paths or
// other callers' things, so its text goes only to the log and to an owner.
func (c *call) explain(err error) *edge.Refusal {
	err = c.Cause(err)
	if r, ok := errors.AsType[*edge.Refusal](err); ok {
		return r
	}
	status := statusOf(err)
	if status == http.StatusInternalServerError {
		return c.fault(err)
	}
	return edge.Tell(status, err)
}

func (c *call) fault(err error) *edge.Refusal {
	c.Failure = err
	if c.caller.Role == wire.Owner {
		return edge.Refuse(http.StatusInternalServerError, err.Error(), "this is a fault of the daemon or its machine, and is in its log")
	}
	return edge.Failed()
}

func statusOf(err error) int {
	_, foreseen := errors.AsType[*problem.Error](err)
	switch {
	case errors.Is(err, wire.ErrUnauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, wire.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, wire.ErrNotFound), errors.Is(err, actor.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, wire.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, wire.ErrOverQuota), errors.Is(err, actor.ErrBusy):
		return http.StatusTooManyRequests
	case errors.Is(err, wire.ErrDraining):
		return http.StatusServiceUnavailable
	case problem.IsInput(err):
		return http.StatusBadRequest
	case foreseen:
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// schemaRefusal words huma's complaints. It leaves out the values that they
// quote, one of which may be a token.
func schemaRefusal(status int, message string, faults ...error) huma.StatusError {
	const most = 5
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	var details []string
	for _, fault := range faults[:min(len(faults), most)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](fault); ok {
			details = append(details, fmt.Sprintf("%s: %s", safetext.Clip(detail.Location, 100), safetext.Clip(detail.Message, 200)))
		}
	}
	if len(details) > 0 {
		message = strings.Join(details, "; ")
	}
	return edge.Refuse(status, message, schemaHint)
}
