package journal

import (
	"fmt"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// roundKey holds the job of one round of a lineage.
func roundKey(lineage string, round int) string { return fmt.Sprint("v1/round/", lineage, "/", round) }

func (c counts) lastRound(job string) ledger.Value {
	return value(roundKey(c.named.ID, c.lineage.Rounds), job)
}

// History is what this ledger can show of a lineage.
type History struct {
	// Generation is the highest that was assigned, or 0.
	Generation int64
	// Earlier is "" if the lineage has not begun, and may yet begin either way.
	Earlier evidence.Past
	// Verdicts has the index of each attempt's statement, by round.
	Verdicts []uint64
}

// History refuses a lineage in which an attempt is running.
func (j *Journal) History(lineage evidence.Lineage) (h History, err error) {
	id := j.identify(lineage).ID
	counted, err := get[lineageCounts](j.log.Get, lineagePrefix+id)
	if err != nil {
		return h, err
	}
	h.Earlier = (&evidence.Evidence{Origin: counted.Origin, Succeeds: j.succeeds}).Past()
	for round := 1; round <= counted.Rounds; round++ {
		job, err := get[string](j.log.Get, roundKey(id, round))
		if err != nil {
			return h, err
		}
		switch ended, err := j.log.Get(verdictKey(job)); {
		case err != nil:
			return h, err
		case ended == nil:
			return h, evidence.Refuse(evidence.AssignmentHistory,
				problem.Refused("round %d of the lineage, job %s, has no receipt yet", round, job).Hint("wait for it to end"))
		}
		index, err := j.findStatement(job)
		if err != nil {
			return h, err
		}
		h.Verdicts = append(h.Verdicts, index)
	}
	h.Generation, err = get[int64](j.log.Get, generationPrefix+id)
	return h, err
}

// CheckHistory refuses an assignment unless its receipts verify, and are exactly those
// of the lineage's attempts. The answer holds for as long as the job has its turn.
func (j *Journal) CheckHistory(a *Assigned, lineage evidence.Lineage) error {
	h, err := j.History(lineage)
	if err != nil {
		return err
	}
	refuse := func(format string, args ...any) error {
		return evidence.Refuse(evidence.AssignmentHistory, problem.Refused(format, args...).Hint(askAnew))
	}
	if h.Earlier != "" && a.Earlier != h.Earlier {
		return refuse("the assignment says that earlier attempts are %s, and the ledger that they are %s", a.Earlier, h.Earlier)
	}
	if len(a.Receipts) != len(h.Verdicts) {
		return refuse("the assignment shows %s, and the lineage has had %s", evidence.Count(len(a.Receipts), "receipt"), evidence.Count(len(h.Verdicts), "attempt"))
	}
	unshown := map[uint64]bool{}
	for _, index := range h.Verdicts {
		unshown[index] = true
	}
	for i, text := range a.Receipts {
		proven, err := receipt.Verify([]byte(text), j.log.Key())
		if err != nil {
			return refuse("receipt %d of the assignment does not verify: %w", i+1, err)
		}
		if !unshown[proven.Index] {
			return refuse("receipt %d of the assignment is of no attempt in the lineage, or is there twice", i+1)
		}
		delete(unshown, proven.Index)
	}
	return nil
}
