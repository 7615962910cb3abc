package workcopy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/packets"
)

const (
	maxNotes   = 1000
	maxMessage = 64 << 10
)

// Change is what an agent made of a commit. With no Files it made nothing.
type Change struct {
	Base, Tree string // the commit that it started from, and the tree that it made
	Content    string // the digest that a review of the change computes
	Files      []edit.File
	// Dropped is what the agent wrote that the change leaves out, and MoreDropped counts
	// what is left out of that list.
	Dropped     []Note
	MoreDropped int
}

// CheckBranch says why Commit would refuse a branch's name, so that a caller can ask before the agent starts.
func CheckBranch(ctx context.Context, repoDir, branch string) error {
	return packets.CheckNewBranch(ctx, repoDir, branch)
}

// Commit puts the change on a new branch of the repository at repoDir, and returns the commit
// and its patch. With no branch it writes nothing there. The message may be any text.
//
// The change may have come over a network, so it is vetted and digested once more.
func (c *Change) Commit(ctx context.Context, repoDir, branch, message string) (commit string, patch []byte, err error) {
	if len(c.Files) == 0 {
		return "", nil, errors.New("commit the change: it is empty")
	}
	candidate, err := packets.OpenCommit(ctx, repoDir, c.Base)
	if err != nil {
		return "", nil, err
	}
	defer candidate.Close()
	base := outline{}
	if err := candidate.Outline(ctx, func(s edit.Source) error { base.add(s); return nil }); err != nil {
		return "", nil, err
	}
	_, faults, err := vet(base, c.Files)
	if err != nil {
		return "", nil, err
	}
	if len(faults) > 0 {
		path := slices.Min(slices.Collect(maps.Keys(faults)))
		return "", nil, problem.Refused("the change may not hold %q: %s", path, faults[path])
	}
	result, err := candidate.Amend(ctx, c.Files)
	if err != nil {
		return "", nil, err
	}
	if result.Tree != c.Tree || result.Content != c.Content || !slices.EqualFunc(result.Files, c.Files, sameBlobs) {
		return "", nil, problem.Refused("the change's files do not give the tree and the digest that it names")
	}
	return candidate.CommitAmended(ctx, result, branch, defuse(message))
}

func sameBlobs(a, b edit.File) bool { return a.Path == b.Path && a.Old == b.Old && a.New == b.New }

// defuse returns a printable message that stays a message in a mail: "git am", "git apply"
// and patch would take some lines for a diff, a header or the start of another mail.
func defuse(message string) string {
	lines := safetext.Lines(safetext.Clip(cmp.Or(strings.TrimSpace(message), "Change by an agent"), maxMessage))
	starts := []string{"---", "+++", "***", "@@", "diff ", "index:", "from ", ">from ", "from:", "subject:", "date:", "[patch"}
	for i, line := range lines {
		bare := strings.ToLower(strings.TrimLeft(line, " X")) // Patch skips such an indent.
		if slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(bare, start) }) {
			lines[i] = "| " + line
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
