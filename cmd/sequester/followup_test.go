package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
)

func TestLaterReviewTellsWhichFindingsAreFixed(t *testing.T) {
	w := newWorld(t)
	remark := func(line int, quote, message string) string {
		return fmt.Sprintf(`{"path":"add.py","line":%d,"quote":%q,"severity":"major","message":%q}`, line, quote, message)
	}
	w.commit("add.py", "def add(a, b):\n    mended()\n    stays()\n    ignored()\n    moved()\n    requests.get('https://example.com/x')\n")
	w.model(submits(submission("revise",
		remark(2, "mended()", "mended"), remark(3, "stays()", "stays"), remark(4, "ignored()", "ignored"),
		remark(5, "moved()", "moved"), remark(2, "imagined()", "imagined"), remark(2, "return a + b", "removed"))))
	w.startReview().concludes(1, "revise", "not_approved")

	w.repo.Write("other.py", "moved()\n")
	w.commit("add.py", "def add(a, b):\n    ignored()\n    stays()\n    return a + b\n")
	w.model(submits(submission("revise", remark(3, "stays()", "in other words"))))
	var later struct {
		FollowUps []struct{ Message, Rule, Fate string } `json:"follow_ups"`
	}
	w.must(json.Unmarshal([]byte(w.startReview().exits(1)), &later))
	got := map[string]string{}
	for _, f := range later.FollowUps {
		if f.Rule != "" {
			f.Message = f.Rule
		}
		got[f.Message] = f.Fate
	}
	want := map[string]string{
		"mended": "fixed", "removed": "fixed", "network": "fixed", "stays": "open",
		"ignored": "unconfirmed", "moved": "unconfirmed", "imagined": "unconfirmed",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	out := t.TempDir()
	w.wantIn(w.run(1, "review", "--host", "builtin", "--out", out), "Earlier findings: 3 of 7 fixed", "fixed add.py:2  mended")
	w.wantIn(w.read(out, "report.md"), "`open` at `add.py:3`: `stays`")
}
