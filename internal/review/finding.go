// Package review is the vocabulary that Task Hosts and the orchestrator share:
// findings, the review tools, and where things are inside a sandbox.
package review

// Severity says how much a finding weighs. Only a Blocker changes a verdict.
type Severity string

// The severities, gravest first.
const (
	Blocker Severity = "blocker"
	Major   Severity = "major"
	Minor   Severity = "minor"
	Note    Severity = "note"
)

// Severities lists the severities, gravest first.
func Severities() []Severity { return []Severity{Blocker, Major, Minor, Note} }

// Rule names the check behind a finding. A model's findings have none.
type Rule string

// The rules of the checks host.
const (
	RuleSecret        Rule = "secret"
	RuleNetwork       Rule = "network"
	RuleBackgroundJob Rule = "background-job"
	RuleDependency    Rule = "dependency"
	RuleInstallScript Rule = "install-script"
	RuleCI            Rule = "ci-config"
	RuleAgentConfig   Rule = "agent-config"
	RuleHiddenUnicode Rule = "hidden-unicode"
	RuleExecutable    Rule = "new-executable"
	RuleUntested      Rule = "untested"
)

// RuleOutsidePaths is the rule of a change that its assignment does not allow.
const RuleOutsidePaths Rule = "outside-paths"

// Finding is one remark about the change. All of its text is untrusted.
type Finding struct {
	// Path is spelled as in the manifest.
	Path string `json:"path"`
	// Line counts from 1; 0 means the file as a whole.
	Line int `json:"line"`
	// Quote is text that starts on that line, as the packet has it.
	Quote    string   `json:"quote"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Rule     Rule     `json:"rule,omitempty"`
}
