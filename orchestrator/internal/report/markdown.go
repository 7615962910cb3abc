package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/safetext"
)

// Markdown renders report.md. All untrusted text is in code spans and fences:
// forges turn even escaped text into links, images and mentions.
func (r Report) Markdown() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "# Verdict: %s\n\n", r.headline())
	for _, note := range r.Notes {
		fmt.Fprintf(&b, "Note: %s\n\n", code(note))
	}
	for _, f := range r.overview() {
		fmt.Fprintf(&b, "- **%s:** %s\n", f.label, code(f.text))
	}
	if summary := r.summary(); summary != "" {
		fmt.Fprintf(&b, "\n## The model's summary\n\n%s", fence(summary))
	}
	writeSeats(&b, r)

	b.WriteString("\n## Files changed\n\n")
	for _, change := range r.Packet.Changes {
		path, detail := describeChange(change)
		fmt.Fprintf(&b, "- %s: %s\n", code(path), code(detail))
	}

	b.WriteString("\n## Findings\n")
	findings := r.Findings()
	if len(findings) == 0 {
		b.WriteString("\nNone were reported.\n")
	}
	for _, f := range findings {
		fmt.Fprintf(&b, "\n**%s** at %s (%s): %s\n", f.Severity, code(place(f)), markedOrigin(f), code(strings.Join(strings.Fields(f.Message), " ")))
		if quote := strings.TrimSpace(f.Quote); quote != "" {
			b.WriteString("\n" + fence(quote))
		}
	}

	writeFollowUps(&b, r.followUps())

	writeTestOutput(&b, r)

	if reasons := r.shownReasons(); len(reasons) > 0 {
		b.WriteString("\n## Why it does not authorize\n")
		for _, reason := range reasons {
			fmt.Fprintf(&b, "\n%s\n", code(reason.String()))
			if len(reason.Cure) > 0 {
				b.WriteString("\n" + fence(strings.Join(reason.Cure, "\n")))
			}
		}
	}
	fmt.Fprintf(&b, "\n## Next\n\n%s\n\nJob %s is ledger entry %d under the key %s.\n", r.next(), code(r.Job), r.Index, code(r.Key))
	return b.Bytes()
}

func code(text string) string {
	text = safetext.Line(text)
	ticks := backticks(text, 1)
	if len(ticks) > 1 || strings.TrimSpace(text) == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

func fence(text string) string {
	ticks := backticks(text, 3)
	return ticks + "text\n" + strings.Join(safetext.Lines(text), "\n") + "\n" + ticks + "\n"
}

// backticks returns a run that is longer than any in text.
func backticks(text string, least int) string {
	run := 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
