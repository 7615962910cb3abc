package orchestrator

import (
	"context"
	"net/http"

	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// These are internal types, and so serve only the command.
type (
	// Terminals is what a daemon knows of the terminals into its sandboxes.
	Terminals = wire.Terminals
	// EndedTerminal is the answer of EndTerminal.
	EndedTerminal = wire.EndedTerminal
)

// TerminalStatus asks the daemon for its address, requests and terminals.
func TerminalStatus(ctx context.Context, options DaemonOptions) (*Terminals, error) {
	return askOfTerminals[Terminals](ctx, options, http.MethodGet, terminalsRoute, nil)
}

// EndTerminal has the daemon close a session's terminal and open none for it, whatever the relay says.
func EndTerminal(ctx context.Context, options DaemonOptions, session string) (*EndedTerminal, error) {
	return askOfTerminals[EndedTerminal](ctx, options, http.MethodPost, endTerminalRoute, wire.EndTerminal{Session: session})
}

func askOfTerminals[T any](ctx context.Context, options DaemonOptions, method, route string, body any) (*T, error) {
	c, err := options.needDaemon(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return client.Do[T](ctx, c, method, route, body)
}
