package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

func (r Report) followUps() []evidence.FollowUp {
	if r.Earlier == nil {
		return nil
	}
	return r.Earlier.FollowUps
}

func followUpHeading(followed []evidence.FollowUp) string {
	fixed := 0
	for _, f := range followed {
		if f.Fate == evidence.Fixed {
			fixed++
		}
	}
	return fmt.Sprintf("Earlier findings: %d of %d fixed", fixed, len(followed))
}

func gist(f evidence.FollowUp) string {
	return safetext.Clip(strings.Join(strings.Fields(f.Message), " "), 160)
}

func (t *terminal) followUps(followed []evidence.FollowUp) {
	if len(followed) == 0 {
		return
	}
	t.heading(followUpHeading(followed))
	for _, f := range followed[:min(len(followed), maxTerminalFindings)] {
		colour := yellow
		if f.Fate == evidence.Fixed {
			colour = green
		}
		t.line("  " + t.paint(colour, safetext.Line(string(f.Fate))) + " " + safetext.Line(place(f.Finding)+"  "+gist(f)))
	}
}

func writeFollowUps(b *bytes.Buffer, followed []evidence.FollowUp) {
	if len(followed) == 0 {
		return
	}
	fmt.Fprintf(b, "\n## %s\n\n", followUpHeading(followed))
	for _, f := range followed {
		fmt.Fprintf(b, "- %s at %s: %s\n", code(string(f.Fate)), code(place(f.Finding)), code(gist(f)))
	}
}
