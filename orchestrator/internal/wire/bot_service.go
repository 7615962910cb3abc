package wire

import "time"

// ServiceState is where one of a bot's services stands, whatever runs it.
type ServiceState string

// The states of a service.
const (
	ServiceStopped  ServiceState = "stopped"
	ServiceStarting ServiceState = "starting"
	ServiceRunning  ServiceState = "running"
	ServiceStopping ServiceState = "stopping"
	ServiceWaiting  ServiceState = "waiting" // to be started again, after a crash
	ServiceFailed   ServiceState = "failed"  // and is not started again
)

// BotService is a bot's gateway, or one of its MCP servers outside the sandbox.
type BotService struct {
	Name  string       `json:"name"`
	State ServiceState `json:"state"`
	PID   int          `json:"pid,omitempty"`
	// Detail says why it is not running.
	Detail string `json:"detail,omitempty"`
}

// Lease names a request to run a bot's gateway.
type Lease struct {
	Bot string `json:"bot" maxLength:"100"`
	// ID is the client's choice, and lets it end this lease and no other.
	ID string `json:"id" minLength:"1" maxLength:"100"`
}

// LeaseEvent is one thing that became of a leased gateway.
type LeaseEvent struct {
	// Ready comes once the sandbox is proven and on the record.
	Ready *LiveBot `json:"ready,omitempty"`
	// Output is a line that the bot printed. It is untrusted.
	Output *string `json:"output,omitempty"`
	// Crashed says why the gateway ended unasked. It may quote the bot.
	Crashed string `json:"crashed,omitempty"`
}

// LiveBot is a gateway that the daemon runs.
type LiveBot struct {
	Name  string       `json:"name"`
	State ServiceState `json:"state"`
	Since time.Time    `json:"since"`
	// PID is the sandbox's init, and Entry the ledger's record of its probes.
	PID   int    `json:"pid,omitempty"`
	Entry uint64 `json:"entry,omitempty"`
	// Connections counts those that are open, by declared port.
	Connections map[uint16]int `json:"connections,omitempty"`
}

// LiveBots is the daemon's gateways, by name.
type LiveBots struct {
	Bots []LiveBot `json:"bots"`
}
