package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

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
	addKeyFlag(cmd, &options.Key)
	flags := cmd.Flags()
	flags.StringVar(&options.Commit, "commit", "", "demand that the receipt is for this full `SHA`, or for the same tree and base")
	flags.StringVar(&options.Note, "note", "", "read the receipt from the git note on `REV`")
	flags.BoolVar(&options.Authorizing, "authorizing", false, "demand a verdict that authorizes; needs --base, --onto or --any-base")
	flags.StringVar(&options.Base, "base", "", "demand that the review's base is this full `SHA`, or none")
	flags.StringVar(&options.Onto, "onto", "", "demand that the commit brings only what was reviewed to `REF`")
	flags.BoolVar(&options.AllowOwner, "allow-owner", false, "with --authorizing, also accept a verdict that the owner has kept against its reasons")
	flags.BoolVar(&options.AnyBase, "any-base", false, "accept a review from any base")
	flags.StringVar(&options.Repo, "repository", "", "demand the repository with this `NAME`, URL or digest")
	flags.StringArrayVar(&options.Policies, "policy", nil, "demand the policy with this `DIGEST`; may be repeated, to allow several")
	addDurationFlag(cmd, &options.MaxAge, "max-age", "demand a statement no older than this `DURATION`, such as 12h or 30d")
	flags.StringVar(&options.Evidence, "evidence", "", "demand that the receipt commits to this `FILE`")
	flags.StringVar(&options.Artifact, "artifact", "", "demand that the receipt releases this `FILE`")
	flags.StringVar(&options.Log.Location, "log", "", "demand that nothing in the log at `DIR|URL` supersedes the receipt")
	addLogTokenFlag(cmd, &options.Log.TokenFile)
	addDirFlag(cmd, &options.Dir)
	format := addFormatFlag[verification](cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Receipt = optional(args, 0)
		proven, err := orchestrator.Verify(cmd.Context(), options)
		switch {
		case errors.Is(err, receipt.ErrNotVerified) && format.json:
			return cmp.Or(printJSON(&verification{verified: notVerified(err)}), error(exitNo))
		case err != nil:
			return noIf(err, receipt.ErrNotVerified)
		case format.json:
			return printJSON(&verification{verified{Verified: true}, toJSON(proven)})
		}
		return printOut(describeVerified(proven))
	}
	return cmd
}
