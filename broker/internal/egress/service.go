package egress

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/botapi"
	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

// service is a declared service, ready for requests.
type service struct {
	reach.Service
	endpoint  reach.Endpoint
	transport *http.Transport
	telegram  *botapi.Guard // nil for any other
}

func (e *Egress) newService(declared reach.Service) (*service, error) {
	endpoint, err := declared.Endpoint()
	if err != nil {
		return nil, err
	}
	s := &service{Service: declared, endpoint: endpoint, transport: e.newTransport(endpoint.Host.Name)}
	if declared.Telegram != nil {
		s.telegram = botapi.NewGuard(declared.Telegram)
	}
	return s, e.Secrets.Check(e.Owner, s.Secret, endpoint.Origin())
}

// serveService answers /service/NAME/REST.
func (e *Egress) serveService(w http.ResponseWriter, r *http.Request) error {
	// The path as it was written, which net/url would mend.
	path, _, _ := strings.Cut(strings.TrimPrefix(r.RequestURI, reach.ServiceRoot), "?")
	name, _, _ := strings.Cut(path, "/")
	rest := path[len(name):]
	target := name + " " + r.Method
	if name != reach.TelegramService { // There, the path has whatever the bot takes for its token.
		target += " " + rest
	}

	s := e.services[name]
	switch {
	case s == nil:
		return e.denyInTurn(actor.RouteService, target, forbidden(reach.NotListed, "no such service is listed under egress"))
	case !reach.PlainPath(rest) || strings.Contains(r.RequestURI, "#"):
		return e.denyInTurn(actor.RouteService, target, forbidden(reach.OutsideService, "the path could lead outside the service's URL"))
	case !s.Allows(r.Method):
		return e.denyInTurn(actor.RouteService, target, forbidden(reach.MethodRefused, "the service %s does not take this method", name))
	}
	// It is read each time, so that a replaced or removed secret takes effect at once.
	key, err := e.Secrets.Key(e.Owner, s.Secret, s.endpoint.Origin())
	if err != nil {
		return e.denyInTurn(actor.RouteService, target, forbidden(reach.SecretUnusable, "the secret %s cannot be used; see `sequester secret list`", s.Secret))
	}
	if s.telegram != nil {
		e.serveTelegram(w, r, s, key, rest)
		return nil
	}
	response, err := e.ask(r.Context(), s, key, question{
		target: target, method: r.Method, path: rest, query: r.URL.RawQuery, header: serviceHeader(r.Header), body: r.Body, length: r.ContentLength,
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return pass(w, response, key)
}

// question is a request to a service, with no credential in it yet.
type question struct {
	target      string // for the record
	routine     bool   // as for roundTrip
	method      string
	path, query string // escaped; the path follows the service's own
	header      http.Header
	body        io.ReadCloser
	length      int64
}

// ask adds the credential and sends. The response is not yet searched for the credential.
func (e *Egress) ask(ctx context.Context, s *service, key credential.Key, q question) (*http.Response, error) {
	address := &url.URL{Scheme: s.endpoint.Scheme, RawPath: s.endpoint.Path + q.path, RawQuery: q.query}
	var err error
	if address.Path, err = url.PathUnescape(address.RawPath); err != nil {
		return nil, err
	}
	r := (&http.Request{
		Method: q.method, URL: address, Host: authority(s.endpoint.Scheme, s.endpoint.Host), Header: q.header, Body: q.body, ContentLength: q.length,
	}).WithContext(ctx)
	r.Header.Set("Accept-Encoding", "identity")
	name, value, _ := strings.Cut(s.Header, ": ")
	if name != "" {
		r.Header.Set(name, value)
	}
	key.Sign(r, name, reach.Placeholder)

	response, err := e.roundTrip(s.transport, destination{actor.RouteService, q.target, s.endpoint.Host}, r, q.routine)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(response.Header.Values("Content-Encoding"), func(coding string) bool { return !strings.EqualFold(coding, "identity") }) {
		response.Body.Close()
		return nil, failed("the service's reply is compressed, so it cannot be searched for the secret")
	}
	response.Header.Del("Set-Cookie") // A session is as good as the credential.
	return response, nil
}

// serviceHeader leaves out what would have a server act as somebody else, on another path or
// by another method, or return a secret in pieces too small to find.
func serviceHeader(header http.Header) http.Header {
	kept := endToEnd(header)
	maps.DeleteFunc(kept, func(name string, _ []string) bool {
		name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
		return slices.ContainsFunc([]string{
			"authorization", "cookie", "range", "if-range", "request-range", "accept-charset", "forwarded", "destination",
			"x-forwarded-", "x-original-", "x-rewrite-", "x-http-method", "x-method-override", "x-host",
		}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	return kept
}
