//go:build linux

package guest

import (
	"fmt"
	"io"
	"os"

	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/mount"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// settleProc deals with a /proc that belongs to the PID namespace around the
// init's. It covers it with the init's own if spec declares one. Otherwise it has
// the backend remove it, by a byte on standard input that comes back when done.
func settleProc(spec wire.Spec) error {
	if layout.HasProc(spec.Mounts) {
		return mount.New(layout.TypeProc, layout.Proc, "")
	}
	request := []byte{0}
	_, err := os.Stdin.Write(request)
	if err == nil {
		_, err = io.ReadFull(os.Stdin, request)
	}
	if err != nil {
		return fmt.Errorf("have /proc removed: %w", err)
	}
	return nil
}
