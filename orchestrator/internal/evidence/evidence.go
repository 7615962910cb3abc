// Package evidence is evidence.json: all that is known of one job, and the
// rules that turn those facts into a verdict.
package evidence

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

// Format is the value of Evidence.Format.
const Format = "sequester/evidence/v1"

// Evidence is one job. A statement commits to its encoding.
type Evidence struct {
	Format string `json:"format"`
	Job    string `json:"job"`
	// Restates names the job whose stored verdict this one repeats.
	Restates string    `json:"restates,omitempty"`
	Time     time.Time `json:"time"`
	// Salt opens the commitments in this job's ledger entries.
	Salt string `json:"salt"`

	Verdict    receipt.Verdict `json:"verdict"`
	Authorizes bool            `json:"authorizes"`
	Reasons    []Reason        `json:"reasons,omitempty"`

	Candidate Candidate `json:"candidate"`
	Lineage   Lineage   `json:"lineage"`
	Attempt   int       `json:"attempt"`
	Round     int       `json:"round"`
	History   History   `json:"history"`
	Earlier   *Earlier  `json:"earlier,omitempty"`
	Origin    *Origin   `json:"origin,omitempty"`
	// Succeeds names the ledger whose place this one took. Attempts that were made
	// there are not counted.
	Succeeds string `json:"succeeds,omitempty"`
	Policy   Policy `json:"policy"`
	Packet   Packet `json:"packet"`

	Admission Admission `json:"admission,omitzero"`
	// Authors are the runs of this ledger that wrote the change, or a part of it.
	Authors []Author `json:"authors,omitempty"`
	// Worker is set unless the job ran where the ledger is.
	Worker *Worker `json:"worker,omitempty"`
	// Host is set for an outside Task Host.
	Host    *Host           `json:"host,omitempty"`
	Sandbox *Sandbox        `json:"sandbox,omitempty"`
	Probes  []probes.Result `json:"probes,omitempty"`
	// Checks is nil until the checks host has answered.
	Checks      *Checks       `json:"checks,omitempty"`
	Calls       []Call        `json:"calls,omitempty"`
	Decisions   []Decision    `json:"decisions,omitempty"`
	Results     []Result      `json:"results,omitempty"`
	Hooks       []Hook        `json:"hooks,omitempty"`
	Submissions []Submission  `json:"submissions,omitempty"`
	Spend       *broker.Spend `json:"spend,omitempty"`
	Terminals   []Terminal    `json:"terminals,omitempty"`

	// Test is set once a sandbox is sought for the test that the policy requires.
	Test *Test `json:"test,omitempty"`

	// Panel is set once a panel is seated. The sandbox above is then that of the
	// checks, the calls and answers are in its members, and Spend is their total.
	Panel *Panel `json:"panel,omitempty"`
	// SeatOf is the panel's job, in the evidence of a member that still sits.
	SeatOf string `json:"seat_of,omitempty"`
}

// Candidate is the change under review.
type Candidate struct {
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
	Tree       string `json:"tree"`
	Base       string `json:"base"`
	Content    string `json:"content"`
	Worktree   bool   `json:"worktree"`
	// LostRepository is the digest of a name that only the ledger still tells of.
	LostRepository string `json:"lost_repository,omitempty"`
}

// Repo returns the digest of the repository's name.
func (c Candidate) Repo() string { return cmp.Or(c.LostRepository, Digest([]byte(c.Repository))) }

// Lineage names the evolving change. Its salt opens its id, which is what the
// ledger has, and both are set only for a model's attempt.
type Lineage struct {
	Name string `json:"name"`
	// Submitter is empty for the owner. Lineages of one name and two submitters are two.
	Submitter string `json:"submitter,omitempty"`
	Salt      string `json:"salt,omitempty"`
	ID        string `json:"id,omitempty"`
}

// History is what other attempts on the same content did. Each number is an
// attempt's, or 0 for none.
type History struct {
	Objected  int `json:"objected,omitempty"`
	Blocked   int `json:"blocked,omitempty"`
	Cancelled int `json:"cancelled,omitempty"`
	// RuledOut counts the times that a person decided to revise or discard it.
	RuledOut int `json:"ruled_out,omitempty"`
}

// Earlier is the job that last sent the lineage back.
type Earlier struct {
	Job string `json:"job"`
	// Findings counts those of its findings that the model was given: none if its
	// evidence was deleted.
	Findings int `json:"findings"`
	// Given are those findings. They are stored as FollowUps, if the review finishes.
	Given     []Finding  `json:"-"`
	FollowUps []FollowUp `json:"follow_ups,omitempty"`
}

// Packet is what the reviewer was given.
type Packet struct {
	Digest   string           `json:"digest"`
	Files    int              `json:"files"`
	Masked   int              `json:"masked"`
	Withheld int              `json:"withheld"`
	Changes  []packets.Change `json:"changes,omitempty"`
	// Secrets are the masked ones on added lines.
	Secrets []Secret `json:"secrets,omitempty"`
}

// Secret is a masked secret on an added line.
type Secret struct {
	Path        string `json:"path"`
	Line        int    `json:"line"`
	Rule        string `json:"rule"`
	Fingerprint string `json:"fingerprint"`
}

// Describe sums up a packet.
func Describe(packet *packets.Packet) Packet {
	p := Packet{Digest: packet.Digest, Files: len(packet.Manifest.Files), Changes: packet.Manifest.Changes}
	for _, file := range packet.Manifest.Files {
		switch file.Fate {
		case packets.Masked:
			p.Masked++
		case packets.Withheld:
			p.Withheld++
		}
	}
	for _, s := range packet.Secrets {
		if s.Masked {
			p.Secrets = append(p.Secrets, Secret{s.Path, s.Line, s.Rule, s.Fingerprint})
		}
	}
	return p
}

// Host is the program that was an outside Task Host.
type Host struct {
	Version string `json:"version"`
	// Tested is false for a version that the project's tests never ran.
	Tested bool `json:"tested"`
	// Runtime is the digest of all its files.
	Runtime string `json:"runtime"`
}

// Sandbox is where the job ran.
type Sandbox struct {
	Identity string `json:"identity"`
	isolation.Info
	// Gone is true once all of its processes were seen to have ended.
	Gone bool `json:"gone"`
}

// Checks is the answer of the checks host.
type Checks struct {
	Findings []Finding `json:"findings"`
}

// Finding is a finding that has been compared with the packet.
type Finding struct {
	review.Finding
	// Anchored is true when the packet has the quote at that path and line.
	Anchored bool `json:"anchored"`
	// Removed is true when the line is one that the change removes.
	Removed bool `json:"removed,omitempty"`
	// Member is the name of the panel's member who made it.
	Member string `json:"member,omitempty"`
}

// Plain returns findings as a reviewer is given them.
func Plain(findings []Finding) []review.Finding {
	plain := make([]review.Finding, len(findings))
	for i, f := range findings {
		plain[i] = f.Finding
	}
	return plain
}

// Call is one stage of a call to the provider.
type Call struct {
	Entry          uint64 `json:"entry"`
	Number         int    `json:"number"`
	Stage          string `json:"stage"`
	Outcome        string `json:"outcome,omitempty"`
	Detail         string `json:"detail,omitempty"`
	Status         int    `json:"status,omitempty"`
	RequestSHA256  string `json:"request_sha256,omitempty"`
	ResponseSHA256 string `json:"response_sha256,omitempty"`
	InputTokens    int64  `json:"input_tokens,omitempty"`
	OutputTokens   int64  `json:"output_tokens,omitempty"`
	// Output is true when some of the model's output reached the sandbox.
	Output bool `json:"output,omitempty"`
}

// Decision is the gate's answer to one tool call.
type Decision struct {
	Entry uint64 `json:"entry"`
	Tool  string `json:"tool"`
	// Input is clipped; InputSHA256 covers all of it.
	Input       string `json:"input"`
	InputSHA256 string `json:"input_sha256"`
	Allowed     bool   `json:"allowed"`
	Rule        string `json:"rule,omitempty"`
	Reason      string `json:"reason,omitempty"`
}

// Result is what the Task Host said that a tool call returned.
type Result struct {
	Entry uint64 `json:"entry"`
	// Decision is the number of the call's decision, from 1.
	Decision   int    `json:"decision"`
	TextSHA256 string `json:"text_sha256"`
}

// Hook is one run of an outside Task Host's hook.
type Hook struct {
	Entry uint64 `json:"entry"`
	// Moment is empty for an event that could not be read.
	Moment      review.Moment `json:"moment"`
	Tool        string        `json:"tool,omitempty"`
	InputSHA256 string        `json:"input_sha256"`
	Allowed     bool          `json:"allowed"`
}

// Submission is a call of submit_review that the broker saw in a reply.
type Submission struct {
	Entry       uint64 `json:"entry"`
	InputSHA256 string `json:"input_sha256"`
	// Verdict is empty when none could be read.
	Verdict  receipt.Verdict `json:"verdict"`
	Blocker  bool            `json:"blocker"`
	Summary  string          `json:"summary"`
	Findings []Finding       `json:"findings,omitempty"`
	// Flaw says what is wrong with its form, if anything.
	Flaw string `json:"flaw,omitempty"`
	// Coverage is nil unless the reply that held it came whole.
	Coverage *Coverage `json:"coverage,omitempty"`
}

// Coverage is how much of the diff a model had been shown when it answered.
type Coverage struct {
	Pages       int      `json:"pages"`
	UnreadPages []int    `json:"unread_pages,omitempty"`
	UnreadFiles []string `json:"unread_files,omitempty"`
}

// Findings returns those of the checks and of the model's answer, gravest first.
func (e *Evidence) Findings() []Finding {
	findings := []Finding{}
	if e.Checks != nil {
		findings = append(findings, e.Checks.Findings...)
	}
	if answer := e.Answer(); answer != nil {
		findings = append(findings, answer.Findings...)
	}
	findings = append(findings, e.memberFindings()...)
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(review.CompareSeverity(a.Severity, b.Severity), cmp.Compare(a.Path, b.Path), a.Line-b.Line)
	})
	return findings
}

// Encode returns evidence.json.
func (e *Evidence) Encode() ([]byte, error) { return safetext.JSON(e) }

// Decode reads evidence.json.
func Decode(data []byte) (*Evidence, error) {
	var e Evidence
	err := json.Unmarshal(data, &e)
	if err == nil && e.Format == Format {
		return &e, nil
	}
	if err == nil {
		err = fmt.Errorf("its format is %q, not %s", e.Format, Format)
	}
	return nil, cmp.Or(later.Format("evidence", data, Format), fmt.Errorf("read evidence: %w", err))
}

// Statement returns the statement that commits to e, whose encoding is given.
func (e *Evidence) Statement(encoded []byte) receipt.Statement {
	basis := receipt.BasisNone
	switch {
	case e.Attempt > 0 && e.Policy.Panel != nil:
		basis = receipt.BasisPanel
	case e.Attempt > 0:
		basis = receipt.BasisModel
	}
	var extensions []receipt.Extension
	if len(e.Authors) > 0 {
		extensions = append(extensions, receipt.Extension{Name: authorLine, Value: StateAuthors(RunsOf(e.Authors))})
	}
	if e.Past() == PastUnknown {
		extensions = append(extensions, EarlierUnknown())
	}
	c := e.Candidate
	return receipt.Statement{
		Repo: c.Repo(), Commit: c.Commit, Tree: c.Tree, Base: c.Base, Content: c.Content,
		Packet: e.Packet.Digest, Policy: e.Policy.Digest(), Evidence: Digest(encoded),
		Attempt: e.Attempt, Round: e.Round, Basis: basis, Verdict: e.Verdict, Authorizes: e.Authorizes, Time: e.Time,
		Extensions: extensions,
	}
}

// Digest returns the SHA-256 of data in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
