package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

// refusalHints has the cure for the refusals that an honest sender can meet.
var refusalHints = map[string]string{
	"malformed":         "a file is not what it should be, or its line endings were changed; copy it as binary",
	"unknown-log":       "the device pins another ledger's key",
	"no-quorum":         "the checkpoint lacks cosignatures that the device demands; `sequester receipt refresh` gets them",
	"wrong-repo":        "the device pins another repository",
	"wrong-policy":      "the review ran under a policy that the device does not pin",
	"not-authorized":    "the receipt's verdict does not authorize",
	"wrong-image":       "the receipt names another image, or none; `sequester release` makes one for this image",
	"rollback":          "the installed image is this one, or was released later",
	"needs-consistency": "pass --consistency with what `sequester ledger consistency SIZE --to RECEIPT` writes for the followed size",
	"stale":             "the device has followed the log past this checkpoint; send a fresh receipt",
	"fork":              "the ledger has signed two histories; keep these files and audit it",
}

func deviceCommand() *cobra.Command {
	return group("device", "Pin keys in firmware, and carry receipts and permits to a device",
		deviceHeaderCommand(), deviceSendCommand(), deviceStatusCommand(), devicePairCommand(), deviceAskCommand())
}

func addPortFlags(cmd *cobra.Command, port *orchestrator.DevicePort) {
	port.Baud, port.Timeout = 115200, 15*time.Second
	cmd.Flags().StringVar(&port.Path, "port", "", "the serial port's `PATH`")
	addNumberFlag(cmd, &port.Baud, 1, "baud", "the port's `NUMBER` of bits a second")
	addDurationFlag(cmd, &port.Timeout, "timeout", "give up after this `DURATION`")
	require(cmd, "port")
}

func deviceSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "send RECEIPT --port PATH", Args: cobra.ExactArgs(1),
		Short: "Ask a device whether a receipt authorizes an image",
		Long: `Ask a device whether a receipt authorizes an image. With --artifact, a device that
accepts counts the image as installed. Without it, the device judges the image
that the receipt names, and remembers nothing.

Exit status: 0 accepted, 1 refused, 2 bad input, 3 no answer.`,
		Example: "  sequester device send lamp.tlog-proof --artifact lamp.bin --port /dev/ttyACM0",
	}
	var options orchestrator.DeviceSendOptions
	addPortFlags(cmd, &options.Port)
	cmd.Flags().StringVar(&options.Artifact, "artifact", "", "send the SHA-256 of the image in this `FILE`")
	cmd.Flags().StringVar(&options.Consistency, "consistency", "", "send this consistency `FILE` too")
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.DeviceAnswer, error) {
		options.Receipt = args[0]
		answer, err := orchestrator.DeviceSend(ctx, options)
		if err != nil {
			return nil, err
		}
		return &answer, exitNo.unless(answer.Accepted)
	}, func(answer *orchestrator.DeviceAnswer) error {
		return printOut(describeDeviceAnswer(*answer, options.Artifact != ""))
	})
}

func deviceStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status --port PATH", Args: cobra.NoArgs,
		Short:   "Print what a device has installed and followed, or its key and how often it acted",
		Example: "  sequester device status --port /dev/ttyACM0",
	}
	var port orchestrator.DevicePort
	addPortFlags(cmd, &port)
	return answers(cmd, func(ctx context.Context, _ []string) (*orchestrator.DeviceState, error) {
		return ifSound(orchestrator.DeviceStatus(ctx, port))
	}, func(state *orchestrator.DeviceState) error {
		return printOut([]byte("Ready\n\n" + describeDeviceState(*state)))
	})
}

func describeDeviceAnswer(answer orchestrator.DeviceAnswer, withImage bool) []byte {
	headline, note := "Accepted", ""
	switch {
	case !answer.Accepted:
		headline, note = "Refused: "+answer.Reason, refusalHints[answer.Reason]
	case !withImage:
		note = "no --artifact was given, so no image was checked and the device remembers nothing"
	}
	text := fmt.Appendf(nil, "%s\n\n%s", headline, describeDeviceState(answer.DeviceState))
	if note != "" {
		text = fmt.Appendf(text, "\nNote: %s.\n", note)
	}
	return text
}

func describeDeviceState(state orchestrator.DeviceState) string {
	if state.Acts != nil {
		return fmt.Sprintf("  Key   %s\n  Acts  %d\n", state.Key, *state.Acts)
	}
	installed, followed := "nothing", "nothing"
	if state.InstalledIndex != nil {
		installed = fmt.Sprintf("entry %d", *state.InstalledIndex)
	}
	if state.FollowedSize != nil {
		followed = fmt.Sprintf("size %d", *state.FollowedSize)
	}
	return fmt.Sprintf("  Installed  %s\n  Followed   %s\n", installed, followed)
}
