package evidence

import (
	"cmp"
	"encoding/json"
)

// PolicyFormat is the value of Policy.Format.
const PolicyFormat = "sequester/policy/v1"

// Policy is the settings that bear on a verdict. The order of the fields is
// part of the format, and a field added later must be omitted at its default:
// otherwise every pinned policy digest would change.
type Policy struct {
	Format    string          `json:"format"`
	Host      string          `json:"host"`
	Filter    FilterPolicy    `json:"filter"`
	Probes    []string        `json:"probes"`
	Model     *ModelPolicy    `json:"model,omitempty"`
	Panel     *PanelPolicy    `json:"panel,omitempty"`
	Admission AdmissionPolicy `json:"admission,omitzero"`
	Test      *TestPolicy     `json:"test,omitempty"`
	// Lost is the digest of a policy that only the ledger still tells of.
	Lost string `json:"lost,omitempty"`
}

// FilterPolicy decides what is in a packet.
type FilterPolicy struct {
	Rules        string   `json:"rules"`
	Include      []string `json:"include,omitempty"`
	Exclude      []string `json:"exclude,omitempty"`
	Excuse       []string `json:"excuse,omitempty"`
	AllowSecrets []string `json:"allow_secrets,omitempty"`
}

// ModelPolicy says which model reviews, and under what rules.
type ModelPolicy struct {
	API      string `json:"api"`
	Upstream string `json:"upstream"`
	Name     string `json:"name"`
	// Gate and Instructions are digests of the texts.
	Gate         string     `json:"gate"`
	Instructions string     `json:"instructions"`
	Caps         CapsPolicy `json:"caps"`
}

// CapsPolicy holds the caps on attempts, then the budget of one attempt.
type CapsPolicy struct {
	PerContent      int   `json:"per_content"`
	PerLineage      int   `json:"per_lineage"`
	Faults          int   `json:"faults"`
	Requests        int   `json:"requests"`
	Bytes           int64 `json:"bytes"`
	Tokens          int64 `json:"tokens"`
	OutputTokens    int64 `json:"output_tokens"`
	Milliseconds    int64 `json:"milliseconds"`
	MoneyMillionths int64 `json:"money_millionths,omitempty"`
}

// Canonical returns the policy as one line of JSON, with its line ending.
func (p Policy) Canonical() []byte {
	encoded, err := json.Marshal(p)
	if err != nil {
		panic(err) // Strings and numbers always encode.
	}
	return append(encoded, '\n')
}

// Digest returns the SHA-256 of the canonical form.
func (p Policy) Digest() string { return cmp.Or(p.Lost, Digest(p.Canonical())) }
