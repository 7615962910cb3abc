package main

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

// auditText prints the jobs under their commits, and the outcome last, where it
// stays in sight.
type auditText struct {
	out    *bufio.Writer
	commit string // as asked for
	under  string // the commit whose heading was printed last
	listed bool   // any job
	told   bool   // a report
}

// line leaves a failed write to the next one that is checked.
func (p *auditText) line(format string, args ...any) {
	_, _ = p.out.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *auditText) job(job orchestrator.AuditedJob) error {
	if job.Commit != p.under {
		p.under, p.listed = job.Commit, true
		p.line("commit %s", job.Commit)
	}
	// A job holds only digests, numbers and plain words.
	_, err := fmt.Fprintf(p.out, "  %s  job %s  entry %d  %s: %s\n",
		job.Time.Format(time.RFC3339), job.ID, job.Entry, auditedKind(job), auditedFate(job))
	return err
}

func auditedKind(job orchestrator.AuditedJob) string {
	kind := string(job.Kind)
	switch {
	case job.Choice != "":
		kind = fmt.Sprintf("%s by the %s", job.Choice, job.Role)
	case job.Artifact != "":
		kind += " of " + job.Artifact
	case job.Restates != "":
		kind += " of job " + job.Restates
	case job.Attempt > 0 && job.Host != "":
		kind = fmt.Sprintf("attempt %d, round %d, by %s", job.Attempt, job.Round, job.Host)
	}
	if job.Panel != nil {
		kind += auditedVotes(job)
	}
	if job.Worker != "" {
		kind += " on worker " + job.Worker
	}
	if job.Shares != "" && job.Shares != "commit" {
		kind += " (same " + job.Shares + ")"
	}
	return kind
}

func auditedVotes(job orchestrator.AuditedJob) string {
	var votes []string
	for _, seat := range job.Panel.Seats {
		votes = append(votes, seat.Host+" "+cmp.Or(string(seat.Vote), "no vote"))
	}
	return fmt.Sprintf(" (quorum %d of %d: %s)", job.Panel.Quorum, len(votes), strings.Join(votes, ", "))
}

func auditedFate(job orchestrator.AuditedJob) string {
	fate := string(job.Verdict)
	if job.Open {
		fate = "open"
	}
	if job.Submitted != "" && job.Submitted != job.Verdict {
		who := "the model"
		if job.Panel != nil {
			who = "a member"
		}
		fate += ", " + who + " said " + string(job.Submitted)
	}
	if job.Blocker {
		fate += ", with a blocker"
	}
	if job.Ending == "abandoned" {
		fate += ", abandoned"
	}
	switch {
	case job.SupersededBy > 0:
		return fmt.Sprintf("%s, superseded by entry %d", fate, job.SupersededBy)
	case job.Authorizes && job.Choice != "":
		return fate + ", authorizes by lifting " + strings.Join(job.Reasons, ", ")
	case job.Authorizes:
		return fate + ", authorizes"
	case len(job.Reasons) > 0:
		return fate + " (" + strings.Join(job.Reasons, ", ") + ")"
	}
	return fate
}

func (p *auditText) report(r *orchestrator.AuditReport) error {
	if p.commit != "" && !p.listed && !p.told && r.Totals.Entries > 0 {
		p.line("None of the judged entries names commit %s.", p.commit)
	}
	if p.under != "" {
		p.line("")
	}
	if !p.told && r.Origin != "" {
		p.describe(r)
	}
	p.under, p.told = "", true
	p.witnessing(r)
	p.violations(r)

	switch t := r.Totals; {
	case r.Outcome == orchestrator.AuditFailed && t.Entries < r.Size:
		p.line("Audit FAILED: %s; only %d of %s could be judged.", counted(t.Violations, "violation"), t.Entries, counted(r.Size, "entry"))
	case r.Outcome == orchestrator.AuditFailed:
		p.line("Audit FAILED: %s.", counted(t.Violations, "violation"))
	case r.Unknown != nil:
		p.line("Audit unfinished: entry %d is a %s, which this version does not know. Every rule holds before it.", r.Unknown.Entry, r.Unknown.Type)
		p.line("  hint: upgrade sequester to judge the rest")
	case r.Outcome == orchestrator.AuditUnfinished:
		p.line("Audit unfinished: every rule holds in %s, but none is witnessed.", counted(t.Entries, "entry"))
		p.line("  hint: ask the operator to have the log cosigned, and audit it again")
	default:
		p.line("Audit passed: every rule holds in %s.", counted(t.Entries, "entry"))
	}
	return p.out.Flush()
}

func (p *auditText) describe(r *orchestrator.AuditReport) {
	t := r.Totals
	p.line("Log        %s, %s", r.Origin, counted(r.Size, "entry"))
	switch {
	case r.Remembered != nil:
		p.line("History    it continues the %s of the last audit", counted(*r.Remembered, "entry"))
	case r.Outcome != orchestrator.AuditFailed:
		p.line("History    first audit; its checkpoint is now remembered")
	}
	if old := r.Predecessor; old != nil {
		p.line("Succeeds   %s at %s; earlier attempts, counts and objections are unknown", old.Origin, counted(old.Size, "entry"))
		if old.Seen > 0 {
			p.line("  note: an earlier audit saw %d entries of that log, which is more than its successor names", old.Seen)
		}
	}
	if t.Entries == 0 {
		return
	}
	p.line("Jobs       %d, of which %d by a model and %d open; %s, %s", t.Jobs, t.Attempts, t.Open, counted(t.Grants, "grant"), counted(t.Releases, "release"))
	p.line("Verdicts   %d approve (%d authorizing), %d revise, %d reject, %d incomplete, %d checked",
		t.Approve, t.Authorizing, t.Revise, t.Reject, t.Incomplete, t.Checked)
}

func (p *auditText) witnessing(r *orchestrator.AuditReport) {
	w := r.Witnessing
	if w == nil {
		return
	}
	reach, absent := "no checkpoint meets", "nobody"
	if w.Met {
		reach = fmt.Sprintf("the first %d of %s meet", w.Size, counted(r.Size, "entry"))
	}
	if len(w.Absent) > 0 {
		absent = strings.Join(w.Absent, ", ")
	}
	p.line("Witnessed  %s the quorum %s; absent: %s", reach, w.Quorum, absent)
}

func (p *auditText) violations(r *orchestrator.AuditReport) {
	for _, v := range r.Violations {
		if v.Entry != nil {
			p.line("Violation  %s, entry %d: %s", v.Rule, *v.Entry, v.Message)
		} else {
			p.line("Violation  %s: %s", v.Rule, v.Message)
		}
		for _, hint := range v.Hints {
			p.line("  hint: %s", hint)
		}
	}
	if more := r.Totals.Violations - uint64(len(r.Violations)); more > 0 {
		p.line("Violation  and %d more", more)
	}
}

func (p *auditText) outage(cause error) error {
	printNote("the log is unreachable, and will be tried again: " + cause.Error())
	return nil
}
