package broker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/meter"
	"github.com/sequester/sequester/broker/internal/transport"
	"github.com/sequester/sequester/broker/internal/wire"
)

// exchange sends the request and reads the reply. On success, what the client
// does not have yet is in c.withheld.
func (c *call) exchange(ctx context.Context, r *http.Request) *failure {
	endpoint := *c.endpoint
	endpoint.RawQuery = r.URL.RawQuery // It has been checked.
	header := c.format.Header(r.Header)
	c.key.Authorize(header, c.format.KeyHeader, c.format.KeyPrefix)

	response, err := c.transport.Send(ctx, transport.Request{
		Method: r.Method, URL: endpoint.String(), Header: header, Body: c.request.Shed(), Freed: c.leaveIntake,
	})
	if err != nil {
		return c.unanswered(ctx, err)
	}
	defer response.Body.Close()
	body := &replyBody{source: response.Body, meter: c.meter, hash: sha256.New()}
	defer func() { c.event.ResponseSHA256 = hex.EncodeToString(body.hash.Sum(nil)) }()
	c.event.Status = response.StatusCode

	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // "" if malformed
	switch status := response.StatusCode; {
	case status >= 400 && status < 600:
		return c.readError(response, body)
	case status >= 300 && status < 400:
		return badReply(ProviderError, "the provider answered %d, and redirects are not followed; "+
			"put the final address in the base URL", status).noRetry()
	case status != http.StatusOK:
		return badReply(ProviderError, "the provider answered %d, which is neither a reply nor an error", status)
	case isEncoded(response.Header):
		return badReply(ProviderError, "the provider compressed its reply, though asked not to")
	case !c.request.Stream:
		return c.readWhole(ctx, body)
	case mediaType != "text/event-stream":
		return badReply(ProviderError, "the provider did not answer with an event stream; check the base URL")
	}
	return c.relay(ctx, body)
}

// unanswered describes a request that got no status line.
func (c *call) unanswered(ctx context.Context, err error) *failure {
	unreachable, neverSent := errors.AsType[*transport.Unreachable](err)
	if neverSent {
		c.usage = &wire.Usage{}
	}
	switch {
	case ctx.Err() != nil:
		return interruption(ctx, nil)
	case neverSent:
		// Addresses on the host's network are no business of the client's.
		f := badReply(ProviderError, "cannot reach the provider")
		f.detail += " at " + c.endpoint.Host + ": " + c.quote(err.Error()) + "; " + unreachable.Cure()
		return f
	default:
		f := badReply(ProviderError, "the provider took the request and sent no reply")
		f.detail += ": " + c.quote(err.Error())
		return f
	}
}

func (c *call) readError(response *http.Response, body io.Reader) *failure {
	const maxErrorBytes = 64 << 10

	// A provider that turns a request down has not run the model. A timeout or
	// a server's error leaves that open.
	const statusGatewayGaveUp = 499
	if status := response.StatusCode; status < statusGatewayGaveUp && status != http.StatusRequestTimeout {
		c.usage = &wire.Usage{}
	}
	// Everyday hosts try again and again while a provider is too busy to begin.
	const statusOverloaded = 529
	if status := response.StatusCode; c.everyday && (status == statusOverloaded || status == http.StatusServiceUnavailable) {
		c.usage = &wire.Usage{}
	}
	var data []byte
	if !isEncoded(response.Header) {
		data, _ = io.ReadAll(io.LimitReader(body, maxErrorBytes)) // the status says enough without it
	}
	return c.errorStatus(response, data)
}

func (c *call) readWhole(ctx context.Context, body io.Reader) *failure {
	data, err := io.ReadAll(body)
	if err != nil {
		return brokeOff(ctx, err)
	}
	if c.key.In(data) {
		return c.keyEchoed()
	}
	if c.inquiry {
		if err := wire.CheckAnswer(data); err != nil {
			return c.unusable(err)
		}
		c.withheld = data
		return nil
	}
	if c.reply, err = c.format.ReadReply(data); err != nil {
		return c.unusable(err)
	}
	if f := c.accept(ctx, c.reply); f != nil {
		return f
	}
	if c.withheld, err = c.format.Substitute(data, c.substitutes); err == nil {
		c.withheld, err = c.format.Omit(c.withheld, c.omission)
	}
	if err != nil {
		return unsubstituted(err)
	}
	return nil
}

// brokeOff describes an error in reading a reply.
func brokeOff(ctx context.Context, err error) *failure {
	if f := interruption(ctx, err); f != nil {
		return f
	}
	return badReply(Truncated, "the provider's reply broke off before its end")
}

func isEncoded(header http.Header) bool {
	return slices.ContainsFunc(header.Values("Content-Encoding"), func(encoding string) bool {
		return !strings.EqualFold(encoding, "identity")
	})
}

// replyBody bounds, charges and hashes a reply as it is read.
type replyBody struct {
	source io.Reader
	meter  *meter.Meter
	hash   hash.Hash
	size   int64
}

func (r *replyBody) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if r.size += int64(n); r.size > maxReplyBytes {
		return 0, badReply(ProviderError, "the provider's reply is over %d bytes", maxReplyBytes)
	}
	if r.meter != nil {
		if err := r.meter.TakeBytes(int64(n)); err != nil {
			return 0, err
		}
	}
	r.hash.Write(p[:n])
	return n, err
}
