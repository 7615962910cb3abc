//go:build linux

package backend

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/sequester/sequester/isolation/internal/diagnosis"
)

const (
	systemPath = "/usr/bin:/bin"
	useBuiltIn = "or use --backend userns, which needs nothing installed"
)

// versions spares a daemon one process for each launch. The key is a program's path.
var versions sync.Map

type knownVersion struct {
	file   os.FileInfo
	output string
}

// askVersion returns what a backend's program prints for --version, asking again only
// once the file is another.
func askVersion(ctx context.Context, backend, program string) (string, error) {
	file, err := os.Stat(program)
	if stored, ok := versions.Load(program); ok && err == nil {
		if known := stored.(knownVersion); os.SameFile(known.file, file) && known.file.ModTime().Equal(file.ModTime()) && known.file.Size() == file.Size() {
			return known.output, nil
		}
	}
	output, failure := runVersion(ctx, backend, program)
	if failure == nil && err == nil {
		versions.Store(program, knownVersion{file, output})
	}
	return output, failure
}

func runVersion(ctx context.Context, backend, program string) (string, error) {
	bounded, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var output Log
	cmd := exec.CommandContext(bounded, program, "--version")
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = []string{"PATH=" + systemPath}, &output, &output, time.Second
	if err := cmd.Run(); ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		return "", diagnosis.ThisHost().Explain(backend, output.Summary(err.Error()))
	}
	return output.String(), nil
}
