package orchestrator

import (
	"context"

	"github.com/sequester/sequester/packets"
)

// nameAuthors comes before any stored verdict, which must not answer for a reviewer that is
// not independent. Of an uploaded packet it knows only the content.
func (j *job) nameAuthors(ctx context.Context) error {
	hasRuns, err := j.journal.HasRuns()
	if !hasRuns {
		return err
	}
	var traces packets.Traces
	if !j.evidence.Admission.Uploaded {
		if traces, err = j.candidate.Traces(ctx); err != nil {
			return err
		}
	}
	return j.evidence.NoteRefusal(j.journal.NameAuthors(j.evidence, traces))
}
