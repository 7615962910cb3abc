package evidence

// Fate is what became of a finding with which a lineage was sent back.
type Fate string

// The fates.
const (
	Open  Fate = "open"  // it was reported again
	Fixed Fate = "fixed" // it was not, and what it pointed at is gone
	// Unconfirmed was not reported again, but nothing shows that it was mended.
	Unconfirmed Fate = "unconfirmed"
)

// FollowUp is an earlier finding, at its earlier place, and its fate.
type FollowUp struct {
	Finding
	Fate Fate `json:"fate"`
}
