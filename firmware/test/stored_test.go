//go:build firmware

package firmware_test

import (
	"encoding/binary"
	"os"
	"testing"

	"github.com/sequester/sequester/internal/testkit/cverifier"
	"github.com/sequester/sequester/internal/testkit/forge"
)

// The sample is the state of a device that has installed entry 5, and followed the log to size 13.
func TestSampleDeviceStateStillBarsARollback(t *testing.T) {
	data, err := os.ReadFile("testdata/state-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	var stored state
	if n, err := binary.Decode(data, binary.LittleEndian, &stored); err != nil || n != len(data) {
		t.Fatalf("%d of %d bytes were read: %v", n, len(data), err)
	}
	later := stored
	later.Version++

	device := build.Start(t, "gcc")
	for _, c := range []struct {
		before, after state
		index, size   uint64
		want          string
	}{
		{stored, stored, 5, 13, "rollback"},
		{stored, stored, 6, 7, "stale"},
		{stored, installed(stored, thisLog, 6), 6, 13, "ok"},
		{later, later, 6, 13, "bad-state"},
	} {
		r := request{
			Operation: cverifier.AcceptImage, Pins: devicePins(t), State: &c.before, Image: forge.Digest("artifact"),
			File: []byte(history.Receipt(c.index, c.size, thisLog, witness).String()),
		}
		r.Pins.Follow = true
		if answer := device.Call(t, r); answer.Result() != c.want || answer.State != c.after {
			t.Errorf("entry %d of %d: %s, want %s; the state is %+v", c.index, c.size, answer.Result(), c.want, answer.State)
		}
	}
}
