package home

import (
	"os"
	"path/filepath"
)

const patchesName = "patches"

// Patches makes and returns the folder for the patches of runs that name no other.
func (s State) Patches() (string, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return "", s.unusable(err)
	}
	return filepath.Join(string(s), patchesName), s.makeFolder(patchesName)
}
