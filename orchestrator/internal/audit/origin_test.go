package audit

import (
	"encoding/base64"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// originOf returns nil if the lineage has not begun.
func (s *story) originOf(lineage string) *entry.Origin {
	for _, e := range s.entries {
		if origin, ok := e.(*entry.Origin); ok && origin.Lineage == digest(lineage) {
			return origin
		}
	}
	return nil
}

func (a *player) saysUnknown() *player {
	a.originOf("work").Unknown = true
	a.statement.Extensions = []receipt.Extension{evidence.EarlierUnknown()}
	return a
}

var originBreaches = []breachCase{
	{OriginFirst, "none", func(s *story) entry.Entry { a := open(s); s.drop(s.originOf("work")); return a.attempt }},
	{OriginFirst, "of another job", func(s *story) entry.Entry { a := open(s); s.originOf("work").Job = jobID("b"); return a.attempt }},
	{OriginFirst, "of another lineage", func(s *story) entry.Entry {
		a := open(s)
		s.originOf("work").Lineage = digest("other")
		return a.attempt
	}},
	{OriginFirst, "a second, to forget what was unknown", func(s *story) entry.Entry {
		a := s.approved("a", "x").saysUnknown()
		s.add(&entry.Origin{Head: a.head, Lineage: digest("work")})
		return s.entries[len(s.entries)-1]
	}},
	{UnknownShown, "in a later round", func(s *story) entry.Entry { s.rejected("a", "x").saysUnknown(); return s.approved("b", "y").statement }},
	{UnknownShown, "in a restatement", func(s *story) entry.Entry { return s.approved("a", "x").saysUnknown().restated("b").statement }},
}

func TestSuccessorCannotSayThatNothingCameBefore(t *testing.T) {
	old := logOf(t, newStory())
	s := newStory()
	s.add(&entry.Succession{Key: old.Key(), Checkpoint: base64.StdEncoding.EncodeToString(old.reader().Checkpoint().Signed)})
	a := s.approved("a", "x")
	wantBroken(t, logOf(t, s).audit(), OriginFirst)
	a.saysUnknown()
	wantPassed(t, logOf(t, s).audit())
}
