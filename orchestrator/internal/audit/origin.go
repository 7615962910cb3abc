package audit

import (
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// The rules of a lineage's beginning.
const (
	OriginFirst  Rule = "origin"
	UnknownShown Rule = "unknown-shown"
)

func (p *replay) origin(e *entry.Origin) {
	l := p.lineages.at(e.Lineage)
	switch {
	case l.First != "" || l.Rounds > 0:
		p.violate(OriginFirst, "job %s gives an origin to a lineage that has begun", e.Job)
		return
	case p.predecessor != nil && !e.Unknown:
		p.violate(OriginFirst, "job %s says that its lineage has no earlier attempts, which a log that succeeds another cannot know", e.Job)
	}
	l.First, l.Unknown = e.Job, e.Unknown
}

// checkOrigin comes before the attempt is counted.
func (p *replay) checkOrigin(e *entry.Attempt) {
	if l := p.lineages.at(e.Lineage); e.Lineage != "" && l.Rounds == 0 && l.First != e.Job {
		p.violate(OriginFirst, "job %s is the first attempt of its lineage, and has no origin", e.Job)
	}
}

// checkUnknownShown keeps counts that may leave attempts out from passing as whole.
func (p *replay) checkUnknownShown(id, lineage string, s receipt.Statement) {
	if l := p.lineages.peek(lineage); l != nil && l.Unknown && !slices.Contains(s.Extensions, evidence.EarlierUnknown()) {
		p.violate(UnknownShown, "the earlier history of job %s is unknown, and its statement does not say so", id)
	}
}
