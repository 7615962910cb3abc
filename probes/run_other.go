//go:build !linux

package probes

import (
	"context"
	"runtime"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/claim"
)

type controls struct{}

func (*controls) Close() error { return nil }

func plant(Options) (*controls, error) { return nil, needLinux() }

func run(context.Context, *controls, *isolation.Sandbox, string) ([]Result, error) {
	return nil, needLinux()
}

func runClaims(context.Context, claim.Set, *isolation.Sandbox) ([]Result, error) {
	return nil, needLinux()
}

func observe(context.Context, []byte) ([]byte, error) { return nil, needLinux() }

func needLinux() error {
	return problem.Refused("there is no sandbox to probe on %s", runtime.GOOS).Hint("run reviews in a Linux virtual machine")
}
