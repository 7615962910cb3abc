package api

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/access"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// guard lets a request through to its route, or says why not. release frees its
// place among the caller's requests.
func (s *Server) guard(c *call, op Op, takesJSON bool) (release func(), err error) {
	if c.IsCrossSite() {
		return nil, edge.Refuse(http.StatusForbidden, "the request comes from another site's page", "open the console at the daemon's own address")
	}
	release = func() {}
	if !op.public {
		if err := s.authorize(c, op); err != nil {
			return nil, err
		}
		if release, err = s.takePlace(c.caller, op); err != nil {
			return nil, err
		}
	}
	if err := c.checkForm(op, takesJSON); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (s *Server) authorize(c *call, op Op) (err error) {
	if c.credential, err = s.credential(c); err != nil {
		return err
	}
	if c.caller, err = c.identify(c.credential); err != nil {
		return err
	}
	if !slices.Contains(op.Roles, c.caller.Role) {
		var roles []string
		for _, role := range op.Roles {
			roles = append(roles, string(role))
		}
		return problem.Refused("%w: %s has the role %s", wire.ErrForbidden, c.caller.Name, c.caller.Role).
			Hint("%s %s is for: %s", op.Method, op.Path, strings.Join(roles, ", "))
	}
	if op.NoSession && c.hasSession() {
		return problem.Refused("%w: a browser's session cannot make credentials or copy a key", wire.ErrForbidden).Hint("use the sequester command")
	}
	return nil
}

// credential returns the one that a request presents. If that is no good, nothing
// else is tried.
func (s *Server) credential(c *call) (access.Credential, error) {
	const hint = "send the header `Authorization: Bearer TOKEN`; the sequester command takes it from SEQUESTER_TOKEN or --token-file"
	authorization, session := c.R.Header.Values("Authorization"), c.R.Header.Values(wire.SessionHeader)
	switch {
	case len(authorization)+len(session) > 1:
		return nil, edge.Refuse(http.StatusUnauthorized, "the request has more than one credential", "send one")
	case len(authorization) == 1:
		scheme, token, _ := strings.Cut(authorization[0], " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return nil, edge.Refuse(http.StatusUnauthorized, "the Authorization header holds no bearer token", hint)
		}
		return s.tokens.Credential(strings.TrimSpace(token)), nil
	case len(session) == 1:
		return s.sessions.Credential(c.sessionCookie(), session[0]), nil
	case c.Conn.Unix && !c.IsRelayed():
		return s.users.Credential(c.Conn.UID), nil
	}
	return nil, edge.Refuse(http.StatusUnauthorized, "this route needs a token", hint)
}

// identify tells a stranger nothing of a fault in the daemon's own files.
func (c *call) identify(credential access.Credential) (wire.Caller, error) {
	caller, err := credential()
	if err != nil && statusOf(err) != http.StatusUnauthorized {
		return wire.Caller{}, c.fault(err)
	}
	return caller, err
}

// recheck fails if the request's credential has ended since the guard saw it.
func (c *call) recheck() error {
	if c.credential == nil {
		return nil
	}
	_, err := c.identify(c.credential)
	return err
}

func (s *Server) takePlace(caller wire.Caller, op Op) (release func(), err error) {
	kind, open, limit := "requests", &s.requests, s.limits.requestsPerCaller
	if op.stream {
		kind, open, limit = "streams", &s.streams, s.limits.streamsPerCaller
	}
	release, ok := open.Take(caller.Name, limit, math.MaxInt)
	if !ok {
		return nil, edge.Refuse(http.StatusTooManyRequests, fmt.Sprintf("%s has %d %s open, which is the limit", caller.Name, limit, kind), "try again when one has ended")
	}
	return release, nil
}

// checkForm refuses what huma would overlook or read in one of several ways.
func (c *call) checkForm(op Op, takesJSON bool) error {
	query, err := url.ParseQuery(c.R.URL.RawQuery)
	if err != nil {
		return edge.Refuse(http.StatusBadRequest, "the query is malformed", "percent-encode its values")
	}
	for name, values := range query {
		if len(values) > 1 {
			return edge.Refuse(http.StatusBadRequest, fmt.Sprintf("the query has %q more than once", safetext.Clip(name, 100)), "give it once")
		}
	}
	switch {
	case len(c.R.Header.Values("Idempotency-Key")) > 1:
		return edge.Refuse(http.StatusBadRequest, "the request has Idempotency-Key more than once", "give it once")
	case c.R.Header.Get("Content-Encoding") != "":
		return edge.Refuse(http.StatusUnsupportedMediaType, "no route takes an encoded body", "send it as it is, without Content-Encoding")
	case takesJSON:
		return c.bufferJSON(op.MaxBody)
	case c.HasBody() && !op.rawBody:
		return edge.Refuse(http.StatusBadRequest, "this route takes no body", schemaHint)
	}
	return nil
}

// bufferJSON reads the whole body, and leaves it for the schema's check.
func (c *call) bufferJSON(limit int64) error {
	data, err := c.ReadJSON(limit)
	c.R.Header.Set("Content-Type", jsonType)
	c.R.Body = io.NopCloser(bytes.NewReader(data))
	return err
}
