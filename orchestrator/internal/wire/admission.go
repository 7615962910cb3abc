package wire

import "time"

// Choice names one of the daemon's reviewers, as a Submit does.
type Choice struct {
	Reviewer string `json:"reviewer,omitempty"`
	Host     string `json:"host,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Test     string `json:"test,omitempty"`
}

// Submit returns a request for a review that chooses the same.
func (c Choice) Submit() Submit {
	return Submit{Reviewer: c.Reviewer, Host: c.Host, Provider: c.Provider, Model: c.Model, Test: c.Test}
}

// Handover gives the daemon an assignment.
type Handover struct {
	// Assignment is the text of its file.
	Assignment string `json:"assignment"`
}

// Assigned is an assignment that is in the ledger.
type Assigned struct {
	Digest     string `json:"digest"`
	Generation int64  `json:"generation"`
	// Highest is the lineage's generation. An assignment below it is stale.
	Highest int64 `json:"highest"`
}

// TermsRequest asks what an assignment has to say.
type TermsRequest struct {
	Choice
	Repository string `json:"repository"`
	// Base names the lineage if that has no name.
	Lineage string `json:"lineage,omitempty"`
	Base    string `json:"base,omitempty"`
}

// Terms are what an assignment has to say of the reviewer and the lineage, and how
// its packet is built.
type Terms struct {
	Policy   string   `json:"policy"`
	Accounts []string `json:"accounts,omitempty"`
	Filter   Filter   `json:"filter"`

	Generation int64    `json:"generation"`
	Earlier    string   `json:"earlier"`
	Receipts   []string `json:"receipts,omitempty"`
}

// Filter is the part of a policy that decides what is in a packet.
type Filter struct {
	Rules        string   `json:"rules"`
	Include      []string `json:"include,omitempty"`
	Exclude      []string `json:"exclude,omitempty"`
	Excuse       []string `json:"excuse,omitempty"`
	AllowSecrets []string `json:"allow_secrets,omitempty"`
}

// Qualifications has one for a reviewer, or one for each member of a panel.
type Qualifications struct {
	Qualifications []Qualification `json:"qualifications"`
}

// Qualification is how one call to a provider went.
type Qualification struct {
	// Job is empty if it failed before its reservation.
	Job       string    `json:"job,omitempty"`
	Qualified bool      `json:"qualified"`
	Host      string    `json:"host"`
	Runtime   string    `json:"runtime"`
	Provider  string    `json:"provider"`
	Model     string    `json:"model"`
	Time      time.Time `json:"time"`
	Tokens    int64     `json:"tokens"`
	// Reasons are each a code, a colon and a sentence.
	Reasons []string `json:"reasons"`
	Hints   []string `json:"hints"`
}
