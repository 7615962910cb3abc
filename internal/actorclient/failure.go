package actorclient

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// ErrDown means that no whole answer came, so a request may or may not have taken effect.
var ErrDown = errors.New("does not answer")

const (
	maxDetail = 2 << 10
	maxHints  = 4
	doorHint  = "check that the address is the actors' door of a Sequester daemon, and whether it starts with http or https"
)

// Refusal is a failure in the door's words. It wraps the error of package actor that fits.
type Refusal struct {
	Status int
	// Reason may be empty.
	Reason actor.Reason
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

func (r *Refusal) Unwrap() error {
	switch {
	case r.Reason == actor.PairingPending:
		return actor.ErrPending
	case r.Status == http.StatusUnauthorized:
		return actor.ErrUnknown
	case r.Status == http.StatusTooManyRequests:
		return actor.ErrBusy
	case r.Status == http.StatusServiceUnavailable:
		return ErrDown
	}
	return nil
}

func (c *Client) refusal(status int, body []byte) error {
	var told struct {
		Detail string
		Hints  []string
		Input  bool
		Reason actor.Reason
	}
	if json.Unmarshal(body, &told) != nil || told.Detail == "" || status == http.StatusNotFound || status == http.StatusUnauthorized && told.Reason == "" {
		return problem.Refused("%s answered %d %s", c.address, status, http.StatusText(status)).Hint(doorHint)
	}
	judge := problem.Refused
	if told.Input {
		judge = problem.Input
	}
	err := judge("%w", &Refusal{Status: status, Reason: told.Reason, Detail: safetext.Clip(told.Detail, maxDetail)})
	for _, hint := range told.Hints[:min(len(told.Hints), maxHints)] {
		err = err.Hint("%s", safetext.Clip(hint, maxDetail))
	}
	return err
}

func (c *Client) garbled() error {
	return problem.Refused("the answer from %s is not the authority's", c.address).Hint(doorHint)
}

// unreachable has the cure in its message, since a host may show no more than that.
func (c *Client) unreachable(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		err = op.Err
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case notTLS:
		return c.garbled()
	case badCertificate:
		return problem.Refused("connect to the authority at %s: %w", c.address, err).Hint("use the name on its certificate; for a private CA, name the CA's file as ca_file, or with --ca")
	case errors.Is(err, fs.ErrPermission):
		return problem.Refused("connect to the authority at %s: %v", c.address, err).Hint("ask its owner to set authority.socket to a path that your user can reach")
	}
	return problem.Refused("the Sequester daemon at %s %w (%v); its owner starts it with `sequester serve`", c.address, ErrDown, err)
}
