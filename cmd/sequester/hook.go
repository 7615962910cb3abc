package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/adapters"
)

func hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hook HOST --identity FILE", Short: "Answer one event of a wired host",
		Long: `Hook reads the host's event on standard input. Before a tool it asks the authority,
and at the start of a conversation it gives the permitted memory.

It answers in the host's own terms. Whatever goes wrong, the tool is denied.`,
		Example: `  echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{}}' |
    sequester hook claude --identity ~/.config/sequester/wired/claude/identity.json`,
		// A mistake in the flags must be a denial too, and the hook starts no other program.
		DisableFlagParsing: true,
		PersistentPreRun:   func(*cobra.Command, []string) {},
	}
	call := adapters.HookCall{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	flags := cmd.Flags()
	flags.StringVar(&call.Identity, "identity", "", "the actor's identity `FILE`")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.Equal(args, []string{"--help"}) || slices.Equal(args, []string{"-h"}) {
			return cmd.Help()
		}
		if call.Misuse = flags.Parse(args); call.Misuse == nil && (flags.NArg() != 1 || call.Identity == "") {
			call.Misuse = errors.New("the hook must be run as: sequester " + cmd.Use)
		}
		call.Host = flags.Arg(0)
		if i := slices.IndexFunc(args, func(arg string) bool { return slices.Contains(adapters.WiredHosts(), arg) }); call.Misuse != nil && i >= 0 {
			call.Host = args[i]
		}
		code, err := adapters.AnswerHook(cmd.Context(), call)
		if err != nil {
			printError(err)
			return exitBadInput
		}
		return exitCode(code)
	}
	return cmd
}
