package actor

import "time"

// Roster is all that the owner oversees.
type Roster struct {
	Actors []Info `json:"actors"`
	// Pairings wait for the owner, and Held counts the calls that do.
	Pairings []Pairing `json:"pairings"`
	Held     int       `json:"held"`
	// PolicyError says why the policy cannot be read. While it is set, every call is denied.
	PolicyError string `json:"policy_fault,omitempty"`
}

// Named names an actor.
type Named struct {
	Name string `json:"name"`
}

// Approval approves the pairing that waits under a code, by the name As if that is set.
type Approval struct {
	Code string `json:"code"`
	As   string `json:"as,omitempty"`
}

// Granting gives an actor scopes, written as ParsePatterns reads them.
type Granting struct {
	Name   string   `json:"name"`
	Scopes []string `json:"scopes"`
	Terms
}

// GrantResult has the grants that were made, and where they may do less than was meant.
type GrantResult struct {
	Name     string   `json:"actor"`
	Grants   []Grant  `json:"grants"`
	Warnings []string `json:"warnings"`
}

// Revoking takes scopes from an actor, or else ends one of its capabilities.
type Revoking struct {
	Name       string   `json:"name"`
	Scopes     []string `json:"scopes,omitempty"`
	Capability string   `json:"capability,omitempty"`
}

// RevokeResult says what a revocation took away.
type RevokeResult struct {
	Name   string       `json:"actor"`
	Scopes []Revocation `json:"scopes"`
	// Capabilities are the ids of the one that was named and of those minted from it.
	Capabilities []string `json:"capabilities"`
}

// Revocation is the effect of revoking one scope, as the owner wrote it.
type Revocation struct {
	Scope string `json:"scope"`
	// Ended are the grants within it, and Narrowed those that go on without it.
	Ended    []Scope `json:"ended"`
	Narrowed []Scope `json:"narrowed"`
	// Already is true if an earlier revocation had left nothing to take.
	Already bool `json:"already"`
}

// NeverHeld is true of a revocation that met nothing, as a misspelt one does.
func (r Revocation) NeverHeld() bool { return len(r.Ended)+len(r.Narrowed) == 0 && !r.Already }

// Namespaced names a namespace of memory.
type Namespaced struct {
	Namespace string `json:"namespace"`
}

// Writing replaces a namespace's text, or adds a line to it.
type Writing struct {
	Namespace string `json:"namespace"`
	Content   string `json:"content"`
	Append    bool   `json:"append,omitempty"`
}

// Shelved describes a namespace without its text.
type Shelved struct {
	Namespace string    `json:"namespace"`
	Bytes     int       `json:"bytes"`
	Updated   time.Time `json:"updated"`
	By        string    `json:"by"`
}

// Shelf lists the namespaces.
type Shelf struct {
	Namespaces []Shelved `json:"namespaces"`
}

// Waiting lists the calls that are held.
type Waiting struct {
	Calls []Held `json:"calls"`
}

// Answer is the owner's to a held call.
type Answer struct {
	ID      string `json:"id"`
	Approve bool   `json:"approve"`
}

// StoryQuery asks for the latest stories that match. A part that is not set matches all.
type StoryQuery struct {
	Actor  string `json:"actor,omitempty"`
	Denied bool   `json:"denied,omitempty"`
	// Since is included. Until is not, but for its entries below BeforeEntry.
	Since       time.Time `json:"since,omitzero"`
	Until       time.Time `json:"until,omitzero"`
	BeforeEntry uint64    `json:"before_entry,omitempty"`
	// Limit is the most that are wanted. A page may have fewer.
	Limit int `json:"limit,omitempty" minimum:"0"`
}

// StoryPage has stories, oldest first.
type StoryPage struct {
	Stories []Story `json:"stories"`
	// Earlier, if there are more, asks for those before these.
	Earlier *StoryQuery `json:"earlier,omitempty"`
}

// Numbered names an entry of the ledger.
type Numbered struct {
	Entry uint64 `json:"entry"`
}

// Opening has the story of an entry, unless it has none or that was not kept.
type Opening struct {
	Story *Story `json:"story,omitempty"`
}

// SavedReceipt has the paths of an entry's proof and, if there is one, of its story.
type SavedReceipt struct {
	Entry   uint64 `json:"entry"`
	Receipt string `json:"receipt"`
	Story   string `json:"story,omitempty"`
	// Witnessed is true if its checkpoint meets the quorum, or there is none.
	Witnessed bool `json:"witnessed"`
}

// Cosigned is a witness's signature on a checkpoint.
type Cosigned struct {
	Witness string    `json:"witness"`
	Time    time.Time `json:"time"`
}

// Proven is an entry of the authority whose receipt has verified.
type Proven struct {
	Entry    uint64     `json:"entry"`
	TreeSize uint64     `json:"size"`
	Origin   string     `json:"origin"`
	Cosigned []Cosigned `json:"cosigned"`
	Time     time.Time  `json:"time"`
	// Text is the entry as the ledger has it.
	Text string `json:"text"`
	// Story is set if one was given. It is then the one that the entry commits to.
	Story *Story `json:"story,omitempty"`
}
