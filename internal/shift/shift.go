// Package shift describes what an outside Task Host is to do in a workshop: a sandbox
// in which it has a shell and can write.
package shift

// Work is one task, or the life of a bot's gateway.
type Work struct {
	// API is the format that Provider speaks. Model is the only one that is called.
	API, Provider, Model string
	// OutputTokens bounds one reply. With 0 the host chooses.
	OutputTokens int
	// Instructions are added to the host's own. Task is empty for a gateway.
	Instructions, Task string
	// Proxy sends programs to the door for other hosts, and gives them the machine's roots.
	Proxy bool
	// Env holds NAME=value, for the host and its shell. It cannot replace what wires the host.
	Env []string
	// Gateway is nil for one task.
	Gateway *Gateway
}

// Gateway is what a bot has beyond a task.
type Gateway struct {
	Telegram *Telegram
	MCP      []MCPServer
}

// Telegram is the Bot API as a service of the door.
type Telegram struct {
	// Service is its name in the policy for egress.
	Service string
	Users   []int64
	// HomeChannel is the chat that gets what nobody has just asked for. It may be empty.
	HomeChannel string
}

// MCPServer has a Port if it runs outside the sandbox, and otherwise a Command, which
// the host starts inside and talks to on stdio.
type MCPServer struct {
	Name string
	Port uint16
	// Path is that of its streamable HTTP endpoint, by default /mcp.
	Path         string
	Command, Env []string
}

// BotHost is what a host keeps in a bot's HOME. Paths are relative to that, with slashes.
// A pattern is for path.Match against a whole path, and covers all that lies below a match.
type BotHost struct {
	// Starter returns the files of a new HOME. They are the bot's own from then on.
	Starter func(Work) []File
	// Rebuildable are patterns of what the host makes again when it is missing.
	Rebuildable []string
	// Caches are folders that hold only downloads, so that a sibling may give them.
	Caches []string
	// Secrets are patterns of the files in which the host would keep a credential.
	Secrets []string
}

// File is a file in a bot's HOME.
type File struct {
	Path    string
	Content []byte
}
