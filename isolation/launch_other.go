//go:build !linux

package isolation

import (
	"context"
	"runtime"

	"github.com/sequester/sequester/internal/problem"
)

func enter(map[string]Task) {}

func launch(context.Context, Boundary, Options) (*Sandbox, error) { return nil, needLinux() }

func lend(string) error { return nil }

func diagnose(context.Context) []Check { return []Check{failed("kernel", Fail, needLinux())} }

func needLinux() error {
	return problem.Refused("the sandbox needs Linux, and this is %s", runtime.GOOS).
		Hint("run reviews in a Linux virtual machine; receipts can be verified anywhere")
}
