package egress

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

// refusal is what a sandbox is told in place of an answer. It has a reason if Sequester
// denied the connection, and none if the other end failed.
type refusal struct {
	status  int
	reason  actor.Reason
	message string
}

func (r *refusal) Error() string { return r.message }

func forbidden(reason actor.Reason, format string, args ...any) *refusal {
	return &refusal{http.StatusForbidden, reason, fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadGateway, message: fmt.Sprintf(format, args...)}
}

func errEnded() *refusal { return forbidden(actor.Removed, "this sandbox's egress has ended") }

// refusalOf quotes no other error, as net/http puts a server's bytes into its own.
func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return failed("the connection broke off")
}

func (r *refusal) setHeader(header http.Header, contentType string) {
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	if r.reason != "" {
		header.Set(reach.DeniedHeader, string(r.reason))
	}
}

func (r *refusal) text() string { return "Sequester: " + r.message }

func refuse(w http.ResponseWriter, err error) {
	r := refusalOf(err)
	r.setHeader(w.Header(), "text/plain; charset=utf-8")
	w.WriteHeader(r.status)
	fmt.Fprintln(w, r.text())
}
