//go:build firmware

package bench

import (
	"fmt"
	"testing"

	"github.com/sequester/sequester/internal/testkit/cverifier"
)

// BenchmarkDevice counts under QEMU, so its figures do not depend on the machine.
func BenchmarkDevice(b *testing.B) {
	for _, cost := range cverifier.Build("../firmware/build").Costs(b) {
		row("device, "+cost.Name, fmt.Sprint(cost.Count, " ", cost.Unit), fmt.Sprint("budget ", cost.Budget), "x", float64(cost.Count)/float64(cost.Budget), 1)
	}
}
