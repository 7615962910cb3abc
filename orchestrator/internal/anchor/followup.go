package anchor

import (
	"slices"
	"strings"

	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
)

// FollowUp says what became of earlier findings, given those of a finished review
// of the packet. A model's silence alone never makes a finding fixed.
func FollowUp(packet *packets.Packet, diff string, earlier, now []evidence.Finding) []evidence.FollowUp {
	var added []string
	for _, change := range packet.Manifest.Changes {
		lines, _ := packets.DiffLines([]byte(diff[change.DiffOffset : change.DiffOffset+change.DiffSize]))
		for _, line := range lines {
			if line.Op == '+' {
				added = append(added, line.Text)
			}
		}
	}
	addedText := squeeze(strings.Join(added, " "))

	followed := make([]evidence.FollowUp, len(earlier))
	for i, old := range earlier {
		followed[i] = evidence.FollowUp{Finding: old, Fate: evidence.Unconfirmed}
		switch {
		case slices.ContainsFunc(now, func(f evidence.Finding) bool { return repeats(f, old) }):
			followed[i].Fate = evidence.Open
		case isHidden(packet.Manifest, old.Path):
		case old.Rule != "", old.Anchored && isGone(load(packet, diff, old.Path), addedText, old):
			followed[i].Fate = evidence.Fixed
		}
	}
	return followed
}

// repeats leaves the line out of it, as lines move. A rule words its message from
// what it found, while a model may reword its own.
func repeats(f, old evidence.Finding) bool {
	if f.Rule != old.Rule {
		return false
	}
	sameQuote := squeeze(old.Quote) != "" && squeeze(f.Quote) == squeeze(old.Quote)
	return sameQuote || f.Path == old.Path && (f.Rule != "" || squeeze(f.Message) == squeeze(old.Message))
}

func isHidden(manifest *packets.Manifest, path string) bool {
	change, changed := findChange(manifest, path)
	return changed && change.Coverage != packets.Shown
}

// isGone also looks at all added text, so that moving a line does not fix it.
func isGone(f *file, addedText string, old evidence.Finding) bool {
	quote := squeeze(old.Quote)
	has := func(lines []string) bool { return strings.Contains(squeeze(strings.Join(lines, " ")), quote) }
	switch {
	case quote == "": // It is about a whole file.
		return !f.known
	case old.Removed:
		return has(f.lines) && !has(f.removed)
	}
	return !has(f.lines) && !strings.Contains(addedText, quote)
}
