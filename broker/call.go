package broker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/broker/internal/meter"
	"github.com/sequester/sequester/broker/internal/transport"
	"github.com/sequester/sequester/broker/internal/wire"
)

// line is the way to one provider.
type line struct {
	format    *wire.Format
	rules     wire.Rules
	endpoint  *url.URL
	key       credential.Key
	transport *transport.Transport
}

// call is one request and its reply, whoever makes it.
type call struct {
	*line
	client *client
	event  Event // filled in as the call goes on

	// meter, if set, is charged the reply's bytes.
	meter *meter.Meter
	// judge decides on a sound reply, before the client has any part of a tool call.
	judge func(context.Context) *failure
	// everyday is true for an actor's call.
	everyday bool
	// inquiry is true if no model runs: it counts tokens or lists models.
	inquiry bool

	leaveIntake func()
	request     *wire.Request
	// extent measures the request's texts. Only a reviewer's call has it.
	extent func() wire.Extent

	stream    *wire.Stream // nil for a reply that is not streamed
	reply     *wire.Reply  // as far as it was read; nil if none could be
	usage     *wire.Usage  // what the provider is known to have used; nil if unknown
	passedCap bool         // the reply was longer than the output cap
	withheld  []byte       // the part of the reply that waits for the record

	// What the judge has put in place of calls, and has taken out.
	substitutes wire.Substitutes
	omission    wire.Omission
}

// checkEnvelope judges a request by its query and headers.
func (l *line) checkEnvelope(r *http.Request) *failure {
	switch {
	case r.URL.RawQuery != "" && r.URL.RawQuery != l.format.Query:
		return badRequest(http.StatusBadRequest, "the query string is not allowed")
	case len(r.Header.Values("Upgrade")) > 0:
		return badRequest(http.StatusBadRequest, "protocol upgrades are not allowed")
	case isEncoded(r.Header):
		return badRequest(http.StatusUnsupportedMediaType, "the body must not be compressed")
	}
	return nil
}

// leastContext is below any context length that holds a reviewer's instructions
// and tools. A smaller count for a long request is no count at all.
const leastContext = 512

// accept judges a reply that the provider has ended.
func (c *call) accept(ctx context.Context, reply *wire.Reply) *failure {
	c.usage = reply.Usage
	if f := c.checkLength(reply); f != nil {
		return f
	}
	if reply.Unfinished || len(reply.Calls) > 0 && c.request.WasCapped(reply.Usage) {
		// Asking again would draw answers until one is short enough.
		return badReply(Truncated, "the model was stopped inside a tool call (reported as %s); its output cap was %d tokens",
			c.quote(reply.StopReason), c.request.MaxOutput).noRetry()
	}
	if !c.everyday && c.extent().WasShortened(reply.Usage) {
		if reply.Usage.Input >= leastContext {
			return badReply(ProviderError, "the provider read only %d tokens, too few for the request, so it dropped input; "+
				"raise the server's context length, or upgrade a server that leaves cached tokens uncounted", reply.Usage.Input).noRetry()
		}
		c.usage = nil
	}
	for _, call := range reply.Calls {
		if c.key.In(call.Input) { // it may have come in pieces
			return c.keyEchoed()
		}
	}
	return c.judge(ctx)
}

// checkLength holds a reply to the output cap. The broker has no tokenizer, so
// it goes by bytes, and generously if the provider was told of the cap.
func (c *call) checkLength(reply *wire.Reply) *failure {
	limit := c.request.MaxOutput * bytesPerToken
	if c.request.CapSent {
		limit *= 4
	}
	if reply.Written <= limit {
		return nil
	}
	c.passedCap = true
	return final(OverBudget, "the reply passed the output cap of %d tokens", c.request.MaxOutput)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
