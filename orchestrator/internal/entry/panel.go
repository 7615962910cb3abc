package entry

import "github.com/sequester/sequester/ledger/receipt"

const (
	panelType = "sequester/panel/v1"
	seatType  = "sequester/seat/v1"
	voteType  = "sequester/vote/v1"
)

// PanelHost is the Host of a panel's Attempt.
const PanelHost = "panel"

// The sizes that a panel may have.
const (
	MinSeats = 2
	MaxSeats = 9
)

// Panel comes right after a panel's Attempt, and the Probes and the Seat of each
// member right after it.
type Panel struct {
	Head
	Quorum, Seats int
}

// Type implements Entry.
func (*Panel) Type() string { return panelType }

func (e *Panel) lines(c *codec) {
	number(c, "quorum", &e.Quorum)
	number(c, "seats", &e.Seats)
}

// Seat is one member's reservation. Its Job is the seat's own id, under which all
// of that member's entries stand.
type Seat struct {
	Head
	Panel           string // the panel's job
	Seat            int    // from 1
	Identity, Host  string
	Content, Policy string
}

// Type implements Entry.
func (*Seat) Type() string { return seatType }

func (e *Seat) lines(c *codec) {
	text(c, "panel", &e.Panel, isJob)
	number(c, "seat", &e.Seat)
	text(c, "identity", &e.Identity, isWord)
	text(c, "host", &e.Host, isWord)
	text(c, "content", &e.Content, isDigest)
	text(c, "policy", &e.Policy, isDigest)
}

// Vote closes a seat. Each seat has one before its panel's End.
type Vote struct {
	Head
	Vote    receipt.Verdict // "" if the member gave none
	Reasons []string        // what went wrong in this seat
}

// Type implements Entry.
func (*Vote) Type() string { return voteType }

func (e *Vote) lines(c *codec) {
	text(c, "vote", &e.Vote, oneOf("", "approve", "revise", "reject"))
	list(c, "reason", &e.Reasons, isWord)
}
