package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator"
)

// permitHints has the cure for the refusals that an honest relay can meet.
var permitHints = map[string]string{
	"denied":         "`sequester actors show` lists what the device may do",
	"expired":        "the permit came too long after the device asked; ask again",
	"not-pending":    "the device was reset meanwhile; ask again",
	"wrong-nonce":    "somebody else made the device ask meanwhile; ask again",
	"unknown-log":    "the device pins another ledger's key",
	"retired-log":    "the device pins this ledger as retired",
	"distrusted-log": "the device pins this ledger as distrusted",
	"no-quorum":      "the device demands cosignatures, which a permit does not have; see `sequester device header --unwitnessed-permits`",
}

func addLinkFlags(cmd *cobra.Command) *orchestrator.DeviceLink {
	link := new(orchestrator.DeviceLink)
	addPortFlags(cmd, &link.Port)
	addDoorFlags(cmd, &link.Authority, &link.CAFile, nil)
	addConfigFlag(cmd, &link.Config)
	return link
}

func devicePairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pair NAME --port PATH", Args: cobra.ExactArgs(1),
		Short:   "Have a device ask to become an actor, and print the code to approve",
		Example: "  sequester device pair lamp --port /dev/ttyACM0",
	}
	link := addLinkFlags(cmd)
	return answers(cmd, func(ctx context.Context, args []string) (*actor.Pairing, error) {
		return ifSound(link.Pair(ctx, args[0]))
	}, func(pairing *actor.Pairing) error {
		return printLines(
			fmt.Sprintf("The device with the key %s asks to pair as %s.", pairing.Key, pairing.Name),
			fmt.Sprintf("Until %s, its owner approves with:", pairing.Expires.Local().Format(time.TimeOnly)),
			"", "  sequester actors approve "+pairing.Code)
	})
}

func deviceAskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ask SCOPE [PARAMS] --port PATH", Args: cobra.RangeArgs(1, 2),
		Short: "Have a device ask for a permit, and carry the answer back to it",
		Long: `Have a device ask for a permit, and carry the answer back to it. The device
verifies the answer itself, and acts only on an allow. PARAMS is JSON.

Exit status: 0 it acted, 1 it did not, 2 bad input, 3 no permit or no answer.`,
		Example: `  sequester device ask unlock --port /dev/ttyACM0
  sequester device ask order '{"amount": 5, "currency": "USD"}' --port /dev/ttyACM0`,
	}
	link := addLinkFlags(cmd)
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.DeviceAct, error) {
		act, err := link.Ask(ctx, args[0], optional(args, 1))
		if err != nil {
			return nil, err
		}
		return &act, exitNo.unless(act.Acted)
	}, func(act *orchestrator.DeviceAct) error { return printLines(describeDeviceAct(*act)...) })
}

func describeDeviceAct(act orchestrator.DeviceAct) []string {
	lines := []string{"Acted", ""}
	if !act.Acted {
		lines[0] = "Did not act: " + act.Reason
	}
	if act.Entry != nil {
		lines = append(lines, fmt.Sprintf("  Permit  entry %d, %s", *act.Entry, act.Decision))
	}
	if act.Acts != nil {
		lines = append(lines, fmt.Sprintf("  Acts    %d", *act.Acts))
	}
	if hint := permitHints[act.Reason]; hint != "" {
		lines = append(lines, "", "Note: "+hint+".")
	}
	return lines
}
