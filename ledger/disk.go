package ledger

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sequester/sequester/internal/fuse"
)

// present errs on the side of yes, which is the cautious side for every caller
// that could overwrite the file.
func present(disk vfs.FS, path string) bool {
	_, err := disk.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// exists errs on the side of no.
func exists(disk vfs.FS, path string) bool {
	_, err := disk.Stat(path)
	return err == nil
}

func readFile(disk vfs.FS, path string) (string, error) {
	f, err := disk.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	return string(data), err
}

// writeFile makes a file and its name durable, or blows the fuse.
func writeFile(disk *fuse.FS, path, content string) {
	f, err := disk.Create(path, vfs.WriteCategoryUnspecified)
	if err == nil {
		_, err = io.WriteString(f, content)
		err = cmp.Or(err, f.Sync(), f.Close(), syncFolder(disk, filepath.Dir(path)))
	}
	disk.Keep(err)
}

// move renames durably.
func move(disk vfs.FS, from, to string) error {
	return cmp.Or(disk.Rename(from, to), syncFolder(disk, filepath.Dir(to)), syncFolder(disk, filepath.Dir(from)))
}

func syncFolder(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
