package audit

import (
	"slices"

	"github.com/sequester/sequester/orchestrator/internal/entry"
)

const terminalAttached = "terminal_attached"

// terminalGrants is true of each whose terminal is still open.
func (p *replay) terminalGrants() table[bool] { return table[bool]{p.scratch, "G"} }

func (p *replay) terminal(e *entry.Terminal) {
	if p.terminalGrants().peek(e.Grant) != nil {
		p.violate(TerminalOnce, "grant %.12s opens a second terminal", e.Grant)
	}
	p.terminalGrants().put(e.Grant, new(true))
	if e.Job == "" {
		if !p.tenancies().peek(e.Identity).isAtWork() {
			p.violate(TerminalShown, "a terminal opens in %s, which is no open sandbox of a run or a bot", e.Identity)
		}
		return
	}
	j := p.running(e)
	if j == nil {
		return
	}
	if j.SeatOf != "" {
		j = p.jobs.find(j.SeatOf)
	}
	j.Attached = true
}

func (p *replay) terminalEnd(e *entry.TerminalEnd) {
	if open := p.terminalGrants().peek(e.Grant); open == nil || !*open {
		p.violate(TerminalOnce, "grant %.12s has no open terminal to end", e.Grant)
	}
	p.terminalGrants().put(e.Grant, new(false))
}

func (p *replay) checkTerminalShown(j *job, end *entry.End) {
	if j.Attached != slices.Contains(end.Reasons, terminalAttached) {
		p.violateAt(p.index-1, TerminalShown, "the reasons of job %s do not agree with whether it had a terminal", end.Job)
	}
}
