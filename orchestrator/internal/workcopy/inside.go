package workcopy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"syscall"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/tarcopy"
)

const (
	unpackTask = "workcopy.unpack"
	serveTask  = "workcopy.serve"
)

// Tasks returns the halves that run in the sandbox, for isolation.Main.
func Tasks() map[string]isolation.Task {
	return map[string]isolation.Task{
		unpackTask: unpack,
		serveTask: func(_ context.Context, input []byte) ([]byte, error) {
			dir, err := syscall.Getwd() // The agent may have shut it, and then "." leads nowhere.
			if err != nil {
				return nil, err
			}
			return serve(dir, input)
		},
	}
}

func unpack(ctx context.Context, _ []byte) ([]byte, error) {
	syscall.Umask(0o022)
	if err := tarcopy.Unpack(mountPoint, "."); err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("git"); errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	return nil, initRepository(ctx)
}

// The copy has the commit's bytes, so the agent's git must convert nothing.
const (
	gitAttributes = "* -text -eol -ident -filter !working-tree-encoding\n"
	gitSettings   = "[user]\nname = Agent\nemail = agent@invalid\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[core]\ncompression = 1\npager = cat\n"
)

func initRepository(ctx context.Context) error {
	git := func(args ...string) error {
		if said, err := exec.CommandContext(ctx, "git", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w: %s", args[0], err, said)
		}
		return nil
	}
	if err := git("init", "--quiet", "--template="); err != nil {
		return err
	}
	settings, err := os.ReadFile(".git/config")
	err = cmp.Or(err,
		os.WriteFile(".git/config", append(settings, gitSettings...), 0o644),
		os.WriteFile(".git/HEAD", []byte("ref: refs/heads/main\n"), 0o644),
		os.MkdirAll(".git/info", 0o755),
		os.WriteFile(".git/info/attributes", []byte(gitAttributes), 0o644))
	if err != nil {
		return err
	}
	return cmp.Or(git("add", "--all", "--force"), git("commit", "--quiet", "--allow-empty", "--message", "Start of the task"))
}

// A request asks for a folder's listing, a link's target, or Size bytes of a file from Offset.
type request struct {
	Path         string
	Mode         edit.Mode
	Offset, Size int64
}

// special is the mode of what git cannot hold.
const special edit.Mode = "0"

// serve answers a request about dir. The agent's processes are gone by then.
func serve(dir string, input []byte) ([]byte, error) {
	var asked request
	if err := json.Unmarshal(input, &asked); err != nil {
		return nil, err
	}
	name := path.Join(dir, asked.Path)
	switch asked.Mode {
	case folder:
		return list(name)
	case edit.Link:
		target, err := os.Readlink(name)
		return []byte(target), err
	}
	file, err := open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, asked.Offset, asked.Size))
}

// list writes "MODE SIZE SHA256 NAME" and a zero byte for each entry of a folder.
func list(dir string) (listing []byte, err error) {
	_ = os.Chmod(dir, 0o700) // The agent may have shut it; if it stays so, ReadDir says it.
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		e, err := describe(path.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		listing = fmt.Appendf(listing, "%s %d %x %s\x00", e.mode, e.size, e.sum, entry.Name())
	}
	return listing, nil
}

func describe(name string) (entry, error) {
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		return entry{}, err
	case info.IsDir():
		return entry{mode: folder}, nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(name)
		return entry{mode: edit.Link, size: int64(len(target)), sum: sha256.Sum256([]byte(target))}, err
	case !info.Mode().IsRegular():
		return entry{mode: special}, nil
	}
	e := entry{mode: edit.Regular, size: info.Size()}
	if info.Mode()&0o100 != 0 {
		e.mode = edit.Executable
	}
	if e.size > edit.MaxFileSize {
		return e, nil
	}
	file, err := open(name)
	if err != nil {
		return e, err
	}
	defer file.Close()
	h := sha256.New()
	_, err = io.Copy(h, file)
	h.Sum(e.sum[:0])
	return e, err
}

// open opens a regular file, even one that the agent made unreadable.
func open(name string) (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	file, err := os.OpenFile(name, flags, 0)
	if info, errStat := os.Lstat(name); errors.Is(err, fs.ErrPermission) && errStat == nil && os.Chmod(name, info.Mode()|0o400) == nil {
		return os.OpenFile(name, flags, 0)
	}
	return file, err
}
