package main

import (
	"cmp"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator"
)

func runtimeCommand() *cobra.Command {
	return group("runtime", "Manage the stored files of outside Task Hosts and toolchains",
		runtimeAddCommand(), runtimeListCommand(), runtimeExportCommand(), runtimePruneCommand())
}

func runtimeAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME [--toolchain] [--from IMAGE]", Short: "Store a Task Host's runtime or a toolchain, and print its digest", Args: cobra.ExactArgs(1),
		Long: `Store a Task Host's runtime, and print its digest. It is collected from the
installed program, or imported from an image. To have reviews use it, pin it in
the config:  runtimes: {HOST: DIGEST}

With --toolchain it is for tests: an image with /bin/sh, or else this machine's
shell and utilities with the programs and folders that you name. Pin it under
toolchains: {NAME: DIGEST}

IMAGE is REGISTRY/REPOSITORY@sha256:DIGEST, an OCI layout's folder or a tarball.`,
		Example: "  sequester runtime add claude\n  sequester runtime add codex --from codex.tar\n" +
			`  sequester runtime add go --toolchain --program go --folder "$(go env GOROOT)"`,
	}
	var options runtimes.ImportOptions
	cmd.Flags().StringVar(&options.From, "from", "", "import this `IMAGE`")
	cmd.Flags().StringVar(&options.Digest, "digest", "", "refuse unless the image or its runtime has this `DIGEST`")
	cmd.Flags().StringVar(&options.Version, "host-version", "", "the `VERSION` of the Task Host in the image")
	addHelpersFlag(cmd, &options.CredentialHelpers)
	var tools orchestrator.ToolchainOptions
	isToolchain := cmd.Flags().Bool("toolchain", false, "make a toolchain, in which tests can run")
	cmd.Flags().StringArrayVar(&tools.Programs, "program", nil, "put this `PROGRAM` on the toolchain's PATH; repeatable")
	cmd.Flags().StringArrayVar(&tools.Folders, "folder", nil, "copy this `FOLDER[=PLACE]` into the toolchain; repeatable")
	cmd.Flags().StringArrayVar(&tools.Env, "env", nil, "set `NAME=VALUE` in the toolchain; repeatable")
	cmd.Flags().StringVar(&tools.Config, "config", "", "keep this config `FILE` and its keys out of the toolchain, instead of the usual one")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options.Name = args[0]
		var digest string
		switch tools.Image = options; {
		case *isToolchain:
			digest, err = orchestrator.AddToolchain(cmd.Context(), tools)
		case len(tools.Programs)+len(tools.Folders)+len(tools.Env) > 0:
			err = problem.Input("--program, --folder and --env are for a toolchain").Hint("add --toolchain")
		default:
			digest, err = orchestrator.AddRuntime(cmd.Context(), options)
		}
		if err != nil {
			return err
		}
		return printLine(digest)
	}
	return cmd
}

func runtimeListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the stored runtimes", Args: cobra.NoArgs, Example: "  sequester runtime list --json"}
	var choices orchestrator.Choices
	addConfigFlag(cmd, &choices)
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(*cobra.Command, []string) error {
		list, err := orchestrator.ListRuntimes(choices)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(map[string][]orchestrator.RuntimeInfo{"runtimes": list})
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tVERSION\tSIZE\tUSED\tPINNED\tDIGEST")
		for _, r := range list {
			pinned := "no"
			if r.Pinned {
				pinned = "yes"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", safetext.Line(cmp.Or(r.Host, "(damaged)")), safetext.Clip(safetext.Line(cmp.Or(r.Version, "unknown")), 40),
				mebibytes(r.Size), r.Used.Format(time.DateOnly), pinned, r.Digest)
		}
		return table.Flush()
	}
	return cmd
}

func mebibytes(size int64) string { return fmt.Sprintf("%.1f MiB", float64(size)/(1<<20)) }

func runtimeExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export DIGEST PLACE", Short: "Write a runtime as an OCI image, and print the image's name", Args: cobra.ExactArgs(2),
		Long:    "Write a runtime as an OCI image, and print the image's name.\n\n" + placeHelp,
		Example: `  sequester runtime export "$DIGEST" codex.tar`,
	}
	var options runtimes.ExportOptions
	addHelpersFlag(cmd, &options.CredentialHelpers)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.To = args[1]
		image, err := orchestrator.ExportRuntime(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		return printLine(image)
	}
	return cmd
}

func runtimePruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prune [DIGEST...]", Short: "Remove the named runtimes, or those that are neither pinned nor used",
		Example: "  sequester runtime prune --unused-for 0",
	}
	var choices orchestrator.Choices
	var options runtimes.PruneOptions
	addConfigFlag(cmd, &choices)
	cmd.Flags().DurationVar(&options.UnusedFor, "unused-for", 7*24*time.Hour, "keep those that were used within this `TIME`")

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if options.Digests = args; options.UnusedFor < 0 {
			return problem.Input("--unused-for is negative")
		}
		removed, inUse, err := orchestrator.PruneRuntimes(choices, options)
		for _, r := range removed {
			err = cmp.Or(err, printLine(fmt.Sprintf("Removed %s (%s, %s)", r.Digest, cmp.Or(r.Host, "damaged"), mebibytes(r.Size))))
		}
		for _, r := range inUse {
			printNote(r.Digest + " is in use, and stays")
		}
		switch {
		case err != nil || len(removed)+len(inUse) > 0 && len(args) == 0:
			return err
		case len(inUse) > 0:
			return exitUnfinished
		case len(removed) == 0:
			return printLine("Nothing to remove: no runtime is both unpinned and unused for " + options.UnusedFor.String() + ".")
		}
		return nil
	}
	return cmd
}
