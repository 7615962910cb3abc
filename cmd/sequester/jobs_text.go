package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

// cell keeps a daemon's text to one short line.
func cell(text string) string { return cmp.Or(safetext.Clip(safetext.Line(text), 80), "-") }

func jobState(job orchestrator.Job) string {
	switch {
	case job.Result == nil:
		return string(job.State)
	case job.Result.Authorizes:
		return string(job.Result.Verdict) + ", authorizes"
	}
	return string(job.Result.Verdict)
}

func jobStep(job orchestrator.Job) string {
	if job.Step == "" {
		return jobState(job)
	}
	return jobState(job) + ": " + job.Step
}

func jobRows(jobs []orchestrator.Job) [][]string {
	rows := [][]string{{"JOB", "CREATED", "STATE", "SUBMITTER", "REPOSITORY", "LINEAGE", "COMMIT"}}
	for _, job := range jobs {
		row := []string{job.ID, localTime(job.Created), jobState(job), job.Submitter, job.Repository, job.Lineage, job.Commit[:min(len(job.Commit), 12)]}
		for i := range row {
			row[i] = cell(row[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func jobFacts(job orchestrator.Job) (text []byte) {
	add := func(label, value string) {
		if value != "" {
			text = fmt.Appendf(text, "%-11s %s\n", label, safetext.Line(value))
		}
	}
	when := func(label string, t time.Time) {
		if !t.IsZero() {
			add(label, t.Local().Format(time.DateTime+" MST"))
		}
	}
	add("Job", job.ID)
	add("State", strings.TrimSuffix(string(job.State)+": "+job.Step, ": "))
	add("Submitter", job.Submitter)
	add("Repository", job.Repository)
	add("Lineage", job.Lineage)
	add("Commit", job.Commit)
	add("Base", job.Base)
	add("Reviewer", job.Reviewer)
	add("Replaces", job.Replaces)
	add("Replaced by", job.ReplacedBy)
	when("Created", job.Created)
	when("Started", job.Started)
	when("Ended", job.Ended)
	if job.Error != nil {
		add("Error", job.Error.Detail)
		for _, hint := range job.Error.Hints {
			add("Hint", hint)
		}
	}
	return text
}

func printJobChange(job orchestrator.Job) error {
	return printLine(strings.Join([]string{time.Now().Format(time.TimeOnly), cell(job.ID), cell(job.Submitter), cell(job.Repository), cell(jobStep(job))}, "  "))
}
