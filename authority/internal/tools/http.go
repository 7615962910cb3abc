package tools

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/authority/internal/core"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// Server serves the tools over streamable HTTP. It keeps no session, so there is none for
// another actor to take over. It is safe for concurrent use.
type Server struct{ handler http.Handler }

// request is what a tool needs of the HTTP request that carries its call.
type request struct {
	caller *core.Caller
	// ctx ends when the client leaves, which the SDK's own context does not.
	ctx context.Context
	// fault has room for that of the one call.
	fault chan error
}

type requestKey struct{}

// NewServer builds the tools and their schemas, once.
func NewServer(version string) *Server {
	server := newServer(version, func(t tool) mcp.ToolHandler { return t.serve })
	return &Server{mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: actor.MaxCall,
		DisableLocalhostProtection: true, // The door has checked Host, and knows the daemon's other names.
	})}
}

// Answer answers one message of a caller's, which r had as its body, and returns only once
// the tool has. With bad input it has written nothing. Any other error is a fault of the
// daemon's, of which the caller has been told no more than that.
func (s *Server) Answer(w http.ResponseWriter, r *http.Request, message []byte, caller *core.Caller) error {
	// A batch would carry any number of calls past the limits on requests. MCP has had none
	// since its version 2025-06-18.
	if !bytes.HasPrefix(bytes.TrimLeft(message, " \t\r\n"), []byte("{")) {
		return problem.Input("the body is not one JSON-RPC message").Hint("send each message of a batch in a request of its own")
	}
	carried := &request{caller: caller, ctx: r.Context(), fault: make(chan error, 1)}
	r = r.WithContext(context.WithValue(r.Context(), requestKey{}, carried))
	r.Body = io.NopCloser(bytes.NewReader(message))
	r.Header.Set("Accept", "application/json, text/event-stream") // The SDK demands both, though it sends only the first.
	s.handler.ServeHTTP(w, r)
	select {
	case fault := <-carried.fault:
		return fault
	default:
		return nil
	}
}

func (t tool) serve(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	r := ctx.Value(requestKey{}).(*request)
	answer, err := t.run(r, arguments(call.Params.Arguments))
	switch {
	case err == nil:
		return result(answer, false)
	case problem.IsInput(err):
		return failure(actor.BadRequest, explain(err))
	}
	r.fault <- err
	return failure(actor.AuthorityFailed, "the authority failed, and its log says why")
}

// run is on a goroutine of the SDK's, where a panic would end the daemon.
func (t tool) run(r *request, a arguments) (answer any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return t.handle(r.ctx, r.caller, a)
}
