// Package wholefile writes a file whole or not at all. A link at the file's path is
// replaced, not followed.
package wholefile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace writes a file that a power cut may lose.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, false)
}

// ReplaceDurably writes a file that outlasts a power cut, in a folder that is made
// if need be.
func ReplaceDurably(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	err := os.Mkdir(dir, 0o700)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	isNew := err == nil
	if err := replace(path, data, mode, true); err != nil {
		return err
	}
	if err := SyncDir(dir); err != nil || !isNew {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}

func replace(path string, data []byte, mode fs.FileMode, durable bool) error {
	temporary := filepath.Join(filepath.Dir(path), ".partial-"+rand.Text())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // The first error is the one to report.
	}
	return err
}

// RemoveDurably removes a file so that no power cut brings it back.
func RemoveDurably(path string) error {
	if err := os.Remove(path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
