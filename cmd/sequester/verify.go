package main

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [RECEIPT] --key VKEY",
		Short: "Check a receipt, or gate a merge on one",
		Long: `Check that a receipt is in the ledger of a public key. Without --authorizing, a
genuine receipt of any verdict verifies. Without RECEIPT, the receipt is the git
note on --note or --commit. Only --log uses the network.`,
		Example: `  sequester verify /tmp/review/receipt.tlog-proof --key "$(sequester ledger key)"
  sequester verify receipt.tlog-proof --key ledger.vkey --commit "$SHA" --authorizing --onto main
  sequester verify --key ledger.vkey --commit "$SQUASH" --note "$PR_HEAD" --authorizing --onto main`,
		Args: cobra.MaximumNArgs(1),
	}
	var options orchestrator.VerifyOptions
	flags := cmd.Flags()
	flags.StringVar(&options.Key, "key", "", "the ledger's public key `VKEY`, or a trust file")
	flags.StringVar(&options.Commit, "commit", "", "demand that the receipt is for this full `SHA`, or for the same tree and base")
	flags.StringVar(&options.Note, "note", "", "read the receipt from the git note on `REV`")
	flags.BoolVar(&options.Authorizing, "authorizing", false, "demand a verdict that authorizes; needs --base, --onto or --any-base")
	flags.StringVar(&options.Base, "base", "", "demand that the review's base is this full `SHA`, or none")
	flags.StringVar(&options.Onto, "onto", "", "demand that the commit brings only what was reviewed to `REF`")
	flags.BoolVar(&options.AllowOwner, "allow-owner", false, "with --authorizing, also accept a verdict that the owner has kept against its reasons")
	flags.BoolVar(&options.AnyBase, "any-base", false, "accept a review from any base")
	flags.StringVar(&options.Repo, "repo", "", "demand the repository with this `NAME`, URL or digest")
	flags.StringArrayVar(&options.Policies, "policy", nil, "demand the policy with this `DIGEST`; repeat it to allow several")
	flags.Var((*ageValue)(&options.MaxAge), "max-age", "demand a statement no older than this `DURATION`, such as 12h or 30d")
	flags.StringVar(&options.Evidence, "evidence", "", "demand that the receipt commits to this `FILE`")
	flags.StringVar(&options.Artifact, "artifact", "", "demand that the receipt releases this `FILE`")
	flags.StringVar(&options.Log.Location, "log", "", "demand that nothing in the log at `DIR|URL` supersedes the receipt")
	addLogTokenFlag(cmd, &options.Log.TokenFile)
	addDirFlag(cmd, &options.Dir)
	asJSON := addJSONFlag(cmd)
	refuseRepeatedFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			if options.Receipt = args[0]; options.Receipt == "" {
				return problem.Input("the receipt's path is empty").Hint("leave it out to read the receipt from a git note")
			}
		}
		verified, err := orchestrator.Verify(cmd.Context(), options)
		switch {
		case errors.Is(err, receipt.ErrNotVerified) && *asJSON:
			return cmp.Or(printJSON(verification{Reason: err.Error(), Hints: problem.Hints(err)}), error(exitNo))
		case errors.Is(err, receipt.ErrNotVerified):
			printError(err)
			return exitNo
		case err != nil:
			return err
		case *asJSON:
			return printJSON(verification{Verified: true, provenJSON: toJSON(verified)})
		}
		return printOut(describeVerified(verified))
	}
	return cmd
}

// ageValue is a positive duration, which may begin with whole days: 30d, 1d12h, 90m.
type ageValue time.Duration

func (a *ageValue) Set(text string) error {
	text = strings.ToLower(text)
	if days, rest, ok := strings.Cut(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 32); err == nil {
			text = strconv.FormatUint(24*n, 10) + "h" + rest
		}
	}
	age, err := time.ParseDuration(text)
	if err != nil || age <= 0 {
		return errors.New("want an age above zero, such as 90m, 12h or 30d")
	}
	*a = ageValue(age)
	return nil
}

func (a *ageValue) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

func (*ageValue) Type() string { return "duration" }
