package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/packets"
)

func packetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "packet [RANGE] --out DIR",
		Short:   "Export what a reviewer would see, and print its digest",
		Long:    "Export what a reviewer would see, and print its digest.\n\n" + rangeHelp,
		Example: "  sequester packet main..feature --out packet",
		Args:    cobra.MaximumNArgs(1),
	}
	var options orchestrator.PacketOptions
	addDirFlag(cmd, &options.Dir)
	addConfigFlag(cmd, &options.Config)
	cmd.Flags().StringVar(&options.Out, "out", "", "the packet's `DIR`, which must be absent or empty")
	require(cmd, "out")
	cmd.AddCommand(packetVerifyCommand(), packetPushCommand(), packetPullCommand())
	return answers(cmd, func(ctx context.Context, args []string) (*digested, error) {
		options.Range = optional(args, 0)
		packet, notes, err := orchestrator.ExportPacket(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, note := range notes {
			printNote(note)
		}
		return &digested{packet.Digest}, nil
	}, printDigest)
}

type packetVerification struct {
	verified
	Paths int `json:"paths"`
}

func packetVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify DIR DIGEST", Short: "Check that a packet has no missing, extra or altered file", Args: cobra.ExactArgs(2),
		Example: `  sequester packet verify packet "$DIGEST"`,
	}
	format := addFormatFlag[packetVerification](cmd)

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		manifest, err := packets.Verify(args[0], args[1])
		switch {
		case err == nil:
			return format.print(soundPacket(manifest), printSoundPacket)
		case problem.IsInput(err):
			return err
		case format.json:
			return cmp.Or(printJSON(&packetVerification{verified: notVerified(err)}), error(exitNo))
		}
		printError(err)
		return exitNo
	}
	return cmd
}

func soundPacket(manifest *packets.Manifest) *packetVerification {
	return &packetVerification{verified{Verified: true}, len(manifest.Files)}
}

func printSoundPacket(v *packetVerification) error {
	return printLine(fmt.Sprintf("Verified: the packet matches its digest (paths: %d)", v.Paths))
}
