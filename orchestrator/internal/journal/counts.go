package journal

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Caps limit the attempts that do not authorize. Faults, which tell the
// submitter nothing about the verdict, have their own cap on each content.
type Caps struct {
	PerContent, PerLineage, Faults int
}

// contentCounts is kept for each content, across repositories and policies.
type contentCounts struct {
	Attempts int              `json:"attempts"`
	Spent    int              `json:"spent"`
	Faults   int              `json:"faults"`
	Granted  int              `json:"granted"`
	Running  string           `json:"running,omitempty"`
	History  evidence.History `json:"history"`
	// Objection is the gravest revise or reject of a model, and Objector its job.
	// The policy is kept here so that the objection outlasts its evidence.
	ObjectorPolicy *evidence.Policy `json:"objector_policy,omitempty"`
	Objection      receipt.Verdict  `json:"objection,omitempty"`
	Objector       string           `json:"objector,omitempty"`
}

type lineageCounts struct {
	Rounds  int `json:"rounds"`
	Spent   int `json:"spent"`
	Granted int `json:"granted"`
	// SentBack is the job of the last revise or reject, until a review authorizes.
	SentBack string `json:"sent_back,omitempty"`
	// Origin is nil until the first attempt.
	Origin *evidence.Origin `json:"origin,omitempty"`
}

// counts is what is known of one job's content and lineage.
type counts struct {
	content contentCounts
	lineage lineageCounts

	contentID string
	named     evidence.Lineage
}

const (
	contentPrefix = "v1/content/"
	lineagePrefix = "v1/lineage/"
	openPrefix    = "v1/open/"
)

// settledKey holds the job of the last finished model review of the same
// packet under the same policy. A review under an assignment was held to more than
// the policy, so it neither answers another nor is answered by one.
func settledKey(e *evidence.Evidence) string {
	c := e.Candidate
	if e.Admission.Assigned() {
		return "v1/settled/" + e.Admission.Assignment.ID
	}
	return "v1/settled/" + c.Tree + "/" + c.Base + "/" + e.Policy.Digest() + "/" + strconv.FormatBool(c.Worktree)
}

func (j *Journal) readCounts(e *evidence.Evidence) (counts, error) {
	return readCounts(j.log.Get, e.Candidate.Content, j.identify(e.Lineage))
}

// identify gives a lineage its salt and id. They follow from the signing key, so
// a restored store can still tell which lineage a later entry means.
func (j *Journal) identify(lineage evidence.Lineage) evidence.Lineage {
	if lineage.ID == "" {
		lineage.Salt = j.hide("lineage salts", lineage.Name, lineage.Submitter)
		lineage.ID = entry.Commit(lineage.Salt, "lineage", lineage.Name)
	}
	return lineage
}

func readCounts(read reader, content string, lineage evidence.Lineage) (c counts, err error) {
	c.contentID, c.named = content, lineage
	if c.content, err = get[contentCounts](read, contentPrefix+content); err != nil {
		return c, err
	}
	c.lineage, err = get[lineageCounts](read, lineagePrefix+lineage.ID)
	return c, err
}

func (c counts) values() []ledger.Value {
	return []ledger.Value{value(contentPrefix+c.contentID, c.content), value(lineagePrefix+c.named.ID, c.lineage)}
}

// begin counts a job's attempt.
func (c *counts) begin(job string) {
	c.content.Attempts++
	c.content.Running = job
	c.lineage.Rounds++
}

// Admit returns a refusal if e's content or lineage may not have another
// attempt, and an error if that cannot be told.
func (j *Journal) Admit(e *evidence.Evidence, caps Caps) (refusal, err error) {
	c, err := j.readCounts(e)
	if err != nil {
		return nil, err
	}
	e.History = c.content.History
	return c.admit(e.Job, caps), nil
}

func (c counts) admit(job string, caps Caps) error {
	var refusal *problem.Error
	switch {
	case c.content.Running != "":
		return problem.Refused("job %s is reviewing the same content", c.content.Running).Hint("wait for it to end")
	case c.content.Spent >= caps.PerContent+c.content.Granted:
		refusal = problem.Refused("this content has had %s that did not authorize", evidence.Count(c.content.Spent, "attempt"))
	case c.content.Faults >= caps.Faults+c.content.Granted:
		refusal = problem.Refused("this content has had %s ended by a provider fault or a restart", evidence.Count(c.content.Faults, "attempt"))
	case c.lineage.Spent >= caps.PerLineage+c.lineage.Granted:
		refusal = problem.Refused("this lineage has had %s that did not authorize", evidence.Count(c.lineage.Spent, "attempt"))
	default:
		return nil
	}
	return refusal.Hint("the owner can allow more, on the record: sequester attempts grant %s", job)
}

func (c *counts) grant(attempts int) {
	c.content.Granted += attempts
	c.lineage.Granted += attempts
}

// Grant allows the content and the lineage of a job more attempts.
func (j *Journal) Grant(job string, attempts int) error {
	e, err := j.ReadJob(job)
	if err != nil {
		return err
	}
	j.counting.Lock()
	defer j.counting.Unlock()
	c, err := j.readCounts(e)
	if err != nil {
		return err
	}
	c.grant(attempts)
	grant := stamp(job, &entry.Grant{Content: c.contentID, Lineage: c.named.ID, Attempts: attempts})
	_, err = j.log.Append(ledger.Batch{Entries: [][]byte{grant}, Set: c.values()})
	return err
}

// reader returns the value of a key, or nil if it has none.
type reader = func(key string) ([]byte, error)

// get returns the zero value for a key that is absent.
func get[T any](read reader, key string) (v T, err error) {
	data, err := read(key)
	if err != nil || data == nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("read %s from the ledger: %w", key, err)
	}
	return v, nil
}

func value[T any](key string, v T) ledger.Value {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // Only plain structs of this package and of evidence come here.
	}
	return ledger.Value{Key: key, Data: data}
}
