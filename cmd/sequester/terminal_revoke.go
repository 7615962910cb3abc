package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/terminal"
)

// takenBack says who has heard of a denial or revocation.
type takenBack struct {
	Session    string `json:"session"`
	RelayTold  bool   `json:"relay_told"`
	DaemonTold bool   `json:"daemon_told"`
}

func terminalDenyCommand() *cobra.Command {
	return takeBackCommand(sessionCommand("deny", "As the owner, refuse a request"), (*terminal.Client).Deny)
}

func terminalRevokeCommand() *cobra.Command {
	return takeBackCommand(sessionCommand("revoke", "Take back a request or grant, and close its terminal"), (*terminal.Client).Revoke)
}

// takeBackCommand tells both the relay and the daemon, at once. Either is enough.
func takeBackCommand(cmd *cobra.Command, sign func(*terminal.Client, context.Context, string) (*terminal.Session, error)) *cobra.Command {
	return withRelayFlags(cmd, func(ctx context.Context, f *relayFlags, args []string) (*takenBack, error) {
		session, err := terminal.ParseSession(args[0])
		if err != nil {
			return nil, err
		}
		direct := make(chan error, 1)
		go func() { direct <- endAtDaemon(ctx, f, session) }()
		c, err := f.connect(ctx)
		if err == nil {
			defer c.Close()
			_, err = sign(c, ctx, session)
		}
		told := &takenBack{session, err == nil, <-direct == nil}
		if !told.RelayTold && !told.DaemonTold {
			return nil, err
		} else if err != nil {
			printNote("the relay was not told: " + err.Error())
		}
		return told, nil
	}, func(told *takenBack) error {
		if told.DaemonTold {
			return printLine("The daemon has barred " + told.Session + ".")
		}
		return printLine("The relay has the revocation of " + told.Session + ". No daemon was told directly.")
	})
}

// endAtDaemon fails unless a daemon answers that is the address's, and knew the session.
func endAtDaemon(ctx context.Context, f *relayFlags, session string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	status, err := orchestrator.TerminalStatus(ctx, f.daemon)
	if err != nil {
		return err
	}
	if f.address() != "" && !terminal.SameAgent(f.address(), status.Address) {
		return errors.New("it is another daemon")
	}
	var pending []string
	for _, request := range status.Pending {
		pending = append(pending, request.Session)
	}
	ended, err := orchestrator.EndTerminal(ctx, f.daemon, session)
	if err == nil && !ended.WasLive && !slices.Contains(pending, session) {
		return errors.New("the daemon knows no such session")
	}
	return err
}
