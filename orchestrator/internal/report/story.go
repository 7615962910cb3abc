package report

import (
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Story says in words what each of a job's entries hides behind a commitment. Its
// keys are ledger indexes, and its text is not yet escaped.
func Story(e *evidence.Evidence) map[uint64]string {
	story := map[uint64]string{}
	if e.TestOutcome() != "" && e.Test.Entry > 0 {
		story[e.Test.Entry] = fmt.Sprintf("tests %s: %s", e.Test.Outcome, e.Test.Detail)
	}
	for _, c := range e.Calls {
		text := strings.TrimSpace(fmt.Sprintf("provider call %d %s %s", c.Number, c.Stage, c.Outcome))
		switch {
		case c.Detail != "":
			text += ": " + c.Detail
		case c.Outcome != "":
			text += fmt.Sprintf(": %d tokens in, %d out", c.InputTokens, c.OutputTokens)
		}
		story[c.Entry] = text
	}
	for _, d := range e.Decisions {
		text := fmt.Sprintf("gate %s %s %s", ruled(d.Allowed), d.Tool, safetext.Clip(d.Input, 120))
		if d.Rule != "" {
			text += ", by rule " + d.Rule
		}
		if !d.Allowed {
			text += ": " + d.Reason
		}
		story[d.Entry] = text
	}
	for _, r := range e.Results {
		story[r.Entry] = fmt.Sprintf("result of tool call %d", r.Decision)
	}
	for _, h := range e.Hooks {
		story[h.Entry] = describeHook(h)
	}
	for _, s := range e.Submissions {
		text := fmt.Sprintf("model submitted %q with %s", s.Verdict, evidence.Count(len(s.Findings), "finding"))
		if s.Flaw != "" {
			text += ", flawed: " + s.Flaw
		}
		story[s.Entry] = text
	}
	for _, m := range e.Members() {
		for index, text := range Story(m.Evidence) {
			story[index] = m.Name + ": " + text
		}
	}
	return story
}

func describeHook(h evidence.Hook) string {
	switch {
	case h.Moment == "":
		return "hook sent an event that could not be read"
	case h.Tool == "":
		return "hook at " + string(h.Moment)
	case h.Moment == review.Before:
		return fmt.Sprintf("hook before %s: %s", h.Tool, ruled(h.Allowed))
	}
	return "hook after " + h.Tool
}

func ruled(allowed bool) string {
	if allowed {
		return "allowed"
	}
	return "denied"
}
