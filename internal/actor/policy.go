package actor

import "time"

// Policy is what the owner's config says of all actors.
type Policy struct {
	// Zone is where a day begins. Nil is the machine's own.
	Zone *time.Location
	// Spending says which tools spend. The first rule that names a tool counts.
	Spending []Spending
	// Rules is a Cedar policy of forbid rules. One with @hold holds a call instead.
	Rules string
	// HoldTimeout is how long a call waits for the owner, at most MaxHold.
	HoldTimeout time.Duration
}

// How long a call is held. Hermes waits for no hook longer than five minutes.
const (
	DefaultHold = time.Minute
	MaxHold     = 4 * time.Minute
)

// Spending says where some tools have their amount.
type Spending struct {
	// Scope is in the area Spend, and Tools are patterns in the area Tool.
	Scope Scope
	Tools []Scope
	// AmountAt and CurrencyAt are the names of nested fields, joined by dots.
	AmountAt, CurrencyAt string
	// Currency is for tools that name none. It stands in for CurrencyAt.
	Currency string
	// Minor is true if the amount is a whole number of cents or the like.
	Minor bool
}
