package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

const deviceExitHelp = `Exit status: 0 accepted, 1 refused, 2 bad input, 3 no answer.`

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

func deviceHeaderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "header --key KEY [--repo NAME --policy DIGEST] [--permits]", Args: cobra.NoArgs,
		Short: "Write the C header of what a device demands of a receipt",
		Example: `  sequester device header --key ledger.vkey --repo example.com/acme/lamp \
    --policy "$(sequester policy digest --host builtin)" --out sequester_pins.h
  sequester device header --key ledger.vkey --permits --out sequester_pins.h`,
	}
	var options orchestrator.DeviceHeaderOptions
	flags := cmd.Flags()
	flags.StringVar(&options.Key, "key", "", "the ledger's public `KEY`, or a trust file")
	flags.StringVar(&options.Repo, "repo", "", "the repository's `NAME`, or its SHA-256")
	flags.StringArrayVar(&options.Policies, "policy", nil, "accept reviews under the policy with this `DIGEST`; may be repeated")
	flags.BoolVar(&options.Follow, "follow", false, "follow the log by consistency proofs")
	flags.BoolVar(&options.Permits, "permits", false, "take permits; without a repository and a policy, take nothing else")
	flags.BoolVar(&options.UnwitnessedPermits, "unwitnessed-permits", false, "exempt permits from the trust file's quorum")
	flags.StringVar(&options.Out, "out", "", "write this `FILE` instead of standard output")
	flags.StringVarP(&options.Dir, dirFlag, "C", "", "instead of --repo, a folder `DIR` of the repository")
	addConfigFlag(cmd, &options.Choices)
	refuseRepeatedFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		header, repository, err := orchestrator.DeviceHeader(cmd.Context(), options)
		if err != nil {
			return err
		}
		if options.Dir != "" {
			printNote("pinned the repository " + repository)
		}
		if options.Out != "" {
			return nil
		}
		return printOut(header)
	}
	return cmd
}

func addPortFlags(cmd *cobra.Command, port *orchestrator.DevicePort) {
	flags := cmd.Flags()
	flags.StringVar(&port.Path, "port", "", "the serial port's `PATH`")
	flags.IntVar(&port.Baud, "baud", 115200, "the port's `RATE`")
	flags.DurationVar(&port.Timeout, "timeout", 15*time.Second, "give up after this `DURATION`")
	require(cmd, "port")
}

func deviceSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "send RECEIPT --port PATH", Args: cobra.ExactArgs(1),
		Short: "Ask a device whether a receipt authorizes an image",
		Long: `Ask a device whether a receipt authorizes an image. With --artifact, a device that
accepts counts the image as installed. Without it, the device judges the image
that the receipt names, and remembers nothing.

` + deviceExitHelp,
		Example: "  sequester device send lamp.tlog-proof --artifact lamp.bin --port /dev/ttyACM0",
	}
	var options orchestrator.DeviceSendOptions
	addPortFlags(cmd, &options.Port)
	cmd.Flags().StringVar(&options.Artifact, "artifact", "", "send the SHA-256 of the image in this `FILE`")
	cmd.Flags().StringVar(&options.Consistency, "consistency", "", "send this consistency `FILE` too")
	asJSON := addJSONFlag(cmd)
	refuseRepeatedFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Receipt = args[0]
		answer, err := orchestrator.DeviceSend(cmd.Context(), options)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(answer)
		default:
			err = printOut(describeDeviceAnswer(answer, options.Artifact != ""))
		}
		if !answer.Accepted {
			return cmp.Or(err, error(exitNo))
		}
		return err
	}
	return cmd
}

func deviceStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status --port PATH", Args: cobra.NoArgs,
		Short:   "Print what a device has installed and followed, or its key and how often it acted",
		Example: "  sequester device status --port /dev/ttyACM0",
	}
	var port orchestrator.DevicePort
	addPortFlags(cmd, &port)
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		state, err := orchestrator.DeviceStatus(cmd.Context(), port)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(state)
		}
		return printOut([]byte("Ready\n\n" + describeDeviceState(state)))
	}
	return cmd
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
