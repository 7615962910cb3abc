package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

func addAgentFlags(cmd *cobra.Command, identityUsage string) *orchestrator.Agent {
	agent, flags := new(orchestrator.Agent), cmd.Flags()
	flags.StringVar(&agent.Identity, "identity", "", identityUsage)
	flags.StringVar(&agent.Authority, "authority", "", "the actors' door, as a `URL` or the path of a socket (default: your own daemon's)")
	flags.StringVar(&agent.CAFile, "ca", "", caUsage)
	flags.BoolVar(&agent.AllowHTTP, "allow-http", false, "allow plain http beyond loopback, as to a container's host")
	return agent
}

func pairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pair NAME", Short: "Make an app, a container or another user an actor", Args: cobra.ExactArgs(1),
		Long: `Pair makes a key, prints a code, and waits until the authority's owner approves it.
The new actor has no scopes until the owner grants some.

It is safe to run again: it shows the same code while that waits, and changes nothing
once it is paired. An actor that was removed gets a new key.`,
		Example: `  sequester pair notes
  sequester pair voice --authority https://home.example:8479 --identity voice.json
  (umask 077; sequester pair chat --tcp --token > chat.token)`,
	}
	agent := addAgentFlags(cmd, "keep the key in this `FILE` (default: identities/NAME.json in the config folder)")
	withToken := cmd.Flags().Bool("token", false, "print the bearer token, which is a secret, and nothing else on standard output")
	openTCP := cmd.Flags().Bool("tcp", false, "have your own daemon open a port, for an app that takes a URL")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tell := printLines
		if *withToken || *asJSON {
			tell = printAside
		}
		paired, err := agent.Pair(cmd.Context(), args[0], *openTCP, func(p actor.Pairing) error {
			return tell("Pairing code: "+p.Code, "The owner approves it with: sequester actors approve "+p.Code, "Waiting until "+p.Expires.Local().Format(time.TimeOnly)+".")
		})
		if err != nil {
			return err
		}
		if !*withToken {
			paired.Token = ""
		}
		if *asJSON {
			return printJSON(paired)
		}
		if err := tell(describePaired(paired)...); err != nil || !*withToken {
			return err
		}
		return printLine(paired.Token)
	}
	return cmd
}

// printAside keeps standard output for a script.
func printAside(lines ...string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(os.Stderr, safetext.Line(line)); err != nil {
			return err
		}
	}
	return nil
}

func describePaired(p *actorclient.Paired) []string {
	lines := []string{"Paired as " + p.Name + ".", "  MCP on stdio:  sequester mcp --identity " + safetext.ShellWord(p.File)}
	if p.Socket != "" {
		lines = append(lines, "  Socket:        "+p.Socket)
	}
	if p.URL != "" {
		lines = append(lines, "  MCP over HTTP: "+p.URL+actor.MCPRoute, "  Chat endpoint: "+p.URL+"/chat/PROVIDER/v1")
	}
	return lines
}

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve the authority's tools to an MCP host, on standard input and output", Args: cobra.NoArgs,
		Long: `An MCP host starts this command. It passes each call to the daemon as one actor, and
lists its tools even while the daemon is down.

If SEQUESTER_CAPABILITY is set, it acts under that capability and needs no identity.`,
		Example: "  sequester mcp --identity notes.json",
	}
	agent := addAgentFlags(cmd, "act as the actor in this `FILE`, from \"sequester pair\"")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return agent.ServeMCP(cmd.Context(), os.Stdin, os.Stdout, version())
	}
	return cmd
}
