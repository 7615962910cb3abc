package orchestrator

import (
	"context"

	"github.com/sequester/sequester/orchestrator/internal/anchor"
)

// followUp notes which of the lineage's earlier findings are fixed.
func (j *job) followUp(context.Context) error {
	if earlier := j.evidence.Earlier; earlier != nil {
		earlier.FollowUps = anchor.FollowUp(j.packet, j.diff, earlier.Given, j.evidence.Findings())
	}
	return nil
}
