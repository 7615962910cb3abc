package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOpenJobsAreNotHeldInMemory(t *testing.T) {
	s, p := newStory(), newAuditor(t, Options{}).replay
	p.limit = 16 << 10
	var first *player
	for i := range 1000 {
		if a := s.reserve(fmt.Sprint(i), fmt.Sprint(i), fmt.Sprint(i)); i == 0 {
			first = a
		}
	}
	first.says(approve)
	first.ends(approve, "authorized")
	s.reserve("late", "1", "1")
	for i, e := range s.entries {
		if i%500 == 0 { // Have the records come back from files, not from Pebble's own memory.
			must(0, p.db.Flush())(t)
		}
		if must(0, p.take(encode(t, e)))(t); len(p.held) > 200 {
			t.Fatalf("%d records are held", len(p.held))
		}
	}
	if p.totals.Open != 1000 || !slices.Equal(rulesOf(p.violations), []Rule{OneAtATime}) {
		t.Errorf("%+v, %+v", p.totals, p.violations)
	}
}

func TestScratchIsRemovedAfterAnAuditAndAfterAKill(t *testing.T) {
	dir := t.TempDir()
	scratches := func() []string { return must(filepath.Glob(filepath.Join(dir, scratchPrefix+"*")))(t) }
	must(0, os.MkdirAll(filepath.Join(dir, scratchPrefix+"killed", "inside"), 0o700))(t)
	running := newAuditor(t, Options{Dir: dir})
	must(New(t.Context(), Options{Dir: dir}))(t).Close()
	if left := scratches(); len(left) != 1 || left[0] != running.scratchDir.Name() {
		t.Errorf("left %q", left)
	}
}

func TestScratchThatCannotBeWrittenEndsTheAudit(t *testing.T) {
	s := newStory()
	s.approved("a", "x")
	log, a := logOf(t, s), newAuditor(t, Options{})
	must(0, os.RemoveAll(a.scratchDir.Name()))(t)
	a.replay.contents.at("any")
	a.replay.spill()
	a.replay.await(a.replay.db.Flush) // Pebble alone would wait for ever.
	if r, err := a.Check(t.Context(), log, log.trust); err == nil || !strings.Contains(err.Error(), "scratch") {
		t.Errorf("%+v, %v", r, err)
	}
}
