// Package actorclient is an agent's side of the actors' door: its identity file, and a
// client. Whoever prints the text of an answer must escape it.
package actorclient

import (
	"bytes"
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
	jsonType  = "application/json"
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
	c, err := i.Address().ClientWith(i.Token())
	if err == nil {
		c.identity = i
	}
	return c, err
}

// ClientWith returns a client that has no key, and so cannot pair. The token may be empty.
func (at Address) ClientWith(token string) (*Client, error) {
	if err := at.check(); err != nil {
		return nil, err
	}
	c := &Client{token: token, address: at.String(), base: strings.TrimRight(at.URL, "/"), transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: patience / 2}).DialContext, TLSHandshakeTimeout: patience / 2,
		IdleConnTimeout: 20 * time.Second, MaxIdleConnsPerHost: 16, MaxResponseHeaderBytes: 64 << 10,
	}}
	if at.Socket != "" {
		c.base = "http://localhost"
		c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return unixsocket.Dial(ctx, at.Socket) }
	} else if at.CAFile != "" {
		roots := x509.NewCertPool()
		if pem, err := os.ReadFile(at.CAFile); err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, problem.Input("no certificate can be read from the CA file %s", at.CAFile).Hint("it must be PEM, with a line -----BEGIN CERTIFICATE-----")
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

// CallTool calls one of the authority's MCP tools, with the arguments byte for byte, and
// returns its structured result.
func (c *Client) CallTool(ctx context.Context, name string, arguments []byte) (result json.RawMessage, isError bool, err error) {
	if len(arguments) == 0 {
		arguments = []byte("{}")
	}
	if !rawjson.IsValue(arguments) {
		return nil, false, problem.Input("the arguments are not JSON")
	}
	var answer struct {
		Result struct {
			StructuredContent json.RawMessage
			IsError           bool
		}
	}
	body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%s,"arguments":%s}}`, quote(name), arguments)
	if err = c.ask(ctx, actor.MaxHold+patience, actor.MCPRoute, body, &answer); err == nil && answer.Result.StructuredContent == nil {
		err = c.garbled()
	}
	return answer.Result.StructuredContent, answer.Result.IsError, err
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

func (c *Client) ask(ctx context.Context, patience time.Duration, route string, body []byte, answer any) error {
	if len(body) > actor.MaxCall {
		return problem.Input("the call is over the limit of %d bytes", actor.MaxCall).Hint("split it into smaller ones")
	}
	data, err := c.send(ctx, request{route: route, mediaType: jsonType, body: body, patience: patience, maxAnswer: maxAnswer})
	if err == nil && json.Unmarshal(data, answer) != nil {
		return c.garbled()
	}
	return err
}

// request is a POST if it has a body, and otherwise a GET.
type request struct {
	route, mediaType string
	body             []byte
	patience         time.Duration
	maxAnswer        int
}

// send follows no redirect.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	sent, err := http.NewRequestWithContext(ctx, method, c.base+r.route, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if sent.Header.Set("Content-Type", r.mediaType); c.token != "" {
		sent.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.transport.RoundTrip(sent)
	if err != nil {
		return nil, c.unreachable(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, int64(r.maxAnswer)+1))
	switch {
	case err != nil:
		return nil, c.unreachable(err)
	case response.StatusCode != http.StatusOK:
		return nil, c.refusal(response.StatusCode, data)
	case len(data) > r.maxAnswer:
		return nil, c.garbled()
	}
	return data, nil
}
