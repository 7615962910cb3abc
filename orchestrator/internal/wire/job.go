package wire

import (
	"time"

	"github.com/sequester/sequester/ledger/receipt"
)

// UploadKind is what an upload holds.
type UploadKind string

// The kinds of upload.
const (
	GitObjects UploadKind = "git"    // as packets.Pack writes them
	Packet     UploadKind = "packet" // a finished packet, which authorizes only under an assignment
)

// Upload is a file that its sender can name in a Submit, until it expires.
type Upload struct {
	ID      string     `json:"id"` // its SHA-256
	Kind    UploadKind `json:"kind"`
	Size    int64      `json:"bytes"`
	Expires time.Time  `json:"expires"`
}

// Submit asks for a review. It never holds a path on the daemon's disk.
type Submit struct {
	// Repository is a name. Without an Upload, the daemon's config must give it a folder.
	Repository string `json:"repository"`
	Upload     string `json:"upload,omitempty"`
	// Commit and Base are full ids, and Base is empty for a first commit. For a
	// repository of the daemon's, Range can stand in for both.
	Commit string `json:"commit,omitempty"`
	Base   string `json:"base,omitempty"`
	Range  string `json:"range,omitempty"`
	// Worktree says that Commit is a snapshot of uncommitted changes.
	Worktree bool   `json:"worktree,omitempty"`
	Lineage  string `json:"lineage,omitempty"`

	// Reviewer is a name in the daemon's config. Without it, those of Host, Provider
	// and Model that are set must match a reviewer there.
	Reviewer string `json:"reviewer,omitempty"`
	Host     string `json:"host,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	// Test is the name or the exact command of a test in the daemon's config.
	Test string `json:"test,omitempty"`
	// Assignment is the digest of one that the owner has handed over.
	Assignment string `json:"assignment,omitempty"`
	Again      bool   `json:"again,omitempty"`
}

// State is where a job is in its life.
type State string

// The states. The last three are final.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"      // it has a verdict, which may be incomplete
	Failed    State = "failed"    // it has none, and Error says why
	Cancelled State = "cancelled" // before it could have a verdict
)

// Final reports whether a job in this state will never change.
func (s State) Final() bool { return s != Queued && s != Running }

// Job is a request for a review, and what became of it. Its texts are untrusted.
type Job struct {
	ID        string `json:"job"`
	State     State  `json:"state"`
	Step      string `json:"step,omitempty"` // in words, while it runs
	Submitter string `json:"submitter"`

	Repository string `json:"repository"`
	Lineage    string `json:"lineage,omitempty"`
	Commit     string `json:"commit,omitempty"`
	Base       string `json:"base,omitempty"`
	Reviewer   string `json:"reviewer"`

	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`

	Result *Result  `json:"result,omitempty"`
	Error  *Problem `json:"error,omitempty"`

	// ReplacedBy is the job that runs in place of one that was lost with its worker.
	// That job's Replaces names this one.
	ReplacedBy string `json:"replaced_by,omitempty"`
	Replaces   string `json:"replaces,omitempty"`
}

// Result is the verdict of a job that is done.
type Result struct {
	Verdict    receipt.Verdict `json:"verdict"`
	Authorizes bool            `json:"authorizes"`
	Attempt    int             `json:"attempt"`
	Round      int             `json:"round"`
	// Job is the id in the ledger and the evidence: an earlier one if Stored.
	Job    string `json:"job"`
	Stored bool   `json:"stored"`
	// Index is the statement's place in the ledger.
	Index   uint64   `json:"entry"`
	Reasons []string `json:"reasons"` // their codes
	Notes   []string `json:"notes"`
}

// Problem is an RFC 9457 error, with the cure.
type Problem struct {
	Title  string   `json:"title,omitempty"`
	Status int      `json:"status,omitempty"`
	Detail string   `json:"detail"`
	Hints  []string `json:"hints,omitempty"`
	// Input is true if the same request will fail again until it is changed.
	Input bool `json:"input,omitempty"`
	// Reason is a stable word, where the actors' door has one.
	Reason string `json:"reason,omitempty"`
}

// Query chooses jobs. An empty field matches all.
type Query struct {
	State                                  State
	Submitter, Repository, Lineage, Commit string
	// After is the Next of the page before.
	After string
	Limit int
}

// Page is some jobs, newest first.
type Page struct {
	Jobs []Job `json:"jobs"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// The files of a job that is done.
const (
	ReceiptFile  = "receipt.tlog-proof"
	EvidenceFile = "evidence.json"
	MarkdownFile = "report.md"
	SARIFFile    = "report.sarif"
	JSONFile     = "report.json" // what `review --json` prints
	DiffFile     = "change.diff"
)

// Info describes a daemon to one caller.
type Info struct {
	Version string `json:"version"`
	Key     string `json:"key"` // the ledger's
	Caller  Caller `json:"caller"`
	// Reviewers, Tests and Repositories are the names that a Submit can use.
	Reviewers    []Reviewer `json:"reviewers"`
	Tests        []string   `json:"tests"`
	Repositories []string   `json:"repositories"`
	// MaxUpload is in bytes.
	MaxUpload int64 `json:"max_upload"`
	Queued    int   `json:"queued"`
	Running   int   `json:"running"`
	Draining  bool  `json:"draining"`
}

// Reviewer is one that the config names.
type Reviewer struct {
	Name    string `json:"name"`
	Default bool   `json:"default"`
	Host    string `json:"host"`
	Model   string `json:"model,omitempty"`
	Policy  string `json:"policy"` // its digest
}
