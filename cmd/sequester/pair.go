package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

func addAgentFlags(cmd *cobra.Command, identityUsage string) *orchestrator.Agent {
	agent := new(orchestrator.Agent)
	cmd.Flags().StringVar(&agent.Identity, "identity", "", identityUsage)
	addDoorFlags(cmd, &agent.Authority, &agent.CAFile, &agent.AllowHTTP)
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
	format := addFormatFlag[actorclient.Paired](cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tell := printLines
		if *withToken || format.json {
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
		if format.json {
			return printJSON(paired)
		}
		if err := tell(describePaired(paired)...); err != nil || !*withToken {
			return err
		}
		return printLine(paired.Token)
	}
	return cmd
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
