//go:build firmware

package bench

import (
	"testing"

	"github.com/sequester/sequester/internal/testkit/cverifier"
)

// BenchmarkDevice counts under QEMU, so its figures do not depend on the machine.
func BenchmarkDevice(b *testing.B) {
	for _, cost := range cverifier.Build("../firmware/build").Costs(b) {
		row("device, "+cost.Name, "", "", " "+cost.Unit, float64(cost.Count), float64(cost.Budget))
	}
}
