package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func tokenCommand() *cobra.Command {
	return listingGroup("token", "Make, list and revoke tokens for the daemon", tokenListCommand, tokenCreateCommand(), tokenRevokeCommand())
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
	addDurationFlag(cmd, &options.Lifetime, "expires", "it ends after this `DURATION`, such as 12h or 30d (default 90d)")
	flags.StringArrayVar(&options.Repositories, "repository", nil, "limit it to the repository of this `NAME`; may be repeated")
	flags.BoolVar(&options.Replace, "force", false, "replace the present token of this name, which ends now")
	require(cmd, "role")
	addDaemonFlags(cmd, &options.DaemonOptions)
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.Token, error) {
		options.Name = args[0]
		return orchestrator.CreateToken(ctx, options)
	}, func(token *orchestrator.Token) error {
		printNote(fmt.Sprintf("token %s has the role %s until %s; it is not shown again", token.Name, token.Role, localTime(token.Expires)))
		return printLine(token.Secret)
	})
}

type tokenList struct {
	Tokens []orchestrator.Token `json:"tokens"`
}

func tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: cobra.NoArgs, Example: "  sequester token list"}
	var options orchestrator.DaemonOptions
	addDaemonFlags(cmd, &options)
	return answers(cmd, func(ctx context.Context, _ []string) (*tokenList, error) {
		tokens, err := orchestrator.ListTokens(ctx, options)
		return ifSound(tokenList{tokens}, err)
	}, printTokens)
}

func printTokens(list *tokenList) error {
	if len(list.Tokens) == 0 {
		printNote("there are no tokens; make one with `sequester token create NAME --role ROLE`")
		return nil
	}
	rows := [][]string{{"NAME", "ROLE", "EXPIRES", "REPOSITORIES"}}
	for _, token := range list.Tokens {
		expires := localTime(token.Expires)
		if !time.Now().Before(token.Expires) {
			expires += " (expired)"
		}
		rows = append(rows, []string{token.Name, token.Role, expires, cmp.Or(strings.Join(token.Repositories, ", "), "all")})
	}
	return printRows(rows)
}

func tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke NAME", Short: "End a token now, with its streams and console sessions", Args: cobra.ExactArgs(1),
		Example: "  sequester token revoke ci",
	}
	var options orchestrator.DaemonOptions
	addDaemonFlags(cmd, &options)
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.Token, error) {
		return orchestrator.RevokeToken(ctx, options, args[0])
	}, func(token *orchestrator.Token) error { return printLine("Revoked " + token.Name + ".") })
}
