package bot

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation"
)

// RealFolder is the work folder's path with no link in it.
func (d *Declaration) RealFolder() string { return follow(d.WorkFolder).end() }

// Mounts returns the work folder's parts and the declared paths, by their real names.
func (d *Declaration) Mounts() ([]isolation.Mount, error) {
	missing, err := d.MissingFolders()
	if len(missing) > 0 {
		err = problem.Refused("%s is gone", missing[0]).Hint("restore it from a snapshot, or run `sequester bot provision %s`", d.Name)
	}
	if err != nil {
		return nil, err
	}
	mounts := []isolation.Mount{
		{Source: filepath.Join(d.RealFolder(), HomeName), Target: isolation.HomeDir, Writable: true},
		{Source: filepath.Join(d.RealFolder(), WorkName), Target: isolation.WorkDir, Writable: true},
	}
	for _, p := range d.Paths {
		mounts = append(mounts, isolation.Mount{Source: follow(p.Source).end(), Target: p.Target(), Writable: p.Writable})
	}
	return mounts, nil
}

// MissingFolders returns those of Home and Work that are yet to be made. It refuses to make
// a work folder of one that has some other use.
func (d *Declaration) MissingFolders() (missing []string, err error) {
	entries, err := os.ReadDir(d.WorkFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Refused("read the work folder: %w", err).Hint("make it your own, or set another work_folder")
	}
	for _, name := range []string{HomeName, WorkName} {
		switch i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }); {
		case i < 0:
			missing = append(missing, filepath.Join(d.WorkFolder, name))
		case !entries[i].IsDir():
			return nil, problem.Refused("%s is a link or a file, and must be a folder", filepath.Join(d.WorkFolder, name)).
				Hint("remove it; to keep the bot elsewhere, set work_folder")
		}
	}
	// The top of a file system has lost+found.
	others := slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return slices.Contains([]string{HomeName, WorkName, "lost+found"}, e.Name()) })
	if len(others) > 0 && (len(missing) > 0 || !d.hasItsFolder()) {
		return nil, problem.Refused("%s holds other things, such as %.80q, and is no bot's work folder", d.WorkFolder, others[0].Name()).
			Hint("set work_folder to a new or empty folder")
	}
	return missing, nil
}

// hasItsFolder reports whether provision has taken this work folder for the bot.
func (d *Declaration) hasItsFolder() bool {
	record, _ := LastRecord(d) // A damaged one says nothing.
	return record != nil && record.Declaration.WorkFolder == d.WorkFolder
}

// Home is a bot's HOME, seen from outside. The bot may have put anything there, so no method
// follows a link, even one that stays within it, or replaces what is there.
type Home struct{ root *os.Root }

// OpenHome needs the bot to be held, unless nothing is written.
func (d *Declaration) OpenHome() (*Home, error) {
	folder, err := os.OpenRoot(d.WorkFolder)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	root, err := descend(folder, HomeName, false)
	if err != nil {
		return nil, err
	}
	return &Home{root}, nil
}

// Close ends the use of h.
func (h *Home) Close() { _ = h.root.Close() } // It holds nothing unwritten.

// errInTheWay is a link or a file where a folder or a plain file was sought.
var errInTheWay = errors.New("is a link, or of another kind than it should be")

// descend opens a folder below root, one name at a time. With create it makes what is missing.
func descend(root *os.Root, folder string, create bool) (*os.Root, error) {
	name, rest, deeper := strings.Cut(folder, "/")
	if create {
		if err := root.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	seen, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !seen.IsDir() {
		return nil, errInTheWay
	}
	next, err := root.OpenRoot(name + "/.") // What is no folder by now fails, and cannot block.
	if err != nil {
		return nil, err
	}
	if opened, err := next.Stat("."); err != nil || !os.SameFile(seen, opened) {
		return nil, errors.Join(errInTheWay, next.Close())
	}
	if !deeper {
		return next, nil
	}
	defer next.Close()
	return descend(next, rest, create)
}

// Lacks reports whether a file is missing, with nothing of the bot's in its way.
func (h *Home) Lacks(file shift.File) (bool, error) {
	folder, err := descend(h.root, path.Dir(file.Path), false)
	if err == nil {
		defer folder.Close()
		_, err = folder.Lstat(path.Base(file.Path))
	}
	if missing := errors.Is(err, fs.ErrNotExist); missing || errors.Is(err, errInTheWay) {
		return missing, nil
	}
	return false, err
}

// Add writes a file that h Lacks.
func (h *Home) Add(file shift.File) error {
	folder, err := descend(h.root, path.Dir(file.Path), true)
	if err != nil {
		return err
	}
	defer folder.Close()
	return addFile(folder, path.Base(file.Path), bytes.NewReader(file.Content), 0o600)
}

// addFile writes a new file, whole or not at all.
func addFile(folder *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	const partial = ".sequester-partial"
	_ = folder.Remove(partial) // A kill may have left one.
	file, err := folder.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = folder.Link(partial, name) // Unlike a rename, this replaces nothing.
	}
	return errors.Join(err, folder.Remove(partial))
}
