package audit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// Superseded says which later entry of the log stands against a receipt's content,
// or returns "" if none does. If the log is not the receipt's own, or does not
// extend its checkpoint, the error wraps [tiles.ErrConflict].
func Superseded(ctx context.Context, r *tiles.Reader, proven *receipt.Receipt) (why string, err error) {
	if is, wanted := r.Checkpoint().Origin, proven.Checkpoint.Origin; is != wanted {
		return "", fmt.Errorf("%w: it is %q, and the receipt is of %q", tiles.ErrConflict, is, wanted)
	}
	if err := r.Extends(ctx, proven.Checkpoint); err != nil {
		return "", err
	}
	contentLine := []byte("\ncontent " + proven.Statement.Content + "\n")
	var previous []byte
	var panel laterPanel
	for e, err := range r.Entries(ctx, proven.Index+1) {
		if err != nil {
			return "", err
		}
		if bytes.Contains(e.Data, contentLine) {
			if why = objectionIn(e.Data, previous, proven.Statement.Basis); why != "" {
				why = fmt.Sprintf("entry %d, on the same content, %s", e.Index, why)
			}
			if why = panel.weigh(e.Data, previous, why); why != "" {
				return why, nil
			}
		}
		previous = e.Data
	}
	return panel.dissent, nil
}

// objectionIn says how an entry stands against the content that it names. The
// entry before a statement tells how its attempt ended.
func objectionIn(data, previous []byte, basis receipt.Basis) string {
	parsed, err := entry.Parse(data)
	if err != nil {
		return "cannot be read"
	}
	switch e := parsed.(type) {
	case *entry.Unknown:
		return fmt.Sprintf("is a %s, which only a newer sequester can judge", e.Type())
	case *entry.Ruling:
		if e.Choice != entry.Keep {
			return fmt.Sprintf("is an %s's decision to %s it", e.Role, e.Choice)
		}
	case *entry.Submission:
		if e.Objects() {
			return fmt.Sprintf("is a model's %s", e.Verdict)
		}
		if e.Blocker {
			return "is a model's answer with a blocker"
		}
	case *entry.Verdict:
		before, _ := entry.Parse(previous)
		if e.Attempt > 0 && objects(e.Verdict) && !isOldNews(before, e.Statement, basis) {
			return fmt.Sprintf("is the verdict %s of attempt %d", e.Verdict, e.Attempt)
		}
		if end, ok := before.(*entry.End); ok && end.Ending == entry.Abandoned {
			return fmt.Sprintf("ends attempt %d, which was cancelled after the model had begun to answer", e.Attempt)
		}
	}
	return ""
}

// isOldNews reports whether a revise or reject adds no model's objection: it came from
// the checks alone, is an owner's word on an earlier verdict, or says again what the
// owner of a receipt with this basis has lifted.
func isOldNews(before entry.Entry, s receipt.Statement, basis receipt.Basis) bool {
	switch e := before.(type) {
	case *entry.End:
		byChecks := s.Verdict == receipt.Revise && slices.Contains(e.Reasons, "blocker_stands") && !slices.Contains(e.Reasons, "not_approved")
		return byChecks || e.Restates != "" && basis == receipt.BasisOwner
	case *entry.Release, *entry.Ruling:
		return s.Basis == receipt.BasisOwner
	}
	return false
}

// laterPanel holds back the objections of a panel's members until it is known
// whether they were outvoted. One attempt runs on a content at a time, so a log that
// overlaps two panels only has more of its objections count.
type laterPanel struct {
	job     string
	seats   []string
	dissent string
}

// weigh takes an entry that names the content, and why it would stand against it. It
// returns what does stand so far.
func (p *laterPanel) weigh(data, previous []byte, why string) string {
	parsed, _ := entry.Parse(data)
	switch e := parsed.(type) {
	case *entry.Seat:
		if p.job == "" || p.job == e.Panel && len(p.seats) < entry.MaxSeats {
			p.job, p.seats = e.Panel, append(p.seats, e.Job)
		}
	case *entry.Submission:
		if !e.Blocker && slices.Contains(p.seats, e.Job) {
			p.dissent = cmp.Or(p.dissent, why)
			return ""
		}
	case *entry.Verdict:
		before, _ := entry.Parse(previous)
		if end, ok := before.(*entry.End); ok && end.Job == p.job {
			if e.Verdict != receipt.Approve {
				why = cmp.Or(p.dissent, why)
			}
			*p = laterPanel{}
		}
	}
	return why
}

func objects(v receipt.Verdict) bool { return v == receipt.Revise || v == receipt.Reject }
