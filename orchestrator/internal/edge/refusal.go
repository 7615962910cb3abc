package edge

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// ProblemType is the media type of a Refusal.
const ProblemType = "application/problem+json"

const maxDetail = 2 << 10

// Refusal is a problem that has its status.
type Refusal wire.Problem

// Refuse words a problem.
func Refuse(status int, detail string, hints ...string) *Refusal {
	r := &Refusal{Title: http.StatusText(status), Status: status, Detail: safetext.Clip(detail, maxDetail), Hints: hints}
	switch status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests, http.StatusUnauthorized, http.StatusForbidden:
	default:
		r.Input = status < http.StatusInternalServerError
	}
	return r
}

// Tell shows a foreseen error to the client, with its hints.
func Tell(status int, err error) *Refusal {
	r := Refuse(status, err.Error(), problem.Hints(err)...)
	r.Input = problem.IsInput(err)
	return r
}

// Failed stands in for a fault of the daemon's, whose text is not for the client.
func Failed() *Refusal {
	return Refuse(http.StatusInternalServerError, "the daemon failed", "its log says why")
}

func (r *Refusal) Error() string { return r.Detail }

// GetStatus is for huma.
func (r *Refusal) GetStatus() int { return r.Status }

// ContentType is for huma.
func (r *Refusal) ContentType(string) string { return ProblemType }

// JSON is the body of the answer.
func (r *Refusal) JSON() []byte {
	data, _ := json.Marshal(r) // It holds only strings, a number and a boolean.
	return append(data, '\n')
}

// Send answers with r.
func (r *Refusal) Send(w http.ResponseWriter) {
	body := r.JSON()
	w.Header().Set("Content-Type", ProblemType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(r.Status)
	_, _ = w.Write(body) // If the client has left, there is nobody to tell.
}
