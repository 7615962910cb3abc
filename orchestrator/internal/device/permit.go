package device

import "fmt"

// MaxQuestion is SEQUESTER_MAX_QUESTION_SIZE in firmware/include/sequester_permit.h.
const MaxQuestion = 1733

// Pair has the permit program sign a request to pair.
type Pair struct{ Name string }

func (p Pair) frame(id string) ([]byte, error) { return seal(id, fmt.Sprintf("pair name=%x", p.Name)) }

func (Pair) takes(outcome Outcome) bool { return outcome == Signed || outcome == Refused }

// Question has it sign a request for a permit, and give up any earlier one.
type Question struct{ Scope, Params string }

func (q Question) frame(id string) ([]byte, error) {
	return seal(id, fmt.Sprintf("ask scope=%x params=%x", q.Scope, q.Params))
}

func (Question) takes(outcome Outcome) bool { return outcome == Signed || outcome == Refused }

// Permit hands it the authority's answer. It acts if it accepts.
type Permit struct{ Receipt []byte }

func (p Permit) frame(id string) ([]byte, error) {
	return seal(id, fmt.Sprintf("permit receipt=%x", p.Receipt))
}

func (Permit) takes(outcome Outcome) bool { return outcome == Accepted || outcome == Refused }
