package orchestrator

import (
	"bytes"
	"context"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/device"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// DevicePort is the serial port of a device.
type DevicePort struct {
	Path    string
	Baud    int
	Timeout time.Duration
}

// DeviceState is what a device remembers. A field is nil until it has a value.
type DeviceState struct {
	// InstalledIndex is that of the entry that authorized the installed image.
	InstalledIndex *uint64 `json:"installed_entry"`
	// FollowedSize is that of the checkpoint that the device has followed the log to.
	FollowedSize *uint64 `json:"followed_size"`
	// Key and Acts are those of a device that takes permits: its public key, and how
	// often it has acted since its reset.
	Key  string  `json:"key,omitempty"`
	Acts *uint64 `json:"acts,omitempty"`
}

func deviceState(a device.Answer) DeviceState {
	return DeviceState{InstalledIndex: a.Installed, FollowedSize: a.Followed, Key: a.Key, Acts: a.Acts}
}

// DeviceStatus asks a device for its state.
func DeviceStatus(ctx context.Context, port DevicePort) (DeviceState, error) {
	answer, err := device.Port(port).Ask(ctx, device.Request{})
	return deviceState(answer), err
}

// DeviceSendOptions name the files for a device to judge.
type DeviceSendOptions struct {
	Port    DevicePort
	Receipt string
	// Artifact is the image, of which only the digest is sent. Without it the
	// device judges the image that the receipt names, and remembers nothing.
	Artifact string
	// Consistency is for a device that follows the log.
	Consistency string
}

// DeviceAnswer is a device's decision, and its state after that.
type DeviceAnswer struct {
	Accepted bool `json:"accepted"`
	// Reason is the verifier's name for a refusal, such as "rollback".
	Reason string `json:"reason,omitempty"`
	DeviceState
}

// DeviceSend has a device judge a receipt. A refusal is an answer, not an error.
func DeviceSend(ctx context.Context, options DeviceSendOptions) (DeviceAnswer, error) {
	request, err := options.request(ctx)
	if err != nil {
		return DeviceAnswer{}, err
	}
	answer, err := device.Port(options.Port).Ask(ctx, request)
	return DeviceAnswer{Accepted: answer.Outcome == device.Accepted, Reason: answer.Reason, DeviceState: deviceState(answer)}, err
}

func (o DeviceSendOptions) request(ctx context.Context) (request device.Request, err error) {
	if request.Receipt, err = readReceipt(o.Receipt); err != nil {
		return request, err
	}
	if len(bytes.TrimSpace(request.Receipt)) == 0 {
		return request, problem.Input("the receipt %s is empty", o.Receipt).Hint("`sequester release` writes one for an image")
	}
	if o.Consistency != "" {
		if request.Consistency, err = home.ReadUserFile("consistency file", o.Consistency, receipt.MaxSize); err != nil {
			return request, err
		}
	}
	if o.Artifact != "" {
		request.Artifact, err = home.DigestUserFile(ctx, "artifact", o.Artifact)
	}
	return request, err
}
