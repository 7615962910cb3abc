package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sequester/sequester/internal/problem"
)

// usageError adds to err how cmd is used.
func usageError(cmd *cobra.Command, err error) error {
	fault, near, _ := strings.Cut(err.Error(), "\n\nDid you mean this?") // as cobra words it
	refusal := problem.Input("%s", strings.Join(strings.Fields(fault), " "))
	switch {
	case near != "":
		refusal = refusal.Hint("did you mean %s?", strings.Join(strings.Fields(near), " or "))
	case !cmd.HasParent():
	case cmd.Use != cmd.Name():
		refusal = refusal.Hint("usage: %s %s", cmd.Parent().CommandPath(), cmd.Use)
	case cmd.HasSubCommands():
		var names []string
		for _, member := range cmd.Commands() {
			names = append(names, member.Name())
		}
		refusal = refusal.Hint("its subcommands are %s", strings.Join(names, ", "))
	}
	return refusal.Hint("see `%s --help`", cmd.CommandPath())
}

// noSubcommand refuses a word that names none of cmd's subcommands.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unknown command %.40q for %q", args[0], cmd.CommandPath())
	}
	return nil
}

func oneValidArgument(cmd *cobra.Command, args []string) error {
	return cmp.Or(cobra.ExactArgs(1)(cmd, args), cobra.OnlyValidArgs(cmd, args))
}

// optional returns the argument at i, or "" if there are fewer.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// refuseEmpty stops an unset shell variable, as in --commit "$SHA", from switching a
// check off or choosing a default.
func refuseEmpty(cmd *cobra.Command, args []string) (err error) {
	if i := slices.Index(args, ""); i >= 0 && cmd.Name() != cobra.ShellCompRequestCmd {
		return fmt.Errorf("argument %d is empty", i+1)
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// refuseRepeatedFlags stops a second value from silently replacing a demand, as in
// --artifact a --artifact b. Only the choice of a reviewer may be overridden, as an alias needs.
func refuseRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		_, repeats := flag.Value.(pflag.SliceValue)
		overridable := slices.Contains([]string{"reviewer", "host", "provider", "model", "backend"}, flag.Name)
		if !repeats && !overridable && flag.Value.Type() != "bool" {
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
