package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal"
)

func sessionCommand(verb, short string) *cobra.Command {
	return &cobra.Command{Use: verb + " SESSION", Short: short, Args: cobra.ExactArgs(1), Example: "  sequester terminal " + verb + " SESSION --identity my.key"}
}

func terminalRequestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "request SANDBOX", Short: "Ask for a terminal into a bot, a run (run-ID) or a review (its job's id)",
		Args: cobra.ExactArgs(1), Example: "  sequester terminal request helper --expires 30m --identity my.key",
	}
	lasts := 15 * time.Minute
	addDurationFlag(cmd, &lasts, "expires", "the request and its terminal end this `DURATION` from now; at most 1h")
	return overRelay(cmd, func(ctx context.Context, c *terminal.Client, args []string) (*terminal.Session, error) {
		return c.Request(ctx, args[0], lasts)
	}, func(s *terminal.Session) error {
		return printLines(append(sessionLines(s), "",
			"The owner approves with: sequester terminal approve "+s.Session, "You attach with:         sequester terminal attach "+s.Session)...)
	})
}

func sessionLines(s *terminal.Session) []string {
	return []string{
		"Session    " + s.Session, "Sandbox    " + s.Sandbox, "Requester  " + s.Requester, "Agent      " + s.Agent, "Owner      " + s.Owner,
		fmt.Sprintf("Until      %s, in %v", localTime(s.Expires), time.Until(s.Expires).Round(time.Second)),
	}
}

func terminalApproveCommand() *cobra.Command {
	cmd := sessionCommand("approve", "As the owner, see who asks for what, and sign a grant for one terminal")
	approval := terminal.Approval{Lifetime: time.Hour}
	cmd.Flags().StringVar(&approval.Requester, "requester", "", "approve only this `NPUB`'s request; with --sandbox, nothing is asked")
	cmd.Flags().StringVar(&approval.Sandbox, "sandbox", "", "approve only a request for the sandbox of this `NAME`")
	addDurationFlag(cmd, &approval.Lifetime, "expires", "end the terminal this `DURATION` from now, if the request lasts longer")
	return overRelay(cmd, func(ctx context.Context, c *terminal.Client, args []string) (*terminal.Session, error) {
		approval.Session, approval.Confirm = args[0], func(s *terminal.Session) error {
			if err := printAside(sessionLines(s)...); err != nil || approval.Requester != "" && approval.Sandbox != "" {
				return err
			}
			return confirmGrant(ctx)
		}
		return c.Approve(ctx, approval)
	}, func(s *terminal.Session) error {
		return printLine("Approved one terminal, until " + localTime(s.Expires) + ".")
	})
}

func confirmGrant(ctx context.Context) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return problem.Input("there is no terminal at which to ask").Hint("say what you approve, with --requester and --sandbox")
	}
	fmt.Fprint(os.Stderr, "Give this requester a shell in this sandbox? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case word := <-answer:
		if word != "y" && word != "yes" {
			return problem.Refused("nothing was signed").Hint("the request stays pending until it is denied or expires")
		}
		return nil
	}
}

func terminalAttachCommand() *cobra.Command {
	cmd := sessionCommand("attach", "Wait for the grant, and open its one terminal")
	cmd.Long = "Wait for the grant, and open its one terminal. To leave, exit the shell, or type Enter ~ ."
	return overRelay(cmd, func(ctx context.Context, c *terminal.Client, args []string) (*terminal.Outcome, error) {
		outcome, err := c.Attach(ctx, terminal.Attachment{Session: args[0], In: os.Stdin, Out: os.Stdout, Note: printNote})
		if err == nil {
			printNote("the terminal ended: " + outcome.Detail)
		}
		return outcome, err
	}, func(*terminal.Outcome) error { return nil })
}

func terminalListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the requests and terminals of the last hour", Args: cobra.NoArgs, Example: "  sequester terminal list --identity owner.key"}
	return overRelay(cmd, func(ctx context.Context, c *terminal.Client, _ []string) (*terminal.Sessions, error) {
		return c.List(ctx)
	}, func(list *terminal.Sessions) error {
		if len(list.Sessions) == 0 {
			printNote("nobody has asked for a terminal in the last hour")
			return nil
		}
		rows := [][]string{{"SESSION", "SANDBOX", "REQUESTER", "UNTIL", "STATE"}}
		for _, s := range list.Sessions {
			rows = append(rows, []string{s.Session, cmp.Or(s.Sandbox, "-"), s.Requester, localTime(s.Expires), strings.TrimSuffix(string(s.State)+": "+s.Reason, ": ")})
		}
		return printRows(rows)
	})
}
