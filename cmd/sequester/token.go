package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

func tokenCommand() *cobra.Command {
	return group("token", "Make, list and revoke tokens for the daemon", tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand())
}

func tokenCreateCommand() *cobra.Command {
	var options orchestrator.TokenOptions
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Make a token, and print it once",
		Long: `Make a token, and print it once: only its hash is kept.

Roles:
  owner     everything
  releaser  reads jobs and the log; releases and attests
  operator  reads jobs and the log; submits, and cancels its own jobs
  auditor   reads the log, and never source

Jobs, lineages and budgets belong to NAME, so they carry over to a renewed token.`,
		Example: "  (umask 077; sequester token create ci --role operator --expires 30d > ci.token)",
		Args:    cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Role, "role", "", "its `ROLE`: owner, releaser, operator or auditor")
	flags.Var((*tokenLifetime)(&options.Lifetime), "expires", "it ends after this `TIME`, such as 12h or 30d (default 90d)")
	flags.StringArrayVar(&options.Repositories, "repository", nil, "limit it to the repository of this `NAME` (repeatable)")
	flags.BoolVar(&options.Replace, "replace", false, "renew: end the present token of this name")
	require(cmd, "role")
	addDaemonFlags(cmd, &options.DaemonOptions)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Name = args[0]
		token, err := orchestrator.CreateToken(cmd.Context(), options)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(token)
		}
		printNote(fmt.Sprintf("token %s has the role %s until %s; it is not shown again", token.Name, token.Role, token.Expires.Format(time.RFC3339)))
		return printLine(token.Secret)
	}
	return cmd
}

func tokenListCommand() *cobra.Command {
	var options orchestrator.DaemonOptions
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: cobra.NoArgs}
	addDaemonFlags(cmd, &options)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tokens, err := orchestrator.ListTokens(cmd.Context(), options)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(struct {
				Tokens []orchestrator.Token `json:"tokens"`
			}{tokens})
		case len(tokens) == 0:
			printNote("there are no tokens; make one with `sequester token create NAME --role ROLE`")
			return nil
		}
		return printTokens(tokens)
	}
	return cmd
}

func printTokens(tokens []orchestrator.Token) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tEXPIRES\tREPOSITORIES")
	for _, token := range tokens {
		expires, repositories := token.Expires.Format(time.RFC3339), "all"
		if !time.Now().Before(token.Expires) {
			expires += " (expired)"
		}
		if len(token.Repositories) > 0 {
			repositories = strings.Join(token.Repositories, ", ")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", safetext.Line(token.Name), safetext.Line(token.Role), expires, safetext.Line(repositories))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return printOut([]byte(text.String()))
}

func tokenRevokeCommand() *cobra.Command {
	var options orchestrator.DaemonOptions
	cmd := &cobra.Command{
		Use: "revoke NAME", Short: "End a token now, with its streams and console sessions", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			token, err := orchestrator.RevokeToken(cmd.Context(), options, args[0])
			if err != nil {
				return err
			}
			return printLine("revoked " + token.Name)
		},
	}
	addDaemonFlags(cmd, &options)
	return cmd
}

func consoleCommand() *cobra.Command {
	var options orchestrator.DaemonOptions
	cmd := &cobra.Command{
		Use: "console", Short: "Print a link that logs a browser in to the daemon's console", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			link, expires, err := orchestrator.ConsoleLink(cmd.Context(), options)
			if err != nil {
				return err
			}
			printNote("this link logs in as you, once, until " + expires.Local().Format(time.TimeOnly))
			return printLine(link)
		},
	}
	addDaemonFlags(cmd, &options)
	return cmd
}

// tokenLifetime is a flag's duration, which may also be whole days.
type tokenLifetime time.Duration

func (l *tokenLifetime) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	lifetime, err := time.ParseDuration(text)
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		lifetime = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || lifetime <= 0 {
		return errors.New("want a time above zero with its unit, such as 12h or 30d")
	}
	*l = tokenLifetime(lifetime)
	return nil
}

func (l *tokenLifetime) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (*tokenLifetime) Type() string { return "duration" }
