package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run TASK",
		Short: "Set an agent to one task in a sandbox, and get its change as a branch",
		Long: `Give an agent a throwaway copy of one commit, with a shell, in a sandbox that holds
no key. Its change comes back as a patch and a new branch. Your work tree is not
touched. A TASK of - is read from standard input.

With no daemon running, other commands that need the ledger wait until the agent is done.`,
		Example: `  sequester run --host claude "Make the parser accept CRLF"
  sequester run --host claude --toolchain go --review --review-host codex --file task.md
  sequester run --agents-md    # a starter AGENTS.md`,
		Args: cobra.MaximumNArgs(1),
	}
	var options orchestrator.RunOptions
	addDaemonFlags(cmd, &options.DaemonOptions)
	addDirFlag(cmd, &options.Dir)
	addConfigFlag(cmd, &options.Config)
	addBackendFlag(cmd, &options.Choices)
	addTestFlag(cmd, &options.Choices)
	flags := cmd.Flags()
	flags.StringVar(&options.Author.Host, "host", "", "the agent program, `HOST`: claude, codex, hermes or openclaw")
	flags.StringVar(&options.Author.Provider, "provider", "", "`PROVIDER`: anthropic, openai, openai-chat or a name in the config")
	flags.StringVar(&options.Author.Model, "model", "", "the provider's `MODEL`")
	flags.StringVar(&options.Author.Toolchain, "toolchain", "", "the toolchain that the config gives this `NAME` (default shell)")
	flags.StringVar(&options.From, "from", "", "start from this `REV` (default HEAD)")
	flags.StringVar(&options.Branch, "branch", "", "`NAME` of the new branch (default: run-ID)")
	flags.StringVar(&options.Out, "out", "", "write the patch, and the review's files, to `DIR`")
	flags.BoolVar(&options.Review, "review", false, "hand the change to a fresh reviewer")
	flags.StringVar(&options.Reviewer, "reviewer", "", "the reviewer or panel that the config gives this `NAME`")
	flags.StringVar(&options.Host, "review-host", "", "the reviewer's `HOST`")
	flags.StringVar(&options.Provider, "review-provider", "", "the reviewer's `PROVIDER`")
	flags.StringVar(&options.Model, "review-model", "", "the reviewer's `MODEL`")
	file := flags.String("file", "", "read the task from this `FILE`")
	starter := flags.Bool("agents-md", false, "print a starter AGENTS.md, and run nothing")
	format := addFormatFlag[rendered](cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case *starter && (len(args) > 0 || flags.NFlag() > 1):
			return usageError(cmd, errors.New("--agents-md goes with nothing else"))
		case *starter:
			return printOut([]byte(orchestrator.StarterAgents()))
		case (len(args) == 1) == (*file != ""):
			return usageError(cmd, errors.New("give the task either as one argument or with --file"))
		case *file != "" || args[0] == "-":
			options.Task, err = orchestrator.ReadTask(cmp.Or(*file, "-"), os.Stdin)
		default:
			options.Task = args[0]
		}
		if err != nil {
			return err
		}
		status := newProgress()
		options.Progress, options.OnWait = status.show, status.waiting
		result, err := orchestrator.Run(cmd.Context(), options)
		status.show("")
		if result == nil {
			return err
		}
		return cmp.Or(format.printRendered(result), err, error(runCode(result, options.Review)))
	}
	return cmd
}

// runCode lets no run that was to be reviewed exit 0 without a review.
func runCode(result *orchestrator.RunResult, reviewed bool) exitCode {
	switch {
	case result.Review != nil:
		return verdictCode(result.Review, false)
	case !result.Finished(), reviewed:
		return exitUnfinished
	}
	return exitOK
}
