package journal

import (
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/assignment"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// By an assignment's id, its use and its text; by a lineage's, its highest generation.
// Only the text does not follow from the entries.
const (
	usePrefix        = "v1/assigned/"
	textPrefix       = "v1/assignment/"
	generationPrefix = "v1/generation/"
)

// use exists from when an assignment is handed over. Job has used it up.
type use struct {
	Job string `json:"job,omitempty"`
}

type assignmentText struct {
	Text     string             `json:"text"`
	Accounts []evidence.Account `json:"accounts"`
}

// Assigned is an assignment that the owner has handed over.
type Assigned struct {
	*assignment.Assignment
	// Pins are its accounts as they were then.
	Pins []evidence.Account
	// Named is what the evidence of a job that matches it says.
	Named evidence.Assignment
}

func (j *Journal) assignmentID(digest string) (salt, id string) {
	salt = j.hide("assignment salts", digest)
	return salt, entry.Commit(salt, "assignment", digest)
}

// Assign records an assignment for a lineage, and pins the keys of its accounts. Doing
// so again changes nothing. It returns the lineage's highest generation.
func (j *Journal) Assign(a *assignment.Assignment, lineage evidence.Lineage, accounts []Account) (highest int64, err error) {
	j.counting.Lock()
	defer j.counting.Unlock()
	if err := j.CheckUnsealed(); err != nil {
		return 0, err
	}
	_, id := j.assignmentID(a.Digest())
	added := &entry.Assignment{Assignment: id, Lineage: j.identify(lineage).ID, Generation: a.Generation}
	batch, err := j.assignmentBatch(added, a, accounts)
	if err == nil && len(batch.Set) > 0 {
		_, err = j.log.Append(batch)
	}
	if err != nil {
		return 0, err
	}
	return get[int64](j.log.Get, generationPrefix+added.Lineage)
}

// assignmentBatch has what the ledger lacks: nothing, everything, or after a restore
// only the text.
func (j *Journal) assignmentBatch(added *entry.Assignment, a *assignment.Assignment, accounts []Account) (batch ledger.Batch, err error) {
	if kept, err := j.log.Get(textPrefix + added.Assignment); kept != nil || err != nil {
		return batch, err
	}
	text := assignmentText{Text: string(a.Encode())}
	for _, account := range accounts {
		pin, err := j.pin(account)
		if err != nil {
			return batch, err
		}
		text.Accounts = append(text.Accounts, pin)
	}
	recorded, err := j.log.Get(usePrefix + added.Assignment)
	if err == nil && recorded == nil {
		batch.Entries = [][]byte{stamp("", added)}
		batch.Set, err = replayAssignment(added, j.log.Get)
	}
	batch.Set = append(batch.Set, value(textPrefix+added.Assignment, text))
	return batch, err
}

func replayAssignment(e *entry.Assignment, read reader) ([]ledger.Value, error) {
	highest, err := get[int64](read, generationPrefix+e.Lineage)
	return []ledger.Value{value(usePrefix+e.Assignment, use{}), value(generationPrefix+e.Lineage, max(highest, e.Generation))}, err
}

// Assignment returns nil if none with this digest was handed over.
func (j *Journal) Assignment(digest string) (*Assigned, error) {
	salt, id := j.assignmentID(digest)
	text, err := get[*assignmentText](j.log.Get, textPrefix+id)
	if text == nil {
		return nil, err
	}
	a, err := assignment.Parse([]byte(text.Text))
	if err != nil {
		return nil, err
	}
	return &Assigned{Assignment: a, Pins: text.Accounts, Named: evidence.Assignment{
		Digest: digest, Salt: salt, ID: id, Generation: a.Generation, Expires: a.Expires, Earlier: a.Earlier,
	}}, nil
}

// CheckStanding refuses a job whose assignment is used up, stale or expired. Reserve
// does so again, which is after the probes.
func (j *Journal) CheckStanding(e *evidence.Evidence) error {
	if !e.Admission.Assigned() {
		return nil
	}
	a := e.Admission.Assignment
	used, err := get[use](j.log.Get, usePrefix+a.ID)
	if err != nil {
		return err
	}
	if used.Job != "" {
		return evidence.Refuse(evidence.AssignmentUsed, problem.Refused("job %s has used the assignment", used.Job).Hint(askAnew))
	}
	if err := j.checkGeneration(e); err != nil {
		return err
	}
	if !time.Now().Before(a.Expires) {
		return evidence.Refuse(evidence.AssignmentExpired, problem.Refused("the assignment expired at %s", a.Expires.Format(time.RFC3339)).Hint(askAnew))
	}
	return nil
}

const askAnew = "the owner can hand over a new one: sequester assignment draft"

// checkGeneration is the one check that lasts until the verdict.
func (j *Journal) checkGeneration(e *evidence.Evidence) error {
	if !e.Admission.Assigned() {
		return nil
	}
	highest, err := get[int64](j.log.Get, generationPrefix+j.identify(e.Lineage).ID)
	if own := e.Admission.Assignment.Generation; err == nil && own < highest {
		return evidence.Refuse(evidence.AssignmentStale,
			problem.Refused("the assignment is of generation %d, and the lineage has passed to generation %d", own, highest).Hint(askAnew))
	}
	return err
}

// admissionOf returns what a reservation begins with, if e needed any admission.
func admissionOf(e *evidence.Evidence) (entries [][]byte, values []ledger.Value) {
	admitted := &entry.Admission{Uploaded: e.Admission.Uploaded}
	if e.Admission.Assigned() {
		admitted.Assignment = e.Admission.Assignment.ID
	}
	for _, q := range e.Admission.Qualifications {
		admitted.Qualifications = append(admitted.Qualifications, q.Job)
	}
	if admitted.Assignment == "" && !admitted.Uploaded && admitted.Qualifications == nil {
		return nil, nil
	}
	entries = [][]byte{stamp(e.Job, admitted)}
	return entries, replayAdmission(admitted)
}

func replayAdmission(e *entry.Admission) []ledger.Value {
	if e.Assignment == "" {
		return nil
	}
	return []ledger.Value{value(usePrefix+e.Assignment, use{e.Job})}
}
