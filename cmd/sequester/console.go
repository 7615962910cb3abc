package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

type consoleLink struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "console", Short: "Print a link that logs a browser in to the daemon's console", Args: cobra.NoArgs,
		Example: "  sequester console",
	}
	var options orchestrator.DaemonOptions
	addDaemonFlags(cmd, &options)
	return answers(cmd, func(ctx context.Context, _ []string) (*consoleLink, error) {
		url, expires, err := orchestrator.ConsoleLink(ctx, options)
		return ifSound(consoleLink{url, expires}, err)
	}, func(link *consoleLink) error {
		printNote("this link logs in as you, once, until " + link.Expires.Local().Format(time.TimeOnly))
		return printLine(link.URL)
	})
}
