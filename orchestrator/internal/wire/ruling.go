package wire

import "time"

// Decide is a person's decision on a job's verdict.
type Decide struct {
	Choice string `json:"choice" enum:"keep,revise,discard"`
	// Reason is for people. The ledger gets only a commitment to it.
	Reason string `json:"reason"`
}

// Decision is one that is in the ledger.
type Decision struct {
	Job    string    `json:"job"`
	Choice string    `json:"choice"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	Role   Role      `json:"role"`
	Time   time.Time `json:"time"`
	// Salt opens the entry's commitment.
	Salt  string `json:"salt"`
	Index uint64 `json:"entry"`
	// Lifted has the codes of the reasons that an owner set aside. If there are any,
	// Receipt is that of the new statement.
	Lifted  []string `json:"lifted"`
	Receipt string   `json:"receipt,omitempty"`
}

// Decisions are those on one job, oldest first.
type Decisions struct {
	Decisions []Decision `json:"decisions"`
}
