package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/heap"
	"github.com/sequester/sequester/orchestrator"
)

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "worker", Short: "Run a daemon's reviews on this machine", Args: cobra.NoArgs,
		Long: `Worker takes a daemon's jobs from a NATS queue. It reviews under the daemon's policy,
in its own sandbox and with its own provider key, and takes only the jobs whose Task
Host and key it has. The section "workers" of config.yaml names the daemon's key, and
the queue unless --queue does.

SIGTERM or Ctrl-C drains it: it takes no more jobs, and ends with the last one. A second
signal interrupts those, on the record, and they go to other workers.`,
		Example: "  sequester worker --queue nats://queue.example.com:4222",
	}
	options := orchestrator.WorkerOptions{Version: version()}
	addConfigFlag(cmd, &options.Config)
	addQueueFlag(cmd, &options.Queue)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		working, hurry := untilTwoSignals(cmd.Context())
		options.Logger, options.Hurry = serviceLogger(), hurry
		heap.Tighten()
		return orchestrator.Work(working, options)
	}
	cmd.AddCommand(workerKeyCommand(), workerPermissionsCommand(), workerListCommand())
	return cmd
}

func workerKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "key", Short: "Print the public key of this worker or daemon, and make it if need be", Args: cobra.NoArgs,
		Example: "  sequester worker key",
	}
	return answers(cmd, func(context.Context, []string) (*publicKey, error) {
		key, err := orchestrator.QueueKey()
		return ifSound(publicKey{key}, err)
	}, func(k *publicKey) error { return printLine(k.Key) })
}

func workerPermissionsCommand() *cobra.Command {
	var config string
	cmd := &cobra.Command{
		Use: "permissions", Short: "Print the NATS config that admits this daemon and its workers", Args: cobra.NoArgs,
		Example: "  sequester worker permissions > sequester-users.conf",
		RunE: func(*cobra.Command, []string) error {
			text, err := orchestrator.QueuePermissions(config)
			if err != nil {
				return err
			}
			return printOut([]byte(text))
		},
	}
	addConfigFlag(cmd, &config)
	return cmd
}

func workerListCommand() *cobra.Command {
	var options orchestrator.DaemonOptions
	cmd := &cobra.Command{
		Use: "list", Short: "List the daemon's workers, and what each takes", Args: cobra.NoArgs,
		Example: "  sequester worker list",
	}
	addDaemonFlags(cmd, &options)
	return answers(cmd, func(ctx context.Context, _ []string) (*orchestrator.Workers, error) {
		return orchestrator.ListWorkers(ctx, options)
	}, printWorkers)
}

func printWorkers(workers *orchestrator.Workers) error {
	rows := [][]string{{"NAME", "STATE", "JOBS", "VERSION", "REVIEWERS"}}
	for _, w := range workers.Workers {
		rows = append(rows, []string{cell(w.Name), cell(string(w.State)), fmt.Sprintf("%d of %d", w.Running, w.Slots), cell(w.Version), cell(strings.Join(w.Reviewers, ", "))})
	}
	return printRows(append(rows, []string{fmt.Sprintf("Jobs that wait for a worker: %d", workers.Waiting)}))
}
