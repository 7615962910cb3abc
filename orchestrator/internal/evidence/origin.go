package evidence

import "github.com/sequester/sequester/ledger/receipt"

// Past says what came before the attempts that a ledger holds of a lineage.
type Past string

// History that cannot be shown is unknown, never none.
const (
	PastNone    Past = "none"
	PastUnknown Past = "unknown"
)

// EarlierUnknown is the line of a statement whose counts may leave attempts out.
func EarlierUnknown() receipt.Extension {
	return receipt.Extension{Name: "x-earlier", Value: string(PastUnknown)}
}

// Origin is how a lineage began.
type Origin struct {
	// Job is its first attempt.
	Job     string `json:"job,omitempty"`
	Earlier Past   `json:"earlier"`
}

// Past is "" for a job that tells nothing of its lineage's history.
func (e *Evidence) Past() Past {
	switch {
	case e.Succeeds != "":
		return PastUnknown
	case e.Origin != nil:
		return e.Origin.Earlier
	}
	return ""
}
