package actor

// The routes of the actors' door that its client uses. docs/actors.md describes them.
const (
	PairingsRoute = "/v1/pairings"
	WhoAmIRoute   = "/v1/whoami"
	HookRoute     = "/v1/hook"
	RecallRoute   = "/v1/recall"
	PermitsRoute  = "/v1/permits"
	MCPRoute      = "/mcp"
)

// MaxCall bounds a request that carries a tool's arguments, in bytes.
const MaxCall = 4 << 20

// The reasons that the door gives with status 401, besides those for which a credential ends.
const (
	NotPaired      Reason = "not_paired"
	PairingPending Reason = "pairing_pending"
)

// The reasons of a tool that could not get a decision.
const (
	AuthorityUnreachable Reason = "authority_unreachable"
	AuthorityFailed      Reason = "authority_failed"
)

// Door is where actors reach the authority. URL is empty until TCP is opened.
type Door struct {
	Socket string `json:"socket"`
	URL    string `json:"url"`
}

// Recollection is all the memory that an actor may read.
type Recollection struct {
	Memories []Memory `json:"memories"`
	// Context is their Briefing.
	Context string `json:"context"`
}
