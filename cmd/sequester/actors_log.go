package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/probes"
)

func actorsLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log [ACTOR]", Short: "Tell what was decided, granted and revoked, oldest first", Args: cobra.MaximumNArgs(1),
		Long: `Tell the authority's entries of the ledger in words. A TIME is an age such as 90m or 7d,
a day such as 2026-03-01, or a moment such as "2026-03-01 14:30", in this machine's zone.`,
		Example: "  sequester actors log claude --denied --since 2h",
	}
	var query actor.StoryQuery
	flags := cmd.Flags()
	flags.Var((*momentValue)(&query.Since), "since", "only from this `TIME` on")
	flags.Var((*momentValue)(&query.Until), "until", "only before this `TIME`")
	flags.BoolVar(&query.Denied, "denied", false, "only calls that were denied or held")
	flags.IntVar(&query.Limit, "limit", 100, "only the latest `NUMBER`; 0 is all")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.StoryPage, error) {
		if query.Limit < 0 {
			return nil, problem.Input("--limit is negative").Hint("give a number of entries, or 0 for all")
		}
		if len(args) == 1 {
			name, err := actor.ParseName(args[0])
			if err != nil {
				return nil, err
			}
			query.Actor = name
		}
		return owner.Stories(ctx, query)
	}, printStories)
}

func printStories(page *actor.StoryPage) error {
	if len(page.Stories) == 0 {
		printNote("no entry matches")
		return nil
	}
	if page.Earlier != nil {
		printNote("there are earlier entries; --limit 0 shows all")
	}
	rows := [][]string{{"ENTRY", "TIME", "ACTOR", "WHAT"}}
	for _, story := range page.Stories {
		rows = append(rows, []string{strconv.FormatUint(story.Entry, 10), localTime(story.Time), cmp.Or(story.Actor, "-"), tellStory(story)})
	}
	return printRows(rows)
}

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

// momentValue is a flag's time: an age, or a day or a moment in the local zone.
type momentValue time.Time

func (m *momentValue) Set(text string) error {
	text = strings.ToUpper(strings.TrimSpace(text))
	var age ageValue
	if age.Set(text) == nil {
		*m = momentValue(time.Now().Add(-time.Duration(age)))
		return nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			*m = momentValue(t)
			return nil
		}
	}
	return errors.New(`want an age such as 2h or 7d, a day such as 2026-03-01, or a moment such as "2026-03-01 14:30"`)
}

func (m *momentValue) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}

func (*momentValue) Type() string { return "time" }
