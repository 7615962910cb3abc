package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// What the initialisation of packages allocates stands in for the time that it takes,
// which every hook call, sandbox and command pays.
func TestTheHookAndTheProbesRunBeforeMostOfTheProgramIsInitialised(t *testing.T) {
	const module = "github.com/sequester/sequester/"
	limits := map[string]int{
		module + "adapters/internal/hook": 100 << 10,
		module + "probes/internal/inside": 500 << 10,
		module + "orchestrator":           5 << 20, // with the libraries that only tests link
	}
	cmd := exec.Command(os.Args[0], "-test.run=^$")
	cmd.Env = []string{"GODEBUG=inittrace=1", "PATH=" + os.Getenv("PATH")}
	trace, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, trace)
	}
	allocated := 0
	for line := range strings.Lines(string(trace)) {
		var (
			name     string
			at, took float64
			size     int
		)
		if _, err := fmt.Sscanf(line, "init %s @%f ms, %f ms clock, %d bytes", &name, &at, &took, &size); err != nil {
			continue
		}
		allocated += size
		if limit, ok := limits[name]; ok && allocated > limit {
			t.Errorf("%s comes after %d KiB of initialisation, and may come after %d; GODEBUG=inittrace=1 shows whose", name, allocated>>10, limit>>10)
		}
		delete(limits, name)
	}
	for name := range limits {
		t.Errorf("%s is not in the trace", name)
	}
}
