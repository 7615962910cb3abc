package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/probes"
)

// tellStory begins with words of ours, and quotes an actor's.
func tellStory(s actor.Story) string {
	what := s.Subject
	switch {
	case strings.HasSuffix(s.Amount, " tokens"): // They are set aside, and a usage follows.
		what += " for up to " + s.Amount
	case s.Amount != "":
		what += " for " + s.Amount
	}
	var by string
	if s.By != "" {
		by = " by " + tellOwner(s.By)
	}
	switch s.Type {
	case "permission":
		return fmt.Sprintf("%s %s (%s, via %s)", tellAnswer(s), what, s.Outcome, s.Via)
	case "connection":
		return fmt.Sprintf("%s a connection to the %s%s (%s)", tellAnswer(s), what, strings.TrimSuffix(" at "+s.Text, " at "), s.Outcome)
	case "sandbox":
		return tellSandbox(s)
	case "claim":
		return "its own claim, unchecked: " + strconv.Quote(s.Text)
	case "actor":
		return strings.Replace(s.Outcome, string(actor.ChangeRevoked), "removed", 1) + by
	case "scope":
		return s.Outcome + " " + what + tellTerms(s) + by
	case "approval":
		return strings.TrimPrefix(s.Outcome, "owner_") + " the held " + what + by
	case "capability":
		return fmt.Sprintf("%s the capability %s for %s%s", s.Outcome, s.Subject, strings.Trim(s.Text, "[]"), by)
	case "usage":
		return fmt.Sprintf("was charged %s of %s (%s)", s.Amount, s.Subject, s.Outcome)
	}
	return strings.ReplaceAll(s.Outcome, "-", " ") + ": " + what + by
}

func tellAnswer(s actor.Story) string {
	switch {
	case s.Allowed != nil && *s.Allowed:
		return "allowed"
	case s.Outcome == string(actor.HeldForOwner):
		return "HELD"
	}
	return "DENIED"
}

// tellSandbox names the probes that did not pass.
func tellSandbox(s actor.Story) string {
	var short []string
	for probe := range strings.Lines(s.Text) {
		if words := strings.Fields(probe); len(words) > 1 && words[1] != string(probes.Pass) {
			short = append(short, words[0]+" "+words[1])
		}
	}
	purpose, identity, _ := strings.Cut(s.Subject, " ")
	return fmt.Sprintf("sandbox %.12s, for %s: %s%s", identity, purpose, s.Outcome, inBrackets(strings.Join(slices.Compact(short), ", ")))
}

func tellOwner(caller string) string {
	switch caller {
	case "owner":
		return "the owner"
	case "restore":
		return "a restore, whose backup lacked its latest changes"
	}
	return caller
}

func tellTerms(s actor.Story) string {
	var terms actor.Terms
	if json.Unmarshal([]byte(s.Text), &terms) != nil { // That of a revocation is in words.
		return inBrackets(s.Text)
	}
	var told []string
	if !terms.DailyCap.IsZero() {
		told = append(told, terms.DailyCap.String()+" a day")
	}
	if terms.DailyTokens > 0 {
		told = append(told, fmt.Sprintf("%d tokens a day", terms.DailyTokens))
	}
	return inBrackets(strings.Join(append(told, describeConditions(terms)...), ", "))
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
