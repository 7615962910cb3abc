package authority

import (
	"context"
	"io"

	"github.com/sequester/sequester/authority/internal/tools"
	"github.com/sequester/sequester/internal/actorclient"
)

// Tools serves the authority's MCP tools over streamable HTTP, for the daemon.
type Tools = tools.Server

// NewTools returns tools that tell their clients this version.
func NewTools(version string) *Tools { return tools.NewServer(version) }

// RelayTools serves the same tools over stdio, and passes each call on to the daemon.
func RelayTools(ctx context.Context, in io.ReadCloser, out io.WriteCloser, door *actorclient.Client, version string) error {
	return tools.Relay(ctx, in, out, door, version)
}
