package wire

import "github.com/sequester/sequester/probes"

// MaxTaskBytes bounds the task of a run.
const MaxTaskBytes = 64 << 10

// AuthorChoice overrides the config's `run`. Toolchain is a name in the config.
type AuthorChoice struct {
	Host      string `json:"host,omitempty" maxLength:"64"`
	Provider  string `json:"provider,omitempty" maxLength:"64"`
	Model     string `json:"model,omitempty" maxLength:"200"`
	Toolchain string `json:"toolchain,omitempty" maxLength:"64"`
}

// RunRequest sets an agent to work on one commit.
type RunRequest struct {
	Repository string `json:"repository" minLength:"1" maxLength:"1024"`
	// Upload holds the objects of Commit, with no base.
	Upload string       `json:"upload"`
	Commit string       `json:"commit"`
	Task   string       `json:"task"`
	Author AuthorChoice `json:"author,omitzero"`
	// Review, if set, is the reviewer that will be asked. The run is refused unless that
	// could review its change in Lineage. The review itself is a job like any other.
	Review  *Choice `json:"review,omitempty"`
	Lineage string  `json:"lineage,omitempty" maxLength:"255"`
}

// RunUpdate has one of its fields. Run comes first, then the steps, the parts of the change,
// and last Ran.
type RunUpdate struct {
	// Run is the id by which it can be cancelled.
	Run  string `json:"run,omitempty"`
	Step string `json:"step,omitempty"`
	// Change is the next part of a sequester/change/v1.
	Change []byte `json:"change,omitempty"`
	Ran    *Ran   `json:"ran,omitempty"`
}

// RunName names a run that is under way.
type RunName struct {
	Run string `json:"run" maxLength:"64"`
}

// Ran is a run whose end is in the ledger.
type Ran struct {
	ID string `json:"run"`
	// Entry is where it begins in the ledger.
	Entry    uint64 `json:"entry"`
	Host     string `json:"host"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Outcome  string `json:"outcome"`
	// Detail says why it did not finish, and Words are the agent's last. Both are untrusted.
	Detail string          `json:"detail,omitempty"`
	Words  string          `json:"words"`
	Tokens int64           `json:"tokens"`
	Probes []probes.Result `json:"probes"`
}
