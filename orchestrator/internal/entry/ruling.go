package entry

import "slices"

const rulingType = "sequester/ruling/v1"

// Choice is what a person decided about a verdict.
type Choice string

// The choices.
const (
	Keep    Choice = "keep"
	Revise  Choice = "revise"
	Discard Choice = "discard"
)

// Ruling is a person's decision on the verdict of Job, whose statement is entry Of.
// If it lifts any reason, the next entry is that statement again, with the basis
// owner and with authority.
type Ruling struct {
	Head
	Of      uint64
	Content string
	Choice  Choice
	Role    string
	Detail  string
	Lifts   []string
}

// Type implements Entry.
func (*Ruling) Type() string { return rulingType }

func (e *Ruling) lines(c *codec) {
	number(c, "of", &e.Of)
	text(c, "content", &e.Content, isDigest)
	text(c, "choice", &e.Choice, oneOf(string(Keep), string(Revise), string(Discard)))
	text(c, "role", &e.Role, oneOf("owner", "operator"))
	text(c, "detail", &e.Detail, isDigest)
	list(c, "lift", &e.Lifts, isWord)
}

// Liftable reports whether an owner may set a reason aside. Each of these leaves the
// sandbox, the gate and the packet's origin proven. A cancel, a crash or a failed
// Task Host does not, since it can hide a failed gate.
func Liftable(reason string) bool {
	return slices.Contains([]string{
		"no_model", "not_approved", "blocker_stands", "secret_masked", "file_unseen", "diff_unread",
		"no_answer", "bad_answer", "provider_fault", "budget_spent", "no_quorum", "test_failed", "test_unfinished",
		"earlier_objection", "earlier_cancel", "ruled_out",
	}, reason)
}
