package home

import (
	"os"
	"path/filepath"
)

const fetchedName = "fetched"

// Fetched makes and returns a folder for a verdict that a daemon elsewhere gave.
func (s State) Fetched(name string) (string, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return "", s.unusable(err)
	}
	if err := s.makeFolder(fetchedName); err != nil {
		return "", err
	}
	dir := filepath.Join(string(s), fetchedName, name)
	return dir, os.MkdirAll(dir, 0o700)
}
