package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/packets/artifact"
)

func packetPushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "push DIR PLACE", Short: "Store a packet as an OCI artifact, and print the artifact's name", Args: cobra.ExactArgs(2),
		Long:    "Store a packet as an OCI artifact, and print the artifact's name. Whoever can\nread it can read the source code.\n\n" + placeHelp,
		Example: "  sequester packet push packet registry.example.com/team/packets",
	}
	var options artifact.Options
	addHelpersFlag(cmd, &options.CredentialHelpers)
	return answers(cmd, func(ctx context.Context, args []string) (*placed, error) {
		options.Dir, options.Place = args[0], args[1]
		pushed, err := artifact.Push(ctx, options)
		return ifSound(placed{pushed.Place}, err)
	}, printPlace)
}

func packetPullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pull PLACE DIGEST --out DIR", Short: "Fetch the packet with this digest, and verify it", Args: cobra.ExactArgs(2),
		Long:    "Fetch the packet with this digest, and verify it.\n\n" + placeHelp,
		Example: `  sequester packet pull registry.example.com/team/packets "$DIGEST" --out packet`,
	}
	var options artifact.Options
	cmd.Flags().StringVar(&options.Dir, "out", "", "the packet's `DIR`, which must be absent or empty")
	require(cmd, "out")
	addHelpersFlag(cmd, &options.CredentialHelpers)
	return answers(cmd, func(ctx context.Context, args []string) (*packetVerification, error) {
		options.Place, options.Digest = args[0], args[1]
		manifest, err := orchestrator.PullPacket(ctx, options)
		if err != nil {
			return nil, err
		}
		return soundPacket(manifest), nil
	}, printSoundPacket)
}
