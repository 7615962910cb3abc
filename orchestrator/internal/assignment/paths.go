package assignment

import (
	"fmt"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/packets"
)

// maxFindings are given. The last of them counts the rest.
const maxFindings = 100

// Outside returns a blocker for each change that touches a path which the author may
// not change. A rename touches two.
func (a *Assignment) Outside(changes []packets.Change) ([]review.Finding, error) {
	allowed, err := packets.MatchPaths(a.Paths)
	if err != nil {
		return nil, err
	}
	var findings []review.Finding
	for _, c := range changes {
		finding := review.Finding{Path: c.Path, Severity: review.Blocker, Rule: review.RuleOutsidePaths}
		switch {
		case !allowed(c.Path):
			finding.Message = fmt.Sprintf("%s, though the assignment does not let the author change this path", c.Status)
		case c.OldPath != "" && !allowed(c.OldPath):
			finding.Message = fmt.Sprintf("renamed from %s, which the assignment does not let the author change", c.OldPath)
		default:
			continue
		}
		findings = append(findings, finding)
	}
	if more := len(findings) - maxFindings; more > 0 {
		findings = findings[:maxFindings]
		findings[maxFindings-1].Message += fmt.Sprintf("; and %d more changes like it", more)
	}
	return findings, nil
}

// PathsOf returns patterns that allow exactly the paths of these changes.
func PathsOf(changes []packets.Change) []string {
	var patterns []string
	for _, c := range changes {
		if c.OldPath != "" {
			patterns = append(patterns, packets.ExcusePattern(c.OldPath))
		}
		patterns = append(patterns, packets.ExcusePattern(c.Path))
	}
	return patterns
}
