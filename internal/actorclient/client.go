// Package actorclient is an agent's side of the actors' door: its identity file, and a
// client. Whoever prints the text of an answer must escape it.
package actorclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/rawjson"
	"github.com/sequester/sequester/internal/unixsocket"
)

const (
	// patience is how long an answer may take, besides any wait for the owner.
	patience  = 20 * time.Second
	maxAnswer = 64 << 20
)

// Client speaks for one identity. It is safe for concurrent use, and never sends a request
// twice, since one that spends would be charged twice.
type Client struct {
	identity  *Identity
	token     string
	address   string // for messages
	base      string
	transport *http.Transport
}

// Client returns a client of the identity's authority. It connects only when it is used.
func (i *Identity) Client() (*Client, error) {
	c, err := i.anonymousClient()
	if err == nil {
		c.identity, c.token = i, i.Token()
	}
	return c, err
}

func (i *Identity) anonymousClient() (*Client, error) {
	if err := i.checkAddress(); err != nil {
		return nil, err
	}
	c := &Client{address: cmp.Or(i.Socket, i.URL), base: strings.TrimRight(i.URL, "/"), transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: patience / 2}).DialContext, TLSHandshakeTimeout: patience / 2,
		IdleConnTimeout: 20 * time.Second, MaxIdleConnsPerHost: 16, MaxResponseHeaderBytes: 64 << 10,
	}}
	if socket := i.Socket; socket != "" {
		c.base = "http://localhost"
		c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return unixsocket.Dial(ctx, socket) }
	} else if i.CAFile != "" {
		roots := x509.NewCertPool()
		if pem, err := os.ReadFile(i.CAFile); err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, problem.Input("no certificate can be read from the CA file %s", i.CAFile).Hint("it must be PEM, with a line -----BEGIN CERTIFICATE-----")
		}
		c.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return c, nil
}

// Open is Load, and then Client.
func Open(path string) (*Client, error) {
	identity, err := Load(path)
	if err != nil {
		return nil, err
	}
	return identity.Client()
}

// With returns a client that presents a capability in place of the identity's token.
func (c *Client) With(capability string) *Client {
	narrowed := *c
	narrowed.token = capability
	return &narrowed
}

// Close drops the connections that are idle.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Pair asks to become an actor. Until the owner approves, asking again gives the same code.
func (c *Client) Pair(ctx context.Context) (pairing actor.Pairing, err error) {
	body, err := json.Marshal(actor.NewPairRequest(c.identity.Name, actor.Agent, c.identity.key()))
	if err == nil {
		err = c.ask(ctx, patience, actor.PairingsRoute, body, &pairing)
	}
	return pairing, err
}

// WhoAmI fails with actor.ErrPending while the pairing waits, and with actor.ErrUnknown
// if there is none or the credential has ended.
func (c *Client) WhoAmI(ctx context.Context) (identity actor.Identity, err error) {
	err = c.ask(ctx, patience, actor.WhoAmIRoute, nil, &identity)
	return identity, err
}

// Hook asks whether a tool may run, and waits if the call is held for the owner. Input that
// is JSON goes byte for byte, and any other as a string. With an error, the decision denies.
func (c *Client) Hook(ctx context.Context, tool string, input []byte, id string) (actor.Decision, error) {
	switch {
	case len(input) == 0:
		input = []byte("null")
	case !rawjson.IsValue(input):
		input = quote(string(input))
	}
	var decision actor.Decision
	body := fmt.Appendf(nil, `{"tool":%s,"id":%s,"input":%s}`, quote(tool), quote(id), input)
	if err := c.ask(ctx, actor.MaxHold+patience, actor.HookRoute, body, &decision); err != nil {
		return actor.Decision{}, err
	}
	if decision.Reason == "" {
		return actor.Decision{}, c.garbled()
	}
	return decision, nil
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // Every string has an encoding.
	return quoted
}

// Recall returns the memory that the actor may read.
func (c *Client) Recall(ctx context.Context) (recalled actor.Recollection, err error) {
	err = c.ask(ctx, patience, actor.RecallRoute, []byte("{}"), &recalled)
	return recalled, err
}

// HTTP returns a client for the door's other routes, and the start of their URLs. It sends
// the credential, and only there.
func (c *Client) HTTP() (client *http.Client, base string) {
	return &http.Client{Transport: signer{c}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, c.base
}

type signer struct{ *Client }

func (s signer) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(r.URL.String(), s.base+"/") {
		return nil, fmt.Errorf("%s is not the authority", r.URL.Host)
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+s.token)
	return s.transport.RoundTrip(r)
}

// ask makes a POST if there is a body, and otherwise a GET.
func (c *Client) ask(ctx context.Context, limit time.Duration, route string, body []byte, answer any) error {
	if len(body) > actor.MaxCall {
		return problem.Input("the call is over the limit of %d bytes", actor.MaxCall).Hint("split it into smaller ones")
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream") // MCP demands both.
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return c.unreachable(err)
	case response.StatusCode != http.StatusOK:
		return c.refusal(response.StatusCode, data)
	case json.Unmarshal(data, answer) != nil:
		return c.garbled()
	}
	return nil
}
