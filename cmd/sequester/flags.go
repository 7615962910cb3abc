package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator"
)

const rangeHelp = `RANGE is A..B or A...B, which both diff from the merge base, or one commit. The
default is the branch against the default branch, or the last commit when that
is empty.`

func addConfigFlag(cmd *cobra.Command, choices *orchestrator.Choices) {
	cmd.Flags().StringVar(&choices.Config, "config", "", "read this `FILE` instead of the usual config.yaml")
}

func addBackendFlag(cmd *cobra.Command, choices *orchestrator.Choices) {
	cmd.Flags().StringVar(&choices.Backend, "backend", "", "sandbox `BACKEND`: "+strings.Join(isolation.Backends(), ", "))
}

func addReviewerFlags(cmd *cobra.Command, choices *orchestrator.Choices) {
	addConfigFlag(cmd, choices)
	flags := cmd.Flags()
	flags.StringVar(&choices.Reviewer, "reviewer", "", "the reviewer or panel that the config gives this `NAME`")
	flags.StringVar(&choices.Host, "host", "", "Task `HOST`: "+strings.Join(adapters.Hosts(), ", ")+" (default "+adapters.Checks+")")
	flags.StringVar(&choices.Provider, "provider", "", "`PROVIDER`: anthropic, openai, openai-chat or a name in the config")
	flags.StringVar(&choices.Model, "model", "", "the provider's `MODEL`")
}

func addTestFlag(cmd *cobra.Command, choices *orchestrator.Choices) {
	cmd.Flags().StringVar(&choices.Test, "test", "", "run the candidate's tests by this `COMMAND`, or by the test of this name in the config")
}

const dirFlag = "directory"

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVarP(dir, dirFlag, "C", ".", "a folder `DIR` of the repository")
}

func addLogTokenFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "token-file", "", "send the log the bearer token in this `FILE`")
}

func addJSONFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func require(cmd *cobra.Command, flag string) {
	if err := cmd.MarkFlagRequired(flag); err != nil {
		panic(err)
	}
}

// refuseEmptyFlags stops an unset shell variable, as in --commit "$SHA", from
// switching a check off.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// refuseRepeatedFlags stops a second value from silently replacing a demand, as in
// --artifact a --artifact b. Call it after the last flag is defined.
func refuseRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, repeats := flag.Value.(pflag.SliceValue); !repeats && flag.Value.Type() != "bool" {
			flag.Value = &onceValue{Value: flag.Value}
		}
	})
}

type onceValue struct {
	pflag.Value
	given bool
}

func (o *onceValue) Set(text string) error {
	if o.given {
		return errors.New("it can be given only once")
	}
	o.given = true
	return o.Value.Set(text)
}

// rangeArgument returns the optional RANGE, which must not be given empty.
func rangeArgument(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	if args[0] == "" {
		return "", problem.Input("the range is empty").Hint("leave it out to review the current branch")
	}
	return args[0], nil
}

// group returns a command that only holds others.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError(cmd, fmt.Errorf("%s needs a subcommand", name))
		},
	}
	cmd.AddCommand(members...)
	return cmd
}

func usageError(cmd *cobra.Command, err error) error {
	return problem.Input("%s", strings.Join(strings.Fields(err.Error()), " ")).Hint("see `%s --help`", cmd.CommandPath())
}
