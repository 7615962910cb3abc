// Package workcopy gives an agent a throwaway copy of one commit, and reads its change out.
//
// Inside the sandbox there is only a file server, which lists a folder or reads a file. It
// may be the agent's by then, so every decision is made outside: an answer can do no more
// than claim that the copy holds something that the agent could have put there. No file
// of the copy is ever created on the host under the agent's name for it.
package workcopy

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/tarcopy"
	"github.com/sequester/sequester/packets"
)

// mountPoint is where the sandbox finds the archive.
const mountPoint = "/copy"

// A Note says why a path was not copied in or read out as it is. A folder's ends in "/".
type Note struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// Copy is one commit as an agent gets it.
type Copy struct {
	// Withheld are not in the copy, and Masked have a placeholder for each secret.
	Withheld, Masked []Note

	candidate *packets.Candidate
	dir       string
	base      outline
}

// Lay writes the copy's archive, of at most disk bytes, to a new folder in dir. The candidate
// must stay open until ReadOut has returned.
func Lay(ctx context.Context, candidate *packets.Candidate, filter packets.Filter, dir string, disk int64) (*Copy, error) {
	c := &Copy{candidate: candidate, dir: filepath.Join(dir, "copy"), base: outline{}}
	if err := cmp.Or(os.Mkdir(c.dir, 0o755), os.Chmod(c.dir, 0o755)); err != nil {
		return nil, err
	}
	err := tarcopy.Lay(c.dir, cmp.Or(disk, isolation.DefaultLimits().Disk), "run", func(w io.Writer) error {
		archive := tar.NewWriter(w)
		return cmp.Or(candidate.Checkout(ctx, filter, func(s edit.Source) error { return c.add(archive, s) }), archive.Close())
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(c.Withheld, byPath)
	slices.SortFunc(c.Masked, byPath)
	return c, nil
}

func byPath(a, b Note) int { return cmp.Compare(a.Path, b.Path) }

func (c *Copy) add(archive *tar.Writer, s edit.Source) error {
	file := c.base.add(s)
	if s.Withheld != "" {
		c.Withheld = append(c.Withheld, Note{s.Path, s.Withheld})
		return nil
	}
	if s.Masked != nil {
		c.Masked = append(c.Masked, Note{s.Path, "holds a secret"})
		file.masks, s.Data = masksOf(s), s.Masked
	}
	file.sum = sha256.Sum256(s.Data)
	return edit.AddTo(archive, s.Path, s.Mode, s.Data)
}

// Mount is what the sandbox's boundary needs for Unpack.
func (c *Copy) Mount() isolation.Mount { return isolation.Mount{Source: c.dir, Target: mountPoint} }

// Unpack fills the working directory of a writable sandbox. If git is on the sandbox's PATH,
// the copy becomes a repository with one commit.
func (c *Copy) Unpack(ctx context.Context, sandbox *isolation.Sandbox) error {
	if _, err := sandbox.Call(ctx, unpackTask, nil); err != nil {
		return fmt.Errorf("make the copy: %w", err)
	}
	return nil
}
