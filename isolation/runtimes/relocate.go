package runtimes

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sequester/sequester/isolation/runtimes/internal/tree"
)

// Relocate copies the runtime into the empty folder dir, for a sandbox that sees dir
// at the path at and has other files, or none, in the runtime's usual places. Programs
// name their loader by its path, so the copies name a link in dir instead; at must be
// short enough for that to fit. The result is the variable that finds the libraries.
func (r *Runtime) Relocate(ctx context.Context, dir, at string) (libraryPath string, err error) {
	move := relocation{dir: dir, at: at}
	err = filepath.WalkDir(r.root, func(source string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil || source == r.root {
			return err
		}
		return move.place(source, strings.TrimPrefix(source, r.root), entry)
	})
	for i, loader := range move.loaders {
		err = cmp.Or(err, os.Symlink(at+loader, dir+loaderLink(i)))
	}
	if err != nil {
		return "", fmt.Errorf("copy %s for %s: %w", r.Name, at, err)
	}
	return libraryPathName + "=" + strings.Join(move.libraryDirs, ":"), nil
}

type relocation struct {
	dir, at              string
	loaders, libraryDirs []string
}

func loaderLink(i int) string { return fmt.Sprintf("/.ld%d", i) }

func (r *relocation) place(source, name string, entry fs.DirEntry) error {
	to := r.dir + name
	if entry.IsDir() {
		return cmp.Or(os.Mkdir(to, 0o700), os.Chmod(to, tree.Folder.Mode()))
	}
	if dir := r.at + path.Dir(name); strings.Contains(entry.Name(), ".so") && !slices.Contains(r.libraryDirs, dir) {
		r.libraryDirs = append(r.libraryDirs, dir)
	}
	if entry.Type() == fs.ModeSymlink {
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		if path.IsAbs(target) {
			target = r.at + target
		}
		return os.Symlink(target, to)
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if err := r.renameLoader(content); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// A child forked meanwhile would hold the copy open for writing, and exec would
	// refuse it as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return cmp.Or(os.WriteFile(to, content, 0o600), os.Chmod(to, tree.FileKind(info.Mode()).Mode()))
}

// renameLoader leaves alone whatever names no loader.
func (r *relocation) renameLoader(content []byte) error {
	file, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return nil //nolint:nilerr // It is no program.
	}
	for _, segment := range file.Progs {
		if size := uint64(len(content)); segment.Type != elf.PT_INTERP || segment.Off > size || segment.Filesz > size-segment.Off {
			continue
		}
		field := content[segment.Off:][:segment.Filesz]
		loader, _, _ := strings.Cut(string(field), "\x00")
		if !slices.Contains(r.loaders, loader) {
			r.loaders = append(r.loaders, loader)
		}
		link := r.at + loaderLink(slices.Index(r.loaders, loader))
		if len(link) >= len(field) {
			return errors.New("the new path of its loader is longer than the old one")
		}
		clear(field)
		copy(field, link)
	}
	return nil
}
