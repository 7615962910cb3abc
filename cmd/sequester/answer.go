package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

// answers makes cmd ask one thing, and show the answer or print it as JSON. An answer
// that comes with an error is printed too.
func answers[T any](cmd *cobra.Command, ask func(context.Context, []string) (*T, error), show func(*T) error) *cobra.Command {
	format := addFormatFlag[T](cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer, err := ask(cmd.Context(), args)
		if answer == nil {
			return err
		}
		return cmp.Or(format.print(answer, show), err)
	}
	return cmd
}

// ifSound gives answers a value only if there is no error.
func ifSound[T any](value T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return &value, nil
}

// formatFlag is --json on a command whose answer is a T. The tests find T through it, to
// hold its fields to the conventions and to the released surface.
type formatFlag[T any] struct{ json bool }

func addFormatFlag[T any](cmd *cobra.Command) *formatFlag[T] {
	f := new(formatFlag[T])
	cmd.Flags().VarPF(f, "json", "", "print JSON").NoOptDefVal = "true"
	return f
}

func (f *formatFlag[T]) Set(text string) (err error) {
	f.json, err = strconv.ParseBool(text)
	return err
}

func (f *formatFlag[T]) String() string { return strconv.FormatBool(f.json) }

func (*formatFlag[T]) Type() string { return "bool" }

func (f *formatFlag[T]) print(answer *T, show func(*T) error) error {
	if f.json {
		return printJSON(answer)
	}
	return show(answer)
}

// rendered is an answer that renders itself. Package report holds its fields to the conventions.
type rendered interface {
	Text(colour bool) []byte
	JSON() ([]byte, error)
}

func (f *formatFlag[T]) printRendered(answer rendered) error {
	if !f.json {
		return printOut(answer.Text(useColour()))
	}
	data, err := answer.JSON()
	if err != nil {
		return err
	}
	return printOut(data)
}

// askAsOwner is answers for a question to the authority.
func askAsOwner[T any](cmd *cobra.Command, ask func(context.Context, orchestrator.Owner, []string) (*T, error), show func(*T) error) *cobra.Command {
	var owner orchestrator.Owner
	addLedgerFlags(cmd, &owner.LedgerOptions)
	cmd.Flags().StringVar(&owner.Config, "config", "", "with no daemon, read this `FILE` instead of the usual config.yaml")
	return answers(cmd, func(ctx context.Context, args []string) (*T, error) { return ask(ctx, owner, args) }, show)
}

// digested is the answer of a command that makes or names something by its digest.
type digested struct {
	Digest string `json:"digest"`
}

func printDigest(d *digested) error { return printLine(d.Digest) }

type publicKey struct {
	Key string `json:"key"`
}
