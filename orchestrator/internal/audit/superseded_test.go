package audit

import (
	"errors"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// lastReceipt is the receipt of the log's last entry.
func (l *testLog) lastReceipt() *receipt.Receipt {
	return must(l.trust.Verify(must(l.Receipt(l.Size() - 1))(l.t)))(l.t)
}

func TestLaterObjectionSupersedesAReceipt(t *testing.T) {
	unknown := func(content string) *raw { return &raw{"sequester/later/v1\ncontent " + digest(content) + "\n"} }
	for name, c := range map[string]struct {
		then func(*story)
		why  string
	}{
		"nothing":              {func(*story) {}, ""},
		"another approve":      {func(s *story) { s.approved("b", "x").released() }, ""},
		"other content":        {func(s *story) { s.rejected("b", "y"); s.abandoned("c", "y"); s.add(unknown("y")) }, ""},
		"a fault":              {func(s *story) { open(s).ends(incomplete, entry.Fault, cancelled) }, ""},
		"revise by the checks": {func(s *story) { s.checks("b", "x").ends(revise, entry.Uncounted, "blocker_stands") }, ""},
		"open reject":          {func(s *story) { open(s).says(reject) }, "entry 11, on the same content, is a model's reject"},
		"open revise":          {func(s *story) { open(s).says(revise) }, "model's revise"},
		"blocker":              {func(s *story) { open(s).says(approve).Blocker = true }, "blocker"},
		"statement":            {func(s *story) { open(s).ends(revise, entry.Spent, "not_approved") }, "verdict revise of attempt 2"},
		"abandoned":            {func(s *story) { s.abandoned("b", "x") }, "cancelled"},
		"unknown type":         {func(s *story) { s.add(unknown("x")) }, "sequester/later/v1"},
		"malformed":            {func(s *story) { s.add(&raw{"sequester/submission/v1\ncontent " + digest("x") + "\n"}) }, "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStory()
			s.approved("first", "x")
			log := logOf(t, s)
			proven := log.lastReceipt()
			c.then(s)
			why := must(Superseded(t.Context(), log.write(s).reader(), proven))(t)
			if !strings.Contains(why, c.why) || (why == "") != (c.why == "") {
				t.Errorf("got %q, want %q", why, c.why)
			}
		})
	}
}

func TestOnlyTheReceiptsOwnHistoryCanVouchForIt(t *testing.T) {
	one, other, common := forked(t)
	proven := one.lastReceipt()
	for name, r := range map[string]*tiles.Reader{
		"fork":     other.reader(),
		"shorter":  must(tiles.NewReader(t.Context(), common, one.trust))(t),
		"stranger": openLog(t, t.TempDir()).reader(),
	} {
		if why, err := Superseded(t.Context(), r, proven); !errors.Is(err, tiles.ErrConflict) {
			t.Errorf("%s: %q, %v", name, why, err)
		}
	}
}
