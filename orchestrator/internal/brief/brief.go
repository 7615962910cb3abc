// Package brief words what a model reviewer is told, and cuts the diff into
// the pages that it must read.
package brief

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/packets"
)

//go:embed instructions.txt
var standingInstructions string

// maxListBytes bounds each list in the prompt. The diff is never cut.
const maxListBytes = 16 << 10

// Instructions returns the standing instructions followed by the operator's.
func Instructions(operators string) string {
	if operators == "" {
		return standingInstructions
	}
	return standingInstructions + "\nFrom the operator who runs this review\n" + operators + "\n"
}

// Brief is the material for one review.
type Brief struct {
	Pages   []Page
	changes []packets.Change
	// Marker fences untrusted text. It comes from the packet's digest, which
	// nothing inside the packet can contain.
	Marker string
	// Tested is nil until the candidate's tests have run.
	Tested *Tested
}

// New prepares the brief for a packet whose change.diff is diff. pageBytes is 0 for
// the usual.
func New(packet *packets.Packet, diff string, pageBytes int) *Brief {
	b := &Brief{changes: packet.Manifest.Changes, Marker: Marker(packet)}
	pieces := cut(diff, cmp.Or(pageBytes, PageBytes))
	var offset int64
	for i, piece := range pieces {
		end := offset + int64(len(piece))
		b.Pages = append(b.Pages, Page{offset, end, b.fence(fmt.Sprintf("diff page %d of %d", i+1, len(pieces)), piece)})
		offset = end
	}
	return b
}

// Prompt returns the first message. checked are the findings of the checks
// host, and earlier those of the lineage's last revise or reject.
func (b *Brief) Prompt(checked, earlier []review.Finding) string {
	parts := []string{"Review this change. These files changed:", b.fence("changed files", list(b.changes, describeChange))}
	if len(checked) > 0 {
		parts = append(parts, "Fixed rules flagged the following. They are reported already; weigh them, and do not repeat them.",
			b.fence("flagged", list(checked, describeFinding)))
	}
	if len(earlier) > 0 {
		parts = append(parts, fmt.Sprintf("An earlier version was sent back with these findings (in full in %s/%s). Report any that still hold.",
			review.ContextDir, review.EarlierFindingsFile), b.fence("earlier findings", list(earlier, describeFinding)))
	}
	parts = append(parts, b.aboutTests()...)
	if len(b.Pages) == 1 {
		parts = append(parts, "This is the whole diff:", b.Pages[0].Text)
	} else {
		parts = append(parts, fmt.Sprintf("The diff has %d pages. Read them all with %s; ask for all of them in one turn.",
			len(b.Pages), review.ReadDiff))
	}
	return strings.Join(parts, "\n\n")
}

// LeastRequests returns the sizes of the fewest and smallest requests in which
// a model can read the whole diff, given that of the first.
func (b *Brief) LeastRequests(first int64) []int64 {
	sizes := []int64{first}
	if len(b.Pages) > 1 {
		sizes = append(sizes, sizes[0])
		for _, page := range b.Pages {
			sizes[1] += encodedSize(page.Text)
		}
	}
	return sizes
}

func encodedSize(text string) int64 {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return int64(len(encoded))
}

// FilesOn lists the changed files that have text on any of the given pages,
// which count from 1.
func (b *Brief) FilesOn(pages []int) []string {
	var paths []string
	for _, change := range b.changes {
		for _, number := range pages {
			if page := b.Pages[number-1]; change.DiffOffset < page.End && change.DiffOffset+change.DiffSize > page.Start {
				paths = append(paths, change.Path)
				break
			}
		}
	}
	return paths
}

func (b *Brief) fence(title, text string) string {
	return fmt.Sprintf("<<<%s %s\n%s\n%s>>>", b.Marker, title, strings.TrimSuffix(text, "\n"), b.Marker)
}

func list[Item any](items []Item, describe func(Item) string) string {
	var out strings.Builder
	for i, item := range items {
		if out.Len() >= maxListBytes {
			fmt.Fprintf(&out, "and %d more\n", len(items)-i)
			break
		}
		out.WriteString(safetext.Line(safetext.Clip(describe(item), 1000)) + "\n")
	}
	return out.String()
}

func describeChange(c packets.Change) string {
	line := fmt.Sprintf("%s %s (+%d -%d)", c.Status, c.Path, c.Added, c.Removed)
	if c.Coverage != packets.Shown {
		line += ", not shown: " + c.Reason
	}
	return line
}

func describeFinding(f review.Finding) string {
	return fmt.Sprintf("%s %s:%d: %s", f.Severity, f.Path, f.Line, f.Message)
}
