package edge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

// Exchange is one request and its answer.
type Exchange struct {
	W    *Response
	R    *http.Request
	Conn *Conn
	// AfterBody is asked once the body has all come, and can fail its last read.
	AfterBody func() error
	// Failure is a fault of the daemon's, for the log.
	Failure error

	body *body // nil if none was sent
}

func newExchange(w http.ResponseWriter, r *http.Request) *Exchange {
	// net/http keeps its own copy of the request, with the body that it made.
	e := &Exchange{R: r.WithContext(r.Context()), Conn: connOf(r.Context()), AfterBody: func() error { return nil }}
	e.Conn.handling.Store(true)
	e.W = &Response{ResponseWriter: w, exchange: e}
	if r.ContentLength != 0 {
		e.body = newBody(e, e.Conn.patience)
		e.R.Body = e.body
	}
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	return e
}

// Run makes the checks that need no route, and then calls handle. A panic there becomes
// the Failure.
func (e *Exchange) Run(handle func()) {
	defer e.survive()
	if refused := e.screen(); refused != nil {
		refused.Send(e.W)
		return
	}
	handle()
}

func (e *Exchange) screen() *Refusal {
	if e.Conn.excess {
		e.W.Header().Set("Connection", "close")
		return Refuse(http.StatusTooManyRequests, "too many connections are open", "close some, or try again soon")
	}
	if !e.Conn.Unix && !e.Conn.hosts.allow(e.R.Host, e.Conn.LocalAddr()) {
		return Refuse(http.StatusMisdirectedRequest, "the daemon does not go by the name in the Host header", "its owner can add the name to serve.hosts in the config")
	}
	// A mux would redirect these.
	if p := e.R.URL.Path; !strings.HasPrefix(p, "/") || p != path.Clean(p) || e.R.Method == http.MethodConnect {
		return Refuse(http.StatusNotFound, "there is no such route", "write the path with no empty part, no dots and no slash at its end")
	}
	return nil
}

func (e *Exchange) survive() {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
		e.Failure = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
	if e.W.status != 0 {
		panic(http.ErrAbortHandler) // Half an answer must not look whole.
	}
	Failed().Send(e.W)
}

// HasBody reports whether the client sent one.
func (e *Exchange) HasBody() bool { return e.body != nil }

// Cause returns why the body could not be read, whatever a handler made of that, and
// otherwise the handler's error.
func (e *Exchange) Cause(err error) error {
	switch {
	case e.body != nil && e.body.failure != nil:
		return e.body.failure
	case errors.Is(err, context.Canceled) && e.R.Context().Err() != nil:
		return Refuse(http.StatusRequestTimeout, "the request was given up", "keep the connection open until the answer comes")
	}
	return err
}

// Response makes every failure a problem, also those of handlers that know nothing
// of problems.
type Response struct {
	http.ResponseWriter
	// Verbatim leaves failures as they are written, for a route that speaks another's protocol.
	Verbatim bool

	exchange *Exchange
	status   int
	// replaced is set once the handler's own answer is to be dropped.
	replaced bool
}

// Status is 0 until the answer has begun.
func (w *Response) Status() int { return w.status }

// WriteHeader implements http.ResponseWriter.
func (w *Response) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	header := w.Header()
	if status >= http.StatusBadRequest && header.Get("Content-Type") != ProblemType && !w.Verbatim {
		Refuse(status, strings.ToLower(http.StatusText(status)), "check the path, and the request's headers").Send(w)
		w.replaced = true
		return
	}
	w.status = status
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		if header.Get("Retry-After") == "" && header.Get("X-Should-Retry") != "false" {
			header.Set("Retry-After", "5")
		}
	}
	if body := w.exchange.body; body != nil && !body.ended {
		header.Set("Connection", "close") // Or net/http would wait for the rest before it answers.
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *Response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.replaced {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

// FlushError sends what has been written, as http.ResponseController expects.
func (w *Response) FlushError() error {
	w.WriteHeader(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Flush implements http.Flusher.
func (w *Response) Flush() { _ = w.FlushError() }

// Send answers with the whole of data.
func (w *Response) Send(mediaType string, data []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data) // If the client has left, there is nobody to tell.
}
