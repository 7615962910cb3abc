package wire

import (
	"slices"
	"time"
)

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

// Active reports whether it runs, or is about to.
func (s BotService) Active() bool { return s.State != ServiceStopped && s.State != ServiceFailed }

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

// BotStatus is how a bot stands on its machine.
type BotStatus struct {
	Name string `json:"name"`
	// Manager is "up" or "systemd", or empty if neither is in charge.
	Manager  string       `json:"manager,omitempty"`
	Services []BotService `json:"services"`
	// Sandbox is nil unless the daemon runs the gateway.
	Sandbox *LiveBot  `json:"sandbox,omitempty"`
	Ports   []BotPort `json:"ports"`
	// Fault says why the bot could not start, or not answer, as it is declared now.
	Fault *Problem `json:"error,omitempty"`
}

// BotPort is a port of the machine's loopback that a bot is given.
type BotPort struct {
	Port uint16 `json:"port"`
	// Service is the bot's MCP server that should listen there, if any.
	Service string `json:"service,omitempty"`
	Answers bool   `json:"answers"`
	// Connections counts those that the gateway holds to it.
	Connections int `json:"connections"`
}

// Healthy reports whether every service runs and every port answers.
func (s *BotStatus) Healthy() bool {
	return s.Sandbox != nil && s.Fault == nil &&
		!slices.ContainsFunc(s.Services, func(s BotService) bool { return s.State != ServiceRunning }) &&
		!slices.ContainsFunc(s.Ports, func(p BotPort) bool { return !p.Answers })
}
