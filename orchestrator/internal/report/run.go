package report

import (
	"encoding/json"
	"fmt"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/orchestrator/internal/workcopy"
)

// Run is an author's attempt, and what became of its change.
type Run struct {
	wire.Ran
	Base string
	// Change is nil if none could be read out.
	Change *workcopy.Change
	// Branch and Commit are empty for an unfinished change. Patch is a path.
	Branch, Commit, Patch string
	Notes                 []string
	Review                *Report
}

// Finished reports whether the agent came to its own end.
func (r Run) Finished() bool { return r.Outcome == string(entry.RunFinished) }

// Changed reports whether there is anything for a patch.
func (r Run) Changed() bool { return len(r.change().Files) > 0 }

func (r Run) change() *workcopy.Change {
	if r.Change == nil {
		return &workcopy.Change{}
	}
	return r.Change
}

// runJSON is what `run --json` prints. Fields may be added, never changed.
type runJSON struct {
	wire.Ran
	Finished    bool            `json:"finished"`
	Base        string          `json:"base"`
	Content     string          `json:"content"`
	Branch      string          `json:"branch"`
	Commit      string          `json:"commit"`
	Patch       string          `json:"patch"`
	Files       []runFileJSON   `json:"files"`
	Dropped     []workcopy.Note `json:"dropped"`
	MoreDropped int             `json:"more_dropped"`
	Notes       []string        `json:"notes"`
	Review      json.RawMessage `json:"review,omitempty"`
}

type runFileJSON struct {
	Path   string `json:"path"`
	Status string `json:"status"`
}

// JSON renders the run for programs. No list in it is null.
func (r Run) JSON() (_ []byte, err error) {
	c := r.change()
	out := runJSON{
		Ran: r.Ran, Finished: r.Finished(), Base: r.Base, Branch: r.Branch, Commit: r.Commit, Patch: r.Patch,
		Files: []runFileJSON{}, Dropped: notNil(c.Dropped), MoreDropped: c.MoreDropped, Notes: notNil(r.Notes),
	}
	for _, f := range c.Files {
		out.Content, out.Files = c.Content, append(out.Files, runFileJSON{f.Path, statusOf(f)})
	}
	if r.Review != nil {
		if out.Review, err = r.Review.JSON(); err != nil {
			return nil, err
		}
	}
	return safetext.JSON(out)
}

func statusOf(f edit.File) string {
	switch {
	case f.Old == "":
		return "added"
	case f.New == "":
		return "deleted"
	}
	return "modified"
}

// Terminal renders the run, and then its review. Untrusted text is always indented.
func (r Run) Terminal(colour bool) []byte {
	t, c := &terminal{colour: colour}, r.change()
	style, headline := green, "finished, "+evidence.Count(len(c.Files), "file")+" changed"
	if !r.Finished() {
		style, headline = yellow, "UNFINISHED ("+safetext.Line(r.Outcome)+")"
	}
	t.line(t.paint(bold, "Run: ") + t.paint(style, headline))
	for _, note := range r.Notes {
		t.line("Note: " + safetext.Line(note))
	}
	t.line("")
	for _, f := range []fact{
		{"Author", evidence.Author{Run: r.ID, Host: r.Host, Model: r.Model}.String() + fmt.Sprintf(", ledger entry %d", r.Entry)},
		{"Why", r.Detail},
		{"From", short(r.Base)},
		{"Sandbox", probesPassed(r.Probes)},
		{"Spend", fmt.Sprintf("%d tokens", r.Tokens)},
		{"Branch", r.Branch},
		{"Patch", r.Patch},
	} {
		if f.text != "" {
			t.fact(f.label, f.text)
		}
	}
	if r.Words != "" {
		t.heading("The agent's last words, which nobody has checked")
		t.quote("  ", r.Words)
	}
	var files, dropped []string
	for _, f := range c.Files {
		files = append(files, f.Path+"  ("+statusOf(f)+")")
	}
	for _, note := range c.Dropped {
		dropped = append(dropped, note.Path+"  ("+note.Why+")")
	}
	t.list("Left out of the change", dropped, c.MoreDropped)
	if r.Review != nil { // It lists the files, and says what is next.
		t.line("")
		return append(t.Bytes(), r.Review.Terminal(colour)...)
	}
	t.list("Files changed", files, 0)
	t.line("\n" + t.paint(bold, "Next: ") + safetext.Line(r.next()))
	return t.Bytes()
}

func (t *terminal) list(title string, items []string, more int) {
	if len(items) == 0 {
		return
	}
	t.heading(title)
	shown := min(len(items), maxTerminalFiles)
	for _, item := range items[:shown] {
		t.line("  " + safetext.Line(item))
	}
	if more += len(items) - shown; more > 0 {
		t.line(fmt.Sprintf("  and %d more", more))
	}
}

func (r Run) next() string {
	switch {
	case r.Branch != "":
		return "Nobody has reviewed this change: sequester review " + safetext.ShellWord(short(r.Base)+".."+r.Branch)
	case r.Patch != "" && !r.Finished():
		return "The patch is what the agent had done when it stopped. Read it before you use any of it."
	case r.Patch != "":
		return "Read the patch, and put it on a branch with git am --keep-cr."
	case r.Change == nil:
		return "Nothing was read out. Cure the cause above, and run again."
	case r.Changed():
		return "The change could not be saved."
	}
	return "Nothing was changed, so there is no branch, patch or review."
}
