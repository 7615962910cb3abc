package wire

import "time"

// Terminals is what a daemon knows of the terminals into its sandboxes. Keys are npubs.
type Terminals struct {
	// Address is all that a client needs: the relay's URL, "#" and the agent's key.
	Address string `json:"address"`
	Owner   string `json:"owner"`
	// Fault says why the relay cannot be used now.
	Fault string `json:"fault,omitempty"`
	// Sandboxes names those that a terminal can enter.
	Sandboxes []string          `json:"sandboxes"`
	Pending   []TerminalRequest `json:"pending"`
	Live      []LiveTerminal    `json:"live"`
	// Drops counts the events that were dropped, by reason.
	Drops map[string]uint64 `json:"drops"`
}

// TerminalRequest is a member's request that has not been used, denied or outlived.
type TerminalRequest struct {
	Session   string    `json:"session"`
	Sandbox   string    `json:"sandbox"`
	Requester string    `json:"requester"`
	Expires   time.Time `json:"expires"`
	Approved  bool      `json:"approved"`
}

// LiveTerminal is one that is open.
type LiveTerminal struct {
	Session   string    `json:"session"`
	Sandbox   string    `json:"sandbox"`
	Requester string    `json:"requester"`
	Opened    time.Time `json:"opened"`
	Expires   time.Time `json:"expires"`
	BytesIn   int64     `json:"bytes_in"`
	BytesOut  int64     `json:"bytes_out"`
}

// EndTerminal names a session that is to have no terminal, now or later.
type EndTerminal struct {
	Session string `json:"session"`
}

// EndedTerminal says whether that session's terminal was open.
type EndedTerminal struct {
	Session string `json:"session"`
	WasLive bool   `json:"was_live"`
}
