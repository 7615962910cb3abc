package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	problemType = "application/problem+json"
	maxDetail   = 2 << 10
	schemaHint  = "GET /v1/openapi.json describes each route"
)

// refusal is a problem that has its status.
type refusal wire.Problem

func refuse(status int, detail string, hints ...string) *refusal {
	r := &refusal{Title: http.StatusText(status), Status: status, Detail: safetext.Clip(detail, maxDetail), Hints: hints}
	switch status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests, http.StatusUnauthorized, http.StatusForbidden:
	default:
		r.Input = status < http.StatusInternalServerError
	}
	return r
}

func (r *refusal) Error() string { return r.Detail }

// GetStatus and ContentType are for huma.
func (r *refusal) GetStatus() int { return r.Status }

func (r *refusal) ContentType(string) string { return problemType }

func (r *refusal) json() []byte {
	data, _ := json.Marshal(r) // It holds only strings, a number and a boolean.
	return append(data, '\n')
}

func (r *refusal) send(w http.ResponseWriter) {
	body := r.json()
	w.Header().Set("Content-Type", problemType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(r.Status)
	_, _ = w.Write(body) // If the client has left, there is nobody to tell.
}

// explain gives an error its status. One that nobody foresaw may name paths or
// other callers' things, so its text goes only to the log and to an owner.
func (c *call) explain(err error) *refusal {
	if c.body != nil && c.body.failure != nil {
		err = c.body.failure // Whatever the handler made of it.
	}
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	status := statusOf(err)
	if status == http.StatusInternalServerError {
		if errors.Is(err, context.Canceled) && c.r.Context().Err() != nil {
			return refuse(http.StatusRequestTimeout, "the request was given up", "keep the connection open until the answer comes")
		}
		return c.fault(err)
	}
	r := refuse(status, err.Error(), problem.Hints(err)...)
	r.Input = problem.IsInput(err)
	return r
}

func (c *call) fault(err error) *refusal {
	c.failure = err
	if c.caller.Role == wire.Owner {
		return refuse(http.StatusInternalServerError, err.Error(), "this is a fault of the daemon or its machine, and is in its log")
	}
	return failed()
}

func failed() *refusal {
	return refuse(http.StatusInternalServerError, "the daemon failed", "its log says why")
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
	return refuse(status, message, schemaHint)
}
