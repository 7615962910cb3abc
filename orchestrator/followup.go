package orchestrator

import (
	"context"
	"slices"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/orchestrator/internal/anchor"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
)

// followUp notes which of the lineage's earlier findings are fixed.
func (j *job) followUp(context.Context) error {
	earlier := j.evidence.Earlier
	if earlier == nil {
		return nil
	}
	earlier.FollowUps = anchor.FollowUp(j.packet, j.diff, earlier.Given, j.evidence.Findings())
	for i, f := range earlier.FollowUps {
		// With no assignment this rule was not run, so its silence says nothing.
		changes := func(c packets.Change) bool { return c.Path == f.Path }
		if f.Rule == review.RuleOutsidePaths && j.assigned == nil && slices.ContainsFunc(j.packet.Manifest.Changes, changes) {
			earlier.FollowUps[i].Fate = evidence.Unconfirmed
		}
	}
	return nil
}
