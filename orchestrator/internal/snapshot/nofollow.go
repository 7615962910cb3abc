package snapshot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

var errReplaced = errors.New("it changed while it was read")

// enter opens the folder that was seen under one name, and not a link that has taken its place.
func enter(parent *os.Root, name string, seen fs.FileInfo) (*os.Root, error) {
	folder, err := parent.OpenRoot(name + "/.") // What is no folder fails, and cannot block.
	if err != nil {
		return nil, err
	}
	if opened, err := folder.Stat("."); err != nil || !os.SameFile(seen, opened) {
		return nil, errors.Join(errReplaced, folder.Close())
	}
	return folder, nil
}

// open is enter for a file.
func open(parent *os.Root, name string, seen fs.FileInfo) (*os.File, error) {
	file, err := parent.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(seen, opened) || opened.Size() != seen.Size() || !opened.ModTime().Equal(seen.ModTime()) {
		return nil, errors.Join(errReplaced, file.Close())
	}
	return file, nil
}

// namesIn returns a folder's names in order.
func namesIn(folder *os.Root) ([]string, error) {
	dir, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// untilDone ends a long copy with its context.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Reader.Read(p)
}
