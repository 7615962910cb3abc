package tools

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
)

// Relay serves the tools to the host at the other end of in and out, until in or ctx ends.
// It needs the daemon only for a call, so a host can start before the daemon does, and
// outlast its restart.
func Relay(ctx context.Context, in io.ReadCloser, out io.WriteCloser, door *actorclient.Client, version string) error {
	server := newServer(version, func(t tool) mcp.ToolHandler {
		return func(asked context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			// The SDK would let a held call keep this process from ending.
			asked, cancel := context.WithCancel(asked)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return pass(asked, door, t.name, call.Params.Arguments)
		}
	})
	if err := server.Run(ctx, &mcp.IOTransport{Reader: in, Writer: out}); err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return problem.Input("speak MCP on standard input and output: %w", err).Hint("this command is for an MCP host to start; docs/actors.md shows how")
	}
	return nil
}

func pass(ctx context.Context, door *actorclient.Client, name string, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	answer, isError, err := door.CallTool(ctx, name, arguments)
	refusal, refused := errors.AsType[*actorclient.Refusal](err)
	switch {
	case err == nil:
		return result(answer, isError)
	case refused && refusal.Reason != "":
		return failure(refusal.Reason, explain(err))
	case problem.IsInput(err):
		return failure(actor.BadRequest, explain(err))
	case errors.Is(err, actor.ErrBusy):
		return failure(actor.LimitReached, explain(err))
	case errors.Is(err, actorclient.ErrDown):
		return failure(actor.AuthorityUnreachable, explain(err))
	}
	return failure(actor.AuthorityFailed, explain(err))
}
