package main

import (
	"bufio"
	"encoding/json"

	"github.com/sequester/sequester/orchestrator"
)

const auditFormat = "sequester/audit/v1"

// auditJSON prints one object, job by job, or else one event to a line.
type auditJSON struct {
	out   *bufio.Writer
	lines bool
	begun bool
}

// auditEvent has one member besides its format.
type auditEvent struct {
	Format      string                    `json:"format"`
	Job         *orchestrator.AuditedJob  `json:"job,omitempty"`
	Report      *orchestrator.AuditReport `json:"report,omitempty"`
	Unreachable string                    `json:"unreachable,omitempty"`
}

func (p *auditJSON) job(job orchestrator.AuditedJob) error {
	if p.lines {
		return p.event(auditEvent{Job: &job})
	}
	line, err := json.Marshal(job) // A job holds only digests, numbers and plain words.
	if err != nil {
		return err
	}
	separator := ",\n    "
	if p.begin() {
		separator = "\n    "
	}
	_, err = p.out.WriteString(separator + string(line))
	return err
}

// begin opens the object and its list of jobs, and reports whether it had to.
func (p *auditJSON) begin() bool {
	if p.begun {
		return false
	}
	p.begun = true
	_, _ = p.out.WriteString("{\n  \"format\": \"" + auditFormat + "\",\n  \"jobs\": [") // The next write repeats a failure.
	return true
}

func (p *auditJSON) report(report *orchestrator.AuditReport) error {
	if p.lines {
		return p.event(auditEvent{Report: report})
	}
	object, err := encodeJSON(report)
	if err != nil {
		return err
	}
	closing := "\n  ],"
	if p.begin() {
		closing = "],"
	}
	_, err = p.out.WriteString(closing + string(object[len("{"):]))
	return err
}

func (p *auditJSON) outage(cause error) error { return p.event(auditEvent{Unreachable: cause.Error()}) }

func (p *auditJSON) event(event auditEvent) error {
	event.Format = auditFormat
	if err := writeJSONLine(p.out, &event); err != nil || event.Job != nil { // A report follows the jobs.
		return err
	}
	return p.out.Flush()
}
