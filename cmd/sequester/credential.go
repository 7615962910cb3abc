package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sequester/sequester/internal/problem"
)

func openCredential(ctx context.Context, path, what string) (io.ReadCloser, error) {
	switch {
	case path != "" && path != "-":
		file, err := os.Open(path)
		if err != nil { // The path is not quoted back, as it may be the key.
			return nil, problem.Input("the file cannot be opened").Hint("check the path after --file, and its permissions")
		}
		return file, nil
	case isTerminal(os.Stdin):
		key, err := askHidden(ctx, what+" (not shown): ")
		return io.NopCloser(bytes.NewReader(key)), err
	}
	return os.Stdin, nil
}

// askHidden puts the terminal's echo back, also when it is interrupted.
func askHidden(ctx context.Context, prompt string) ([]byte, error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return nil, problem.Input("use the terminal: %w", err).Hint("give it with --file")
	}
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	typed := make(chan []byte, 1)
	go func() {
		line, _ := term.ReadPassword(terminal) // No line is refused as a blank key.
		typed <- line
	}()
	select {
	case line := <-typed:
		return line, nil
	case <-ctx.Done():
		return nil, cmp.Or(term.Restore(terminal, before), ctx.Err())
	}
}

// nameAlone demands one argument, and does not quote a second, which may be the credential.
func nameAlone(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("a %s is never taken as an argument, which other users and the shell's history can see; type it when asked, and replace one that was given here", what)
		}
		return cobra.ExactArgs(1)(cmd, args)
	}
}
