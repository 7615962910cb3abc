package actor

import (
	"iter"
	"time"

	"github.com/sequester/sequester/internal/commitment"
)

// Log is the ledger, as far as the authority needs it.
type Log interface {
	// Append returns the index of the first record, once the whole batch is durable.
	Append(Batch) (first uint64, err error)
	// Get returns nil for a value that is absent.
	Get(key string) ([]byte, error)
	// Values yields those whose keys begin with prefix.
	Values(prefix string) iter.Seq2[Value, error]
}

// Batch is a set of changes that happen together or not at all.
type Batch struct {
	Time    time.Time
	Records []Record
	Set     []Value
}

// Value is state beside the log. Nil Data deletes it.
type Value struct {
	Key  string
	Data []byte
}

// Record is one entry. docs/ledger.md specifies each. Actor and Scope are pseudonyms,
// and Detail is the commitment of a Story.
type Record interface{ isRecord() }

// Change is what became of an actor, a scope or a capability.
type Change string

// The changes.
const (
	ChangePaired  Change = "paired"
	ChangeGranted Change = "granted"
	ChangeMinted  Change = "minted"
	ChangeRevoked Change = "revoked"
)

// PairingRecord is an actor's pairing or removal. Either ends all that its name had.
type PairingRecord struct {
	Actor  string
	Change Change
	Kind   Kind
	Key    Key
	Detail string
}

// ScopeRecord is a grant, or a revocation. One of a pattern is followed by one for each
// grant that it ends.
type ScopeRecord struct {
	Actor, Scope string
	Change       Change
	Detail       string
}

// PermissionRecord is a decision.
type PermissionRecord struct {
	Actor      string
	Via        Via
	Capability string
	Allowed    bool
	Reason     Reason
	// Grants are the scopes that an allowed call rests on.
	Grants []string
	// Act ties together the decisions on one charged or approved act.
	Act     string
	Charged bool
	// Held is the id under which the call waits, or has waited, for the owner.
	Held   string
	Policy string
	Detail string
}

// ApprovalRecord is the owner's answer to a held call.
type ApprovalRecord struct {
	Actor, Held string
	Approved    bool
	Detail      string
}

// CapabilityRecord is the minting or the revocation of a capability.
type CapabilityRecord struct {
	Actor, Capability string
	Change            Change
	Parent            string
	Expires           int64
	Detail            string
}

// ClaimRecord is what an actor said. Nobody has checked it.
type ClaimRecord struct{ Actor, Detail string }

// CustodyRecord is the owner's handling of memory, of a provider's key or of a secret.
type CustodyRecord struct {
	Action Custody
	Detail string
}

// Custody is what the owner did.
type Custody string

// The owner's actions.
const (
	MemoryWritten Custody = "memory-written"
	MemoryDeleted Custody = "memory-deleted"
	KeyAdded      Custody = "key-added"
	KeyRemoved    Custody = "key-removed"
	SecretAdded   Custody = "secret-added"
	SecretRemoved Custody = "secret-removed"
)

// UsageRecord is the end of a model call that the permission at entry Of allowed.
type UsageRecord struct {
	Actor   string
	Of      uint64
	Outcome string
	Detail  string
}

// PermitRecord is the answer to a device, which follows its permission.
type PermitRecord struct {
	Key Key
	// Request and Nonce are digests.
	Request, Nonce string
	Allowed        bool
	Reason         Reason
	Expires        int64
}

// UsedNonce is the value that bars a second answer to the same nonce.
func (p PermitRecord) UsedNonce() Value {
	return Value{Key: "v1/nonce/" + string(p.Key) + "/" + p.Nonce, Data: []byte("true")}
}

func (PairingRecord) isRecord()    {}
func (ScopeRecord) isRecord()      {}
func (PermissionRecord) isRecord() {}
func (ApprovalRecord) isRecord()   {}
func (CapabilityRecord) isRecord() {}
func (ClaimRecord) isRecord()      {}
func (CustodyRecord) isRecord()    {}
func (UsageRecord) isRecord()      {}
func (PermitRecord) isRecord()     {}

// Story is an entry in words. It opens the entry's commitment, and may be deleted.
// Subject and Text may be an actor's own words.
type Story struct {
	Entry uint64    `json:"entry"`
	Time  time.Time `json:"time"`
	// Type is the middle word of the entry's type line, such as "permission".
	Type  string `json:"type"`
	Actor string `json:"actor,omitempty"`
	// Subject is the scope, namespace, provider or capability.
	Subject string `json:"subject,omitempty"`
	// Outcome is the reason, change or action.
	Outcome string `json:"outcome,omitempty"`
	// Allowed is set for a permission or a connection, and Via for a permission.
	Allowed *bool `json:"allowed,omitempty"`
	Via     Via   `json:"via,omitempty"`
	// Amount is money, or a count of tokens.
	Amount      string `json:"amount,omitempty"`
	InputSHA256 string `json:"input_sha256,omitempty"`
	// By is the owner's name as a caller, where the owner acted.
	By string `json:"by,omitempty"`
	// Text is a claim, the terms of a grant or a capability, a sandbox's probes, or a
	// connection's address.
	Text string `json:"text,omitempty"`
	Salt string `json:"salt"`
}

// Detail returns the commitment that the story's entry has.
func (s Story) Detail() string {
	return commitment.Of(s.Salt, s.Type, s.Actor, s.Subject, s.Outcome, s.Amount, s.InputSHA256, s.By, s.Text)
}

// BehindPrefix begins the key of a Behind, and an actor's pseudonym ends it.
const BehindPrefix = "v1/behind/"

// Behind says what an actor did in entries that a restored store has caught up with,
// and whose effect it therefore lacks.
type Behind struct {
	// Changed is true if its grants, its capabilities or its pairing changed.
	Changed bool `json:"changed,omitempty"`
	// Spent is the time of its last charged or approved act.
	Spent int64 `json:"spent,omitempty"`
}
