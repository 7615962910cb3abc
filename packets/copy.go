package packets

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets/internal/git"
)

// WriteCopy writes the packet's tree as a tar archive, with the executable bits and
// the links that the manifest tells of. It holds nothing that the packet does not.
// A link may lead anywhere, so unpack it only in a sandbox.
func (p *Packet) WriteCopy(ctx context.Context, w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, file := range p.Manifest.Files {
		content, err := []byte(file.Link), ctx.Err()
		switch {
		case err != nil, file.Mode == ModeLink && file.Link != "":
		case file.Fate == Withheld:
			continue
		default:
			content, err = os.ReadFile(filepath.Join(p.Dir, TreeName, file.Path))
		}
		if err == nil {
			err = edit.AddTo(archive, file.Path, edit.Mode(file.Mode), content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

// WriteCopy writes every file and link of the commit as a tar archive. Nothing is
// withheld, masked or converted, but paths are spelled as in a manifest.
func (c *Candidate) WriteCopy(ctx context.Context, w io.Writer) error {
	if c == nil || c.repo == nil {
		return errors.New("copy the commit: its git objects are not here")
	}
	paths, err := c.paths(ctx)
	if err != nil {
		return err
	}
	var files []git.Path
	var ids []git.ID
	for _, path := range paths {
		if path.New.Mode.Regular() || path.New.Mode == git.Link {
			files, ids = append(files, path), append(ids, path.New.ID)
		}
	}
	archive := tar.NewWriter(w)
	err = c.repo.Read(ctx, git.BlobType, ids, func(blob git.Object) error {
		file := files[0]
		if files = files[1:]; blob.TooLarge {
			return problem.Refused("%s is over %d MiB", file.Name, git.MaxObjectSize>>20)
		}
		return edit.AddTo(archive, file.Name, edit.Mode(file.New.Mode), blob.Data)
	})
	if err != nil {
		return c.explainMissing(err)
	}
	return archive.Close()
}
