package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator"
)

func runtimeCommand() *cobra.Command {
	return listingGroup("runtime", "Manage the stored files of outside Task Hosts and toolchains",
		runtimeListCommand, runtimeAddCommand(), runtimeExportCommand(), runtimePruneCommand())
}

func runtimeAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add (HOST | --toolchain NAME)", Short: "Store a Task Host's runtime or a toolchain, and print its digest", Args: cobra.MaximumNArgs(1),
		Long: `Store a Task Host's runtime, and print its digest. It is collected from the
installed program, or imported from an image. To have reviews use it, pin it in
the config:  runtimes: {HOST: DIGEST}

With --toolchain it is for tests: an image with /bin/sh, or else this machine's
shell and utilities with the programs and folders that you name. Pin it under
toolchains: {NAME: DIGEST}

IMAGE is REGISTRY/REPOSITORY@sha256:DIGEST, an OCI layout's folder or a tarball.`,
		Example: "  sequester runtime add claude\n  sequester runtime add codex --from codex.tar\n" +
			`  sequester runtime add --toolchain go --program go --folder "$(go env GOROOT)"`,
	}
	var options runtimes.ImportOptions
	cmd.Flags().StringVar(&options.From, "from", "", "import this `IMAGE`")
	cmd.Flags().StringVar(&options.Digest, "digest", "", "refuse unless the image or its runtime has this `DIGEST`")
	cmd.Flags().StringVar(&options.Version, "host-version", "", "the `VERSION` of the Task Host in the image")
	addHelpersFlag(cmd, &options.CredentialHelpers)
	var tools orchestrator.ToolchainOptions
	toolchain := cmd.Flags().String("toolchain", "", "make a toolchain of this `NAME`, in which tests can run")
	cmd.Flags().StringArrayVar(&tools.Programs, "program", nil, "put this `PROGRAM` on the toolchain's PATH; may be repeated")
	cmd.Flags().StringArrayVar(&tools.Folders, "folder", nil, "copy this `DIR[=PLACE]` into the toolchain; may be repeated")
	cmd.Flags().StringArrayVar(&tools.Env, "env", nil, "set `NAME=VALUE` in the toolchain; may be repeated")
	cmd.Flags().StringVar(&tools.Config, "config", "", "keep this config `FILE` and its keys out of the toolchain, instead of the usual one")
	return answers(cmd, func(ctx context.Context, args []string) (*digested, error) {
		options.Name = cmp.Or(*toolchain, optional(args, 0))
		switch tools.Image = options; {
		case (len(args) == 1) == (*toolchain != ""):
			return nil, usageError(cmd, errors.New("give either a Task Host or --toolchain"))
		case *toolchain != "":
			digest, err := orchestrator.AddToolchain(ctx, tools)
			return ifSound(digested{digest}, err)
		case len(tools.Programs)+len(tools.Folders)+len(tools.Env) > 0:
			return nil, usageError(cmd, errors.New("--program, --folder and --env need --toolchain"))
		}
		digest, err := orchestrator.AddRuntime(ctx, options)
		return ifSound(digested{digest}, err)
	}, printDigest)
}

type runtimeList struct {
	Runtimes []orchestrator.RuntimeInfo `json:"runtimes"`
}

func runtimeListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the stored runtimes", Args: cobra.NoArgs, Example: "  sequester runtime list --json"}
	var choices orchestrator.Choices
	addConfigFlag(cmd, &choices.Config)
	return answers(cmd, func(context.Context, []string) (*runtimeList, error) {
		list, err := orchestrator.ListRuntimes(choices)
		return ifSound(runtimeList{list}, err)
	}, func(list *runtimeList) error {
		if len(list.Runtimes) == 0 {
			printNote("there are no runtimes; `sequester runtime add HOST` stores one")
			return nil
		}
		rows := [][]string{{"NAME", "VERSION", "SIZE", "USED", "PINNED", "DIGEST"}}
		for _, r := range list.Runtimes {
			rows = append(rows, []string{
				cmp.Or(r.Host, "(damaged)"), safetext.Clip(cmp.Or(r.Version, "unknown"), 40), mebibytes(r.Size),
				r.Used.Local().Format(time.DateOnly), yesOrNo(r.Pinned), r.Digest,
			})
		}
		return printRows(rows)
	})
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
	return answers(cmd, func(ctx context.Context, args []string) (*placed, error) {
		options.To = args[1]
		image, err := orchestrator.ExportRuntime(ctx, args[0], options)
		return ifSound(placed{image}, err)
	}, printPlace)
}

type pruned struct {
	Removed []orchestrator.RuntimeInfo `json:"removed"`
	InUse   []orchestrator.RuntimeInfo `json:"in_use"`
}

func runtimePruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prune [DIGEST...]", Short: "Remove the named runtimes, or those that are neither pinned nor used", Args: cobra.ArbitraryArgs,
		Example: "  sequester runtime prune --unused-for 0",
	}
	var choices orchestrator.Choices
	options := runtimes.PruneOptions{UnusedFor: 7 * 24 * time.Hour}
	addConfigFlag(cmd, &choices.Config)
	unusedFor := durationValue{Duration: &options.UnusedFor, mayBeZero: true}
	cmd.Flags().Var(unusedFor, "unused-for", "keep those that were used within this `DURATION`; 0 keeps none")

	return answers(cmd, func(_ context.Context, digests []string) (*pruned, error) {
		options.Digests = digests
		removed, inUse, err := orchestrator.PruneRuntimes(choices, options)
		if err != nil && len(removed)+len(inUse) == 0 {
			return nil, err
		}
		return &pruned{removed, inUse}, cmp.Or(err, exitUnfinished.unless(len(digests) == 0 || len(inUse) == 0))
	}, func(done *pruned) error {
		var lines []string
		for _, r := range done.Removed {
			lines = append(lines, fmt.Sprintf("Removed %s (%s, %s)", r.Digest, cmp.Or(r.Host, "damaged"), mebibytes(r.Size)))
		}
		for _, r := range done.InUse {
			printNote(r.Digest + " is in use, and stays")
		}
		if len(done.Removed)+len(done.InUse) == 0 {
			return printLine("Nothing to remove: no runtime is both unpinned and unused for " + unusedFor.String() + ".")
		}
		return printLines(lines...)
	})
}
