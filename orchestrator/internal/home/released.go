package home

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Released lists the files of NoteReleased, of every log.
func (s State) Released() (paths []string) {
	dir := filepath.Join(string(s), releasedName)
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), ".") {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths
}

// NoteReleased keeps a checkpoint that someone may hold, unless one as long is kept.
// It lies outside the ledger's folder, so that it outlasts the loss of that. Each
// size has its own file, so no process can replace a longer one with a shorter.
func (s State) NoteReleased(origin string, size uint64, signed []byte) error {
	name := sha256.Sum256([]byte(origin))
	ofLog := filepath.Join(string(s), releasedName, fmt.Sprintf("%x-", name[:8]))
	path := fmt.Sprintf("%s%020d", ofLog, size)
	kept := slices.DeleteFunc(s.Released(), func(other string) bool { return !strings.HasPrefix(other, ofLog) })
	if len(kept) > 0 && slices.Max(kept) >= path {
		return nil
	}
	if err := s.makeFolder(releasedName); err != nil {
		return err
	}
	if err := ReplaceDurably(path, signed); err != nil {
		return s.unusable(err)
	}
	for _, shorter := range kept {
		_ = os.Remove(shorter) // One that stays does no harm.
	}
	return nil
}
