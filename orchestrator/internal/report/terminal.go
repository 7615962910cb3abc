package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
)

// The terminal lists this many files and findings; the Markdown has them all.
const (
	maxTerminalFiles    = 25
	maxTerminalFindings = 50
)

// The parameters of ANSI's "select graphic rendition".
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

type terminal struct {
	bytes.Buffer
	colour bool
}

// Terminal renders the report as plain text. Untrusted text is always indented,
// so it cannot pose as a line of ours.
func (r Report) Terminal(colour bool) []byte {
	t := &terminal{colour: colour}
	t.line(t.paint(bold, "Verdict: ") + t.paint(r.verdictColour(), r.headline()))
	for _, note := range r.Notes {
		t.line("Note: " + safetext.Line(note))
	}
	t.line("")
	for _, f := range r.overview() {
		t.fact(f.label, f.text)
	}
	if summary := r.summary(); summary != "" {
		t.heading("The model's summary")
		t.quote("  ", summary)
	}
	t.seats(r)
	t.files(r)
	t.findings(r)
	t.followUps(r.followUps())
	t.testOutput(r)
	if reasons := r.shownReasons(); len(reasons) > 0 {
		t.heading("Why it does not authorize")
		for _, reason := range reasons {
			t.line("  " + safetext.Line(reason.String()))
			for _, cure := range reason.Cure {
				t.line("    " + safetext.Line(cure))
			}
		}
	}
	t.heading("Receipt")
	t.line(safetext.Line(fmt.Sprintf("  job %s, ledger entry %d: %s", r.Job, r.Index, r.ReceiptPath)))
	t.line(safetext.Line("  sequester verify " + safetext.ShellWord(r.ReceiptPath) + " --key " + safetext.ShellWord(r.Key)))
	t.line("\n" + t.paint(bold, "Next: ") + r.next())
	return t.Bytes()
}

func (t *terminal) files(r Report) {
	t.heading("Files changed")
	for i, change := range r.Packet.Changes {
		if i == maxTerminalFiles {
			t.line(fmt.Sprintf("  and %d more; --out writes the whole report", len(r.Packet.Changes)-i))
			break
		}
		path, detail := describeChange(change)
		t.line("  " + safetext.Line(path) + "  " + t.paint(faint, safetext.Line("("+detail+")")))
	}
}

func (t *terminal) findings(r Report) {
	findings := r.Findings()
	if len(findings) == 0 {
		return
	}
	t.heading("Findings")
	for i, f := range findings {
		if i == maxTerminalFindings {
			t.line(fmt.Sprintf("  and %d more; --out writes the whole report", len(findings)-i))
			break
		}
		severity := t.paint(severityColour(f.Severity), safetext.Line(string(f.Severity)))
		t.line("  " + severity + " " + safetext.Line(place(f)) + "  " + t.paint(faint, safetext.Line("("+origin(f)+")")))
		for _, line := range safetext.Lines(f.Message) {
			t.line("    " + line)
		}
		t.quote("    ", strings.TrimSpace(f.Quote))
	}
}

func (t *terminal) quote(indent, text string) {
	for _, line := range safetext.Lines(text) {
		t.line(indent + t.paint(faint, "|") + " " + line)
	}
}

func (t *terminal) fact(label, text string) {
	t.line(fmt.Sprintf("  %-17s %s", label, safetext.Line(text)))
}

func (t *terminal) heading(title string) { t.line("\n" + t.paint(bold, title)) }

func (t *terminal) line(text string) { t.WriteString(text + "\n") }

func (t *terminal) paint(style, text string) string {
	if !t.colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (r Report) verdictColour() string {
	switch {
	case r.Passes():
		return green
	case r.Verdict == receipt.Revise || r.Verdict == receipt.Reject:
		return red
	}
	return yellow
}

func severityColour(severity review.Severity) string {
	switch severity {
	case review.Blocker:
		return red
	case review.Major:
		return yellow
	}
	return bold
}
