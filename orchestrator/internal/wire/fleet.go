package wire

import "time"

// Fleet is all bots of one machine, by name.
type Fleet struct {
	Bots []FleetBot `json:"bots"`
}

// FleetBot has no Host, Model or Boundary if its declaration cannot be read.
type FleetBot struct {
	Name    string `json:"name"`
	Summary string `json:"summary,omitempty"`
	Host    string `json:"host,omitempty"`
	Model   string `json:"model,omitempty"`
	// State is the gateway's.
	State ServiceState `json:"state"`
	// Fault says why the bot could not start, or not answer, as it is declared now.
	Fault *Problem `json:"error,omitempty"`
	// Boundary is as it is declared now.
	Boundary []Allowance `json:"boundary"`
	// Proof is the last one, if there is any.
	Proof *FleetProof `json:"proof,omitempty"`
}

// Allowance is one thing that a bot is given. Bots that are given the same thing have the
// same Kind and What.
type Allowance struct {
	Kind string `json:"kind"`
	What string `json:"what"`
	How  string `json:"how"`
}

// FleetProof is what the probes found in a bot's sandbox.
type FleetProof struct {
	Time     time.Time `json:"time"`
	Entry    uint64    `json:"entry"`
	Admitted bool      `json:"admitted"`
	// Outdated is set if the declaration has changed since.
	Outdated bool    `json:"outdated"`
	Claims   []Claim `json:"claims"`
}

// Claim is the probes of one name, with the worst of their outcomes.
type Claim struct {
	Name    string   `json:"name"`
	Outcome string   `json:"outcome"`
	Details []string `json:"details"`
}
