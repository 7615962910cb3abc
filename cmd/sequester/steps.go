package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/sequester/sequester/orchestrator"
)

// steps is the report of a command that works step by step. For people, each is printed as it ends.
type steps struct {
	OK    bool                    `json:"ok"`
	Steps []orchestrator.WireStep `json:"steps"`

	quiet     bool
	unprinted error
}

func (s *steps) add(step orchestrator.WireStep) {
	if s.Steps = append(s.Steps, step); s.quiet {
		return
	}
	label := "note"
	if step.Status == orchestrator.WireFail {
		label = "hint"
	}
	details := strings.Split(step.Detail, "\n") // A declaration's faults have a line each.
	lines := prefixed(fmt.Sprintf("%-5s %-9s ", step.Status, step.Name), details)
	s.unprinted = cmp.Or(s.unprinted, printLines(append(lines, prefixed(fmt.Sprintf("%15s %s: ", "", label), step.Notes)...)...))
}

// end returns the exit code. The last step has told of err, so that is repeated on standard
// error only where the steps are not in sight.
func (s *steps) end(ctx context.Context, err error, badInput, check bool) error {
	if s.unprinted != nil || err == nil {
		return s.unprinted
	}
	if !isTerminal(os.Stdout) {
		printError(err)
	}
	switch {
	case badInput:
		return exitBadInput
	case check && ctx.Err() == nil:
		return exitNo
	}
	return exitUnfinished
}
