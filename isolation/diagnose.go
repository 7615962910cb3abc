package isolation

import (
	"context"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/diagnosis"
)

// Status grades a Check.
type Status string

// The grades of a Check.
const (
	OK   Status = "ok"
	Warn Status = "warn" // sandboxes start, with a known gap or not on every backend
	Fail Status = "fail" // Launch with default Options fails
)

// A Check is one finding about this machine. Detail may quote a backend's own
// words, so whoever prints it must escape it.
type Check struct {
	Name   string   `json:"name"`
	Status Status   `json:"status"`
	Detail string   `json:"detail"`
	Cure   []string `json:"hints,omitempty"`
}

// Diagnose starts an empty sandbox on each backend, and reports what stands in
// the way and what this machine cannot enforce. It leaves out oci and gvisor
// where their programs are not installed.
func Diagnose(ctx context.Context) []Check { return diagnose(ctx) }

// AppArmorProfile returns the text of a profile that lets this executable, and
// what it starts, make user namespaces. It belongs in /etc/apparmor.d/sequester.
func AppArmorProfile() (string, error) { return diagnosis.AppArmorProfile() }

func failed(name string, status Status, err error) Check {
	return Check{Name: name, Status: status, Detail: err.Error(), Cure: problem.Hints(err)}
}
