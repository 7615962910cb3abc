package report

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
	Properties  struct {
		Job        string            `json:"job"`
		Verdict    receipt.Verdict   `json:"verdict"`
		Authorizes bool              `json:"authorizes"`
		Reasons    []string          `json:"reasons"`
		Summary    string            `json:"summary,omitempty"`
		Overview   map[string]string `json:"overview"`
		Changes    []packets.Change  `json:"changes"`
		Panel      *panelJSON        `json:"panel,omitempty"`
		Test       *testJSON         `json:"test,omitempty"`
		Next       string            `json:"next"`
	} `json:"properties"`
}

type sarifRule struct {
	ID string `json:"id"`
}

type sarifInvocation struct {
	ExecutionSuccessful bool `json:"executionSuccessful"`
}

type sarifResult struct {
	RuleID  string `json:"ruleId"`
	Level   string `json:"level"`
	Message struct {
		Text string `json:"text"`
	} `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

// SARIF renders report.sarif, in version 2.1.0. Any verdict short of a clean one
// is a result of its own, since a viewer shows no results as a pass.
func (r Report) SARIF() ([]byte, error) {
	run := sarifRun{
		Invocations: []sarifInvocation{{ExecutionSuccessful: r.Verdict != receipt.Incomplete}},
		Results:     []sarifResult{},
	}
	if !r.Passes() {
		run.Results = append(run.Results, r.result("verdict", "error", r.headline()+": "+strings.Join(r.reasonLines(), "; "), "", 0))
	}
	run.Results = append(run.Results, r.dissentResults()...)
	run.Results = append(run.Results, r.testResults()...)
	for _, f := range r.Findings() {
		run.Results = append(run.Results, r.findingResult(f))
	}

	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "Sequester", []sarifRule{}
	for _, result := range run.Results {
		if rule := (sarifRule{result.RuleID}); !slices.Contains(driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
	}
	p := &run.Properties
	p.Panel = r.panelJSON()
	p.Test = r.testJSON()
	p.Job, p.Verdict, p.Authorizes, p.Reasons = r.Job, r.Verdict, r.Authorizes, r.reasonLines()
	p.Summary, p.Changes, p.Next, p.Overview = r.summary(), r.Packet.Changes, r.next(), map[string]string{}
	for _, f := range r.overview() {
		p.Overview[f.label] = f.text
	}
	return safetext.JSON(sarifLog{
		Schema:  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		Version: "2.1.0", Runs: []sarifRun{run},
	})
}

// findingResult trusts a finding's place only as far as it was checked.
func (r Report) findingResult(f evidence.Finding) sarifResult {
	level := "note"
	switch f.Severity {
	case review.Blocker:
		level = "error"
	case review.Major:
		level = "warning"
	}
	if f.Anchored && !f.Removed {
		if f.Member != "" {
			f.Message += " (" + origin(f) + ")"
		}
		return r.result(ruleOf(f), level, f.Message, f.Path, f.Line)
	}
	return r.result(ruleOf(f), level, f.Message+" ("+place(f)+"; "+origin(f)+")", "", 0)
}

// result puts a result with no place of its own at the top of the first changed
// file, as forges drop results that have no location.
func (r Report) result(rule, level, text, path string, line int) sarifResult {
	result := sarifResult{RuleID: rule, Level: level}
	// In a SARIF message, brackets make links and braces make placeholders.
	result.Message.Text = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}").
		Replace(strings.Join(safetext.Lines(text), " "))
	if path == "" && len(r.Packet.Changes) > 0 {
		path = r.Packet.Changes[0].Path
	}
	if path != "" {
		var location sarifLocation
		location.Physical.Artifact.URI = (&url.URL{Path: path}).String()
		location.Physical.Region.StartLine = max(line, 1)
		result.Locations = []sarifLocation{location}
	}
	return result
}
