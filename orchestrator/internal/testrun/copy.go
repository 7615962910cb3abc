package testrun

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/review"
)

const copyName = "copy.tar"

// LayCopy puts the archive that write makes in a sandbox's context folder.
func LayCopy(contextDir string, limit int64, write func(io.Writer) error) error {
	file, err := os.OpenFile(filepath.Join(contextDir, copyName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 256<<10)
	return cmp.Or(write(&bounded{buffer, limit}), buffer.Flush(), file.Chmod(0o444), file.Close())
}

type bounded struct {
	w    io.Writer
	room int64
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.room -= int64(len(p)); b.room < 0 {
		return 0, problem.Refused("the copy is larger than the disk limit").Hint("raise `disk` under `tests` in config.yaml")
	}
	return b.w.Write(p)
}

// unpack fills the working directory. It runs in the sandbox, before any of the
// candidate's code.
func unpack() error {
	file, err := os.Open(path.Join(review.ContextDir, copyName))
	if err != nil {
		return err
	}
	defer file.Close()
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(bufio.NewReaderSize(file, 256<<10)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = place(root, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func place(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}
