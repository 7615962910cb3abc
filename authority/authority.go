package authority

import "github.com/sequester/sequester/authority/internal/core"

// These serve the daemon. They speak in internal types, so no other module can use them.
type (
	// Authority keeps actors, their scopes, memory and spend, and decides their calls.
	Authority = core.Authority
	// Options say where an Authority keeps its state.
	Options = core.Options
	// Caller is an actor on a connection.
	Caller = core.Caller
	// ModelCall is a request to a provider that was allowed.
	ModelCall = core.ModelCall
)

// Open loads the authority that a ledger and a folder hold.
func Open(options Options) (*Authority, error) { return core.Open(options) }

// CheckRules says what is wrong with the text of an owner's rules for actors.
func CheckRules(text string) error { return core.CheckRules(text) }
