package report

import (
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// authors names the runs that wrote the change, if the ledger knows of any.
func (r Report) authors() []fact {
	var each []string
	for _, a := range r.Authors {
		text := a.String()
		if !a.Whole {
			text += " (a part)"
		}
		if a.Outcome != string(entry.RunFinished) {
			text += " (unfinished)"
		}
		each = append(each, text)
	}
	if len(each) == 0 {
		return nil
	}
	return []fact{{"Author", evidence.Name(each)}}
}
