// Package probes shows that a running sandbox keeps to its boundary.
//
// A probe tries something that must not work. Its failure proves nothing unless
// it could have worked, so each probe has a control: the file that is missing
// inside is readable outside, the listener that is out of reach inside answers
// outside. Prepare plants these on the host before the sandbox starts, Task looks
// from the inside, and Plan.Run compares the two views.
//
// The inside view comes from the sandbox's init, so Run must be the first Call.
// Where the host's kernel can be asked instead, it is.
package probes

import (
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/probes/internal/inside"
)

// TaskName is the name under which Task must be given to isolation.Main.
const TaskName = inside.TaskName

// Outcome is what a probe found.
type Outcome string

// The outcomes of a probe.
const (
	Pass    Outcome = "PASS"    // denied, and the control worked
	Fail    Outcome = "FAIL"    // the boundary does not hold
	Vacuous Outcome = "VACUOUS" // the control did not work, so nothing is proved
	Gap     Outcome = "GAP"     // this host cannot enforce it
)

// Result is the outcome of one probe. Detail holds no text from the sandbox,
// and no local path unless it is that of a claim.
type Result struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// Options names what a sandbox should and should not see.
type Options struct {
	// PacketDir is the folder that the sandbox has at /packet. Its manifest.json
	// must be there by the time of Run. It is empty for a workshop: a sandbox with
	// a writable working directory and no /packet, and the only kind that may have
	// writable mounts.
	PacketDir string
	// ScratchDir is where the sentinel file goes; if empty, the system's
	// temporary folder.
	ScratchDir string
}

// Required returns the probes that every sandbox must pass.
func Required() []string {
	return []string{"files", "packet", "home", "environment", "descriptors", "processes", "network", "namespaces", "capabilities", "seccomp"}
}

// Optional returns the probes that may report a gap, unless a policy requires them.
func Optional() []string { return []string{"landlock", "cgroups"} }

// Admit returns nil if a sandbox with these results may be used: no probe failed,
// and each one in Required or alsoRequired is there and passed.
func Admit(results []Result, alsoRequired []string) error {
	reasons := unproven(results, append(Required(), alsoRequired...))
	if len(reasons) == 0 {
		return nil
	}
	return problem.Refused("the sandbox is not proven: %s", strings.Join(reasons, "; ")).
		Hint("run `sequester doctor` to check this machine, and `sequester probe` to repeat the probes")
}

// unproven lists each failure, and each required probe that is missing or did not pass.
func unproven(results []Result, required []string) (reasons []string) {
	for _, r := range results {
		tolerable := r.Outcome == Gap || r.Outcome == Vacuous
		if r.Outcome != Pass && (!tolerable || slices.Contains(required, r.Name)) {
			reasons = append(reasons, r.Name+" is "+string(r.Outcome)+" ("+r.Detail+")")
		}
	}
	for i, name := range required {
		if slices.Index(required, name) == i && len(named(results, name)) == 0 {
			reasons = append(reasons, name+" did not run")
		}
	}
	return reasons
}

func named(results []Result, name string) []Result {
	return slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Name != name })
}
