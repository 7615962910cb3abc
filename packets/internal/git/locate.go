package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sequester/sequester/internal/problem"
)

// ErrNoRepository reports a folder that lies in no repository.
var ErrNoRepository = errors.New("is not in a git repository")

// Location is where the parts of a repository are. All paths are absolute.
type Location struct {
	WorkTree  string // "" for a bare repository
	GitDir    string // holds this work tree's HEAD and index
	CommonDir string // holds objects and refs; differs from GitDir in a linked work tree
}

// Root returns the main work tree, or the bare repository.
func (l Location) Root() string {
	switch {
	case filepath.Base(l.CommonDir) == ".git":
		return filepath.Dir(l.CommonDir)
	case l.WorkTree != "" && l.GitDir == l.CommonDir:
		return l.WorkTree
	}
	return l.CommonDir
}

// locate finds the repository that dir lies in. It looks at the file system
// alone, because git's own search obeys core.worktree and GIT_DIR.
func locate(dir string) (Location, error) {
	start, err := filepath.Abs(dir)
	if err == nil {
		start, err = filepath.EvalSymlinks(start)
	}
	if err != nil {
		return Location{}, problem.Input("find the repository: %w", err).Hint("name a folder of the repository with -C")
	}
	for at := start; ; at = filepath.Dir(at) {
		dotGit := filepath.Join(at, ".git")
		info, err := os.Stat(dotGit)
		if errors.Is(err, fs.ErrPermission) {
			return Location{}, problem.Input("find the repository: %w", err)
		}
		if err == nil && !info.IsDir() {
			return followGitFile(dotGit)
		}
		if l, ok := inspect(dotGit, at); ok {
			return l, nil
		}
		if l, ok := inspect(at, ""); ok {
			return l, nil
		}
		if at == filepath.Dir(at) {
			return Location{}, problem.Input("%s %w", start, ErrNoRepository).
				Hint("run this inside a repository, or name one with -C")
		}
	}
}

// followGitFile follows the .git file of a linked work tree or a submodule.
func followGitFile(dotGit string) (Location, error) {
	workTree := filepath.Dir(dotGit)
	line, _ := readSmall(dotGit)
	if target, ok := strings.CutPrefix(line, "gitdir: "); ok {
		if l, ok := inspect(relativeTo(workTree, target), workTree); ok {
			return l, nil
		}
	}
	return Location{}, problem.Input("%s does not lead to a git repository", dotGit).
		Hint("if this work tree or its repository has moved, run: git worktree repair")
}

// inspect reports whether gitDir has the parts that make a git directory.
func inspect(gitDir, workTree string) (Location, bool) {
	if _, err := readSmall(filepath.Join(gitDir, "HEAD")); err != nil {
		return Location{}, false
	}
	commonDir := gitDir
	if target, err := readSmall(filepath.Join(gitDir, "commondir")); err == nil {
		commonDir = relativeTo(gitDir, target)
	}
	gitDir, errGit := filepath.EvalSymlinks(gitDir)
	commonDir, errCommon := filepath.EvalSymlinks(commonDir)
	ok := errGit == nil && errCommon == nil && isDir(filepath.Join(commonDir, "objects")) && isDir(filepath.Join(commonDir, "refs"))
	return Location{WorkTree: workTree, GitDir: gitDir, CommonDir: commonDir}, ok
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

const maxSmallFile = 8 << 10

// readSmall returns a file such as HEAD without its last line end. It does not block on a pipe.
func readSmall(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxSmallFile))
	return strings.TrimRight(string(data), "\r\n"), err
}
