package bot

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/wholefile"
)

// How says in what way a file in the rendered folder is not as it should be.
type How string

// The ways.
const (
	Missing How = "missing"
	Stale   How = "stale"  // it is as an earlier render wrote it
	Edited  How = "edited" // somebody changed or added it
)

// Difference is one such file.
type Difference struct {
	Path string `json:"path"`
	How  How    `json:"how"`
	// Copy is where WriteRendered has kept a hand edit.
	Copy string `json:"copy,omitempty"`
}

// manifest has the SHA-256 of each file that was last written. Without it, whatever differs
// counts as a hand edit, and so is kept.
type manifest struct {
	Version int               `json:"version"`
	Files   map[string]string `json:"files"`
}

const manifestVersion = 1

func (d *Declaration) manifestPath() string { return filepath.Join(d.Places().State, "rendered.json") }

// Compare says how the rendered folder differs from files. It writes nothing.
func (d *Declaration) Compare(files []File) ([]Difference, error) {
	var last manifest
	if data, err := os.ReadFile(d.manifestPath()); err != nil || json.Unmarshal(data, &last) != nil || last.Version != manifestVersion {
		last = manifest{}
	}
	wanted := map[string]File{}
	for _, file := range files {
		wanted[file.Path] = file
	}
	differences := []Difference{}
	folder := os.DirFS(d.Places().Rendered)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		want, isWanted := wanted[path]
		if err != nil || entry.IsDir() && !isWanted {
			return err
		}
		delete(wanted, path)
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var data []byte
		if info.Mode().IsRegular() {
			data, _ = fs.ReadFile(folder, path) // One that was made unreadable is edited.
		}
		switch same := isWanted && bytes.Equal(data, want.Data); {
		case same && info.Mode()&0o100 == want.Mode&0o100:
		case !same && last.Files[path] == actor.SHA256(data):
			differences = append(differences, Difference{Path: path, How: Stale})
		default:
			differences = append(differences, Difference{Path: path, How: Edited})
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for path := range wanted {
		differences = append(differences, Difference{Path: path, How: Missing})
	}
	slices.SortFunc(differences, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return differences, nil
}

// WriteRendered makes the rendered folder hold just files, and returns what differed. Hand
// edits are first moved to a new folder.
func (d *Declaration) WriteRendered(files []File) ([]Difference, error) {
	differences, err := d.Compare(files)
	if err == nil {
		err = d.MakeState()
	}
	if err == nil {
		err = os.MkdirAll(d.Places().Rendered, 0o700)
	}
	if err != nil {
		return nil, err
	}
	if err := d.keepEdits(differences); err != nil {
		return nil, err
	}
	for _, difference := range differences {
		path := filepath.Join(d.Places().Rendered, difference.Path)
		if i := slices.IndexFunc(files, func(f File) bool { return f.Path == difference.Path }); i >= 0 {
			err = wholefile.ReplaceDurably(path, files[i].Data, files[i].Mode)
		} else if difference.How == Stale {
			err = os.Remove(path)
		}
		if err != nil {
			return nil, err
		}
	}
	written := manifest{manifestVersion, map[string]string{}}
	for _, file := range files {
		written.Files[file.Path] = actor.SHA256(file.Data)
	}
	data, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	return differences, wholefile.Replace(d.manifestPath(), data, 0o600)
}

func (d *Declaration) keepEdits(differences []Difference) error {
	if !slices.ContainsFunc(differences, func(d Difference) bool { return d.How == Edited }) {
		return nil
	}
	places := d.Places()
	kept, err := os.MkdirTemp(places.State, "edits-"+time.Now().Format(time.DateOnly)+"-")
	if err != nil {
		return err
	}
	for i, difference := range differences {
		if difference.How != Edited {
			continue
		}
		to := filepath.Join(kept, difference.Path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(filepath.Join(places.Rendered, difference.Path), to)); err != nil {
			return err
		}
		differences[i].Copy = to
	}
	return nil
}
