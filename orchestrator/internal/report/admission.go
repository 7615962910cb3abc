package report

import (
	"fmt"
	"time"
)

// admission says what the job was admitted on, if on anything.
func (r Report) admission() (facts []fact) {
	a := r.Admission
	switch {
	case a.Assigned():
		facts = append(facts, fact{"Assignment", fmt.Sprintf("%s, generation %d", short(a.Assignment.Digest), a.Assignment.Generation)})
	case a.Assignment != nil:
		facts = append(facts, fact{"Assignment", short(a.Assignment.Digest) + ", which does not admit this job"})
	}
	switch {
	case a.Uploaded && a.Assigned():
		facts = append(facts, fact{"Packet", "uploaded; the assignment says that it shows this commit"})
	case a.Uploaded:
		facts = append(facts, fact{"Packet", "uploaded; nothing says that it shows any commit"})
	}
	for _, q := range a.Qualifications {
		facts = append(facts, fact{"Qualified", fmt.Sprintf("%s with %s, by job %s at %s", q.Host, q.Model, q.Job, q.Time.Format(time.RFC3339))})
	}
	return facts
}
