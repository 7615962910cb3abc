package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/sequester/sequester/broker/internal/meter"
	"github.com/sequester/sequester/broker/internal/wire"
)

// failure is why a call ends without an answer: what goes on record, and what
// the client is told. It is free of the key, and never changes once shared.
type failure struct {
	outcome Outcome
	detail  string
	// gist, if set, is detail without the provider's words, which may quote the request.
	gist string

	status int
	header http.Header // advice on retrying
	body   wire.Error
}

func (f *failure) Error() string { return f.detail }

func newFailure(outcome Outcome, status int, kind, detail string) *failure {
	return &failure{
		outcome: outcome, detail: detail,
		status: status, header: http.Header{}, body: wire.Error{Type: kind, Message: "sequester: " + detail},
	}
}

// final is a refusal that no retry can cure. Status 429 with this header and no
// Retry-After is the one answer that stops the SDKs, Claude Code and Codex alike.
func final(outcome Outcome, format string, args ...any) *failure {
	return newFailure(outcome, http.StatusTooManyRequests, "rate_limit_error", fmt.Sprintf(format, args...)).noRetry()
}

func badRequest(status int, format string, args ...any) *failure {
	return newFailure(BadRequest, status, "invalid_request_error", fmt.Sprintf(format, args...)).noRetry()
}

// badReply is a fault of the provider that a retry may get past.
func badReply(outcome Outcome, format string, args ...any) *failure {
	return newFailure(outcome, http.StatusBadGateway, "api_error", fmt.Sprintf(format, args...))
}

func noRoute(r *http.Request, route string) *failure {
	return notServed("%.80q is not served; the only route is POST %s", r.Method+" "+r.URL.Path, route)
}

func notServed(format string, args ...any) *failure {
	return newFailure(NoRoute, http.StatusNotFound, "not_found_error", fmt.Sprintf(format, args...)).noRetry()
}

// gated describes an error of the Gate, which may only have been interrupted.
func gated(ctx context.Context, what string, err error) *failure {
	if ctx.Err() != nil {
		return interruption(ctx, nil)
	}
	return final(Gated, "%s: %v", what, err)
}

func unsubstituted(err error) *failure {
	return final(Gated, "the gate's substitute for a tool call cannot be sent: %v", err)
}

func clientLeft() *failure { return final(Cancelled, "the client left") }

// keyEchoed also drops what was read of the reply, which may hold a part of the key.
func (c *call) keyEchoed() *failure {
	c.reply = nil
	return badReply(ProviderError, "the reply holds the API key, so it was withheld; "+
		"replace the key if it is real, and use one under 12 characters if the server needs none").noRetry()
}

func (f *failure) noRetry() *failure {
	f.header.Set("X-Should-Retry", "false")
	return f
}

// interruption returns the failure behind an I/O error if the broker's side
// caused it, and nil if the peer did.
func interruption(ctx context.Context, err error) *failure {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if short, ok := errors.AsType[*meter.Shortfall](err); ok {
		return final(OverBudget, "%v", short)
	}
	f, _ := errors.AsType[*failure](err)
	return f
}

// quote makes text from the provider fit for a Detail and for the client.
func (l *line) quote(text string) string {
	const maxQuote = 1000
	// Redact first: a cut could leave a piece of the key too short to be found.
	return strings.ToValidUTF8(fmt.Sprintf("%.*s", maxQuote, l.key.Redact(text)), "?")
}

// unusable describes a reply that wire refused.
func (l *line) unusable(err error) *failure {
	if reported, ok := errors.AsType[*wire.Error](err); ok {
		f := badReply(ProviderError, "the provider reported an error: %s", l.quote(reported.Message))
		l.keepCodes(f, reported)
		f.gist = "the provider reported an error"
		return f
	}
	return badReply(ProviderError, "the provider's reply is unusable: %s", l.quote(err.Error()))
}

// errorStatus describes a reply whose status is 400 or above. The client gets
// the status and the gist, since hosts act on them, but none of the raw bytes.
func (l *line) errorStatus(response *http.Response, body []byte) *failure {
	reported := wire.ReadError(body)
	message, cure := l.quote(reported.Message), ""
	switch response.StatusCode {
	case http.StatusUnauthorized:
		// This is where providers echo a part of the key, in forms of their own.
		message, cure = "the API key was not accepted", "; check the key, as only API keys work and no subscription login does"
	case http.StatusNotFound:
		cure = fmt.Sprintf("; check the model's name, and that the base URL should lead to %s", l.endpoint.Path)
	}
	message = cmp.Or(message, "no message")

	f := badReply(ProviderError, "the provider answered %d: %s%s", response.StatusCode, message, cure)
	f.status, f.body.Message = response.StatusCode, message
	f.gist = fmt.Sprintf("the provider answered %d%s", response.StatusCode, cure)
	l.keepCodes(f, reported)
	for _, name := range []string{"Retry-After", "Retry-After-Ms"} {
		if wait, err := strconv.ParseUint(response.Header.Get(name), 10, 20); err == nil {
			f.header.Set(name, strconv.FormatUint(wait, 10))
		}
	}
	if retry, err := strconv.ParseBool(response.Header.Get("X-Should-Retry")); err == nil {
		f.header.Set("X-Should-Retry", strconv.FormatBool(retry))
	}
	return f
}

// keepCodes passes on the provider's own error type and code, if harmless.
func (l *line) keepCodes(f *failure, reported *wire.Error) {
	harmless := func(word string) bool { return wire.IsWord(word) && l.key.Redact(word) == word }
	if harmless(reported.Type) {
		f.body.Type = reported.Type
	}
	if harmless(reported.Code) {
		f.body.Code = reported.Code
	}
}
