package main

import (
	"bytes"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/heap"
	"github.com/sequester/sequester/orchestrator"
)

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "worker", Short: "Run a daemon's reviews on this machine", Args: cobra.NoArgs,
		Long: `Worker takes jobs from the queue of a daemon that was started with --queue. It reviews
under the daemon's policy, in its own sandbox and with its own provider key, and takes
only the jobs whose Task Host and key it has. The section "workers" of config.yaml names
the daemon's key.

SIGTERM or Ctrl-C drains it: it takes no more jobs, and ends with the last one. A second
signal interrupts those, on the record, and they go to other workers.`,
		Example: "  sequester worker --queue nats://queue.example.com:4222",
	}
	options := orchestrator.WorkerOptions{Version: version()}
	cmd.Flags().StringVar(&options.Config, "config", "", "read this `FILE` instead of the usual config.yaml")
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
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		switch key, err := orchestrator.QueueKey(); {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(struct {
				Key string `json:"key"`
			}{key})
		default:
			return printLine(key)
		}
	}
	return cmd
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
	cmd.Flags().StringVar(&config, "config", "", "read this `FILE` instead of the usual config.yaml")
	return cmd
}

func workerListCommand() *cobra.Command {
	var options orchestrator.DaemonOptions
	cmd := &cobra.Command{
		Use: "list", Short: "List the daemon's workers, and what each takes", Args: cobra.NoArgs,
		Example: "  sequester worker list",
	}
	addDaemonFlags(cmd, &options)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch workers, err := orchestrator.ListWorkers(cmd.Context(), options); {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(workers)
		default:
			return printOut(workerTable(workers))
		}
	}
	return cmd
}

func workerTable(workers *orchestrator.Workers) []byte {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tJOBS\tVERSION\tREVIEWERS")
	for _, w := range workers.Workers {
		fmt.Fprintf(table, "%s\t%s\t%d of %d\t%s\t%s\n", cell(w.Name), cell(string(w.State)), w.Running, w.Slots, cell(w.Version), cell(strings.Join(w.Reviewers, ", ")))
	}
	_ = table.Flush() // A buffer takes everything.
	fmt.Fprintf(&text, "Jobs that wait for a worker: %d\n", workers.Waiting)
	return text.Bytes()
}
