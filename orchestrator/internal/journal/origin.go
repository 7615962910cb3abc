package journal

import (
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// originate gives e the origin of its lineage. If e is the first attempt there, it
// makes one, and returns the entry.
func (j *Journal) originate(e *evidence.Evidence, lineage *lineageCounts) (entries [][]byte) {
	if lineage.Origin == nil {
		unshown := e.Admission.Assigned() && e.Admission.Assignment.Earlier != evidence.PastNone
		origin := &entry.Origin{Lineage: e.Lineage.ID, Unknown: j.succeeds != "" || unshown}
		entries = [][]byte{stamp(e.Job, origin)}
		lineage.Origin = originOf(origin)
	}
	e.Origin = lineage.Origin
	return entries
}

func originOf(e *entry.Origin) *evidence.Origin {
	if e.Unknown {
		return &evidence.Origin{Job: e.Job, Earlier: evidence.PastUnknown}
	}
	return &evidence.Origin{Job: e.Job, Earlier: evidence.PastNone}
}

func replayOrigin(e *entry.Origin, read reader) ([]ledger.Value, error) {
	lineage, err := get[lineageCounts](read, lineagePrefix+e.Lineage)
	lineage.Origin = originOf(e)
	return []ledger.Value{value(lineagePrefix+e.Lineage, lineage)}, err
}
