package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
)

// spareDir is where a sandbox sees a SpareShell.
const spareDir = "/.shell"

// A SpareShell is a place for a shell in a sandbox that must have none until a person
// opens a terminal there. It is safe for concurrent use.
type SpareShell struct {
	dir string

	mu  sync.Mutex
	env []string // nil until the place is filled
}

// ReserveShell allows b a terminal, and mounts dir in it read-only. dir must be an
// empty folder that anyone may read. The caller removes it after the sandbox's end.
func ReserveShell(b *isolation.Boundary, dir string) *SpareShell {
	b.Terminal = true
	b.Mounts = append(b.Mounts, isolation.Mount{Source: dir, Target: spareDir})
	return &SpareShell{dir: dir}
}

// Fill copies the built-in toolchain into the place, unless it has done so before, and
// returns options that run its bash. From then on the agent can run it too.
func (s *SpareShell) Fill(ctx context.Context, shell *runtimes.Runtime, opts isolation.TerminalOptions) (isolation.TerminalOptions, error) {
	const bash = binDir + "/bash"
	if !shell.Has(bash) {
		return opts, problem.Refused("a terminal in a review needs bash, and this machine has none").Hint("install bash")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.env == nil {
		libraries, err := shell.Relocate(ctx, s.dir, spareDir)
		if err != nil {
			s.empty()
			return opts, err
		}
		s.env = []string{libraries, "PATH=" + spareDir + binDir, "SHELL=" + spareDir + bash}
		if shell.Has(locale) {
			s.env = append(s.env, "LANG=C.UTF-8", "LOCPATH="+spareDir+filepath.Dir(locale))
		}
	}
	opts.Bash, opts.Env = spareDir+bash, s.env
	return opts, nil
}

// empty keeps the folder itself, which is mounted. What it leaves fails the next Fill.
func (s *SpareShell) empty() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join(s.dir, entry.Name()))
	}
}
