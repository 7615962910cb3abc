package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// ErrUnreachable means that no whole answer came, so a request may or may not have taken effect.
var ErrUnreachable = errors.New("does not answer")

const (
	maxRefusalBytes = 64 << 10
	maxDetailBytes  = 4 << 10
	maxHints        = 8
)

// Error turns the daemon's account of a failure back into one. It wraps the error of
// package wire that has its status.
func Error(p wire.Problem) *problem.Error {
	judge := problem.Refused
	if p.Input {
		judge = problem.Input
	}
	err := judge("%w", told{safetext.Clip(p.Detail, maxDetailBytes), p.Status})
	for _, hint := range p.Hints[:min(len(p.Hints), maxHints)] {
		err = err.Hint("%s", safetext.Clip(hint, maxDetailBytes))
	}
	return err
}

// told is a failure in the daemon's words.
type told struct {
	detail string
	status int
}

func (t told) Error() string { return t.detail }

func (t told) Unwrap() error {
	switch t.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return wire.ErrForbidden
	case http.StatusNotFound:
		return wire.ErrNotFound
	case http.StatusRequestEntityTooLarge:
		return wire.ErrTooLarge
	case http.StatusTooManyRequests:
		return wire.ErrOverQuota
	case http.StatusServiceUnavailable:
		return wire.ErrDraining
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return ErrUnreachable
	}
	return nil
}

func (c *Client) refusal(response *http.Response) error {
	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		to.User, to.RawQuery = nil, ""
		return problem.Refused("the daemon at %s redirects to %.200q", c, to).Hint("if you trust that address, name it instead")
	}
	var p wire.Problem
	if json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&p) != nil || p.Detail == "" {
		p = wire.Problem{Detail: fmt.Sprintf("%s answered %d %s", c, response.StatusCode, http.StatusText(response.StatusCode))}
		if response.StatusCode/100 == 4 {
			p.Hints = []string{notADaemonHint}
		}
	}
	if p.Status = response.StatusCode; p.Status == http.StatusUnauthorized && c.token == "" {
		p.Hints = append(p.Hints, "put your token in "+TokenVariable+", or name its file with --token-file")
	}
	return Error(p)
}

const notADaemonHint = "check that the address is a Sequester daemon's, and whether it starts with http or https"

func (c *Client) garbled(err error) error {
	return problem.Refused("read the answer of the daemon at %s: %w", c, err).Hint(notADaemonHint)
}

// unreachable wraps ErrUnreachable, unless trying again could not help.
func (c *Client) unreachable(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		err = op.Err
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, ErrStranger):
		return err
	case notTLS:
		return c.garbled(err)
	case badCertificate:
		return problem.Refused("connect to the daemon at %s: %w", c, err).
			Hint("use the name on its certificate; for a private CA, set %s to the file of the CA's certificate", CAVariable)
	case errors.Is(err, fs.ErrPermission):
		return problem.Refused("connect to the daemon at %s: %w", c, err).Hint("ask its owner to let your user in")
	}
	return problem.Refused("the daemon at %s %w: %w", c, ErrUnreachable, err).Hint("check the address, and that `sequester serve` is running there")
}

// An outage is a run of failures that a restart of the daemon would explain.
type outage struct {
	// reading says that no budget is at stake, so a limit can only mean that the daemon is busy.
	reading bool
	since   time.Time
	pause   time.Duration
}

const firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second

func (o *outage) explains(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, wire.ErrDraining) || o.reading && errors.Is(err, wire.ErrOverQuota)
}

// waitOut returns nil once it is time to try again.
func (c *Client) waitOut(ctx context.Context, o *outage, err error) error {
	switch {
	case !o.explains(err):
		return err
	case o.since.IsZero():
		o.since, o.pause = time.Now(), firstPause
	case time.Since(o.since) > c.patience:
		return err
	default:
		if o.pause == firstPause && c.OnRetry != nil { // One dropped connection is not worth a word.
			c.OnRetry(err)
		}
		o.pause = min(2*o.pause, longestPause)
	}
	select {
	case <-time.After(o.pause/2 + rand.N(o.pause/2)): //nolint:gosec // It only keeps clients from returning all at once.
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// persist repeats a call, which must be safe to repeat, through an outage.
func persist[T any](ctx context.Context, c *Client, o outage, call func() (T, error)) (T, error) {
	for {
		result, err := call()
		if err == nil {
			return result, nil
		}
		if err := c.waitOut(ctx, &o, err); err != nil {
			return result, err
		}
	}
}
