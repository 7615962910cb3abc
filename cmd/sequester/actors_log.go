package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator"
)

func actorsLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log [ACTOR]", Short: "Tell what was decided, granted and revoked, oldest first", Args: cobra.MaximumNArgs(1),
		Long: `Tell the authority's entries of the ledger in words. A TIME is an age such as 90m or 7d,
a day such as 2026-03-01, or a moment such as "2026-03-01 14:30", in this machine's zone.`,
		Example: "  sequester actors log claude --denied --since 2h",
	}
	query := actor.StoryQuery{Limit: 100}
	flags := cmd.Flags()
	flags.Var((*momentValue)(&query.Since), "since", "only from this `TIME` on")
	flags.Var((*momentValue)(&query.Until), "until", "only before this `TIME`")
	flags.BoolVar(&query.Denied, "denied", false, "only calls that were denied or held")
	addNumberFlag(cmd, &query.Limit, 0, "limit", "only the latest `NUMBER`; 0 is all")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.StoryPage, error) {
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
