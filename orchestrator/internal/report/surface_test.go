package report

import (
	"reflect"
	"testing"

	"github.com/sequester/sequester/internal/testkit/frozen"
)

func TestSurfaceIsAsReleased(t *testing.T) {
	var lines []string
	for name, document := range map[string]reflect.Type{"review": reflect.TypeFor[reviewJSON](), "run": reflect.TypeFor[runJSON]()} {
		for _, field := range frozen.Fields(document) {
			if lines = append(lines, name+": json "+field.String()); field.Fault() != "" {
				t.Errorf("%s: %v: %s", name, field, field.Fault())
			}
		}
	}
	frozen.Hold(t, "testdata/surface.golden", lines)
}
