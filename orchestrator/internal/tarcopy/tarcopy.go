// Package tarcopy carries a commit's files into a sandbox's working directory. They
// travel as an archive, so that no link or name of theirs ever exists on the host.
package tarcopy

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
)

const copyName = "copy.tar"

// Lay puts the archive that write makes in a folder that a sandbox sees. section is
// the part of config.yaml that sets the limit.
func Lay(dir string, limit int64, section string, write func(io.Writer) error) error {
	file, err := os.OpenFile(filepath.Join(dir, copyName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 256<<10)
	return cmp.Or(write(&bounded{buffer, limit, section}), buffer.Flush(), file.Chmod(0o444), file.Close())
}

type bounded struct {
	w       io.Writer
	room    int64
	section string
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.room -= int64(len(p)); b.room < 0 {
		return 0, problem.Refused("the copy is larger than the disk limit").Hint("raise `disk` under `%s` in config.yaml", b.section)
	}
	return b.w.Write(p)
}

// Unpack fills the folder into from the one that Lay was given. It runs in the sandbox, before
// any of the candidate's code.
func Unpack(dir, into string) error {
	file, err := os.Open(path.Join(dir, copyName))
	if err != nil {
		return err
	}
	defer file.Close()
	root, err := os.OpenRoot(into)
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
	switch header.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	case tar.TypeDir:
		return root.Mkdir(header.Name, 0o755)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}
