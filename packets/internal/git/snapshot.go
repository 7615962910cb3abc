package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A snapshotObject lies in the scratch folder, as a plain file named by its id.
type snapshotObject struct {
	kind     Type
	tooLarge bool // it was not kept, and lay in the work tree at path
	path     string
	size     int64
}

// Snapshot returns a commit on top of head that holds the work tree's version
// of each edit, byte for byte but for what a checkout does to line ends and modes.
// Its objects last until Close and never enter the repository.
// Head is the zero Commit before the first commit.
func (r *Repo) Snapshot(ctx context.Context, head Commit, edits []Edit) (Commit, error) {
	workTree, err := os.OpenRoot(r.WorkTree)
	if err != nil {
		return Commit{}, failed("read the work tree: %w", err)
	}
	defer workTree.Close()

	entries := map[string]Entry{}
	for _, edit := range edits {
		var entry Entry
		if !edit.deleted() {
			if entry, err = r.capture(ctx, workTree, edit.path); err != nil {
				return Commit{}, failed("snapshot %q: %w", edit.path, err)
			}
		}
		if entries[edit.path].Mode == "" { // a path can be both deleted and untracked
			entries[edit.path] = entry
		}
	}
	c := Commit{Parent: head.ID}
	if c.Tree, err = r.KeepTree(ctx, head.Tree, entries); err != nil {
		return Commit{}, err
	}
	text := fmt.Sprintf("tree %s\n", c.Tree)
	if c.Parent != "" {
		text += fmt.Sprintf("parent %s\n", c.Parent)
	}
	text += "author Sequester <> 0 +0000\ncommitter Sequester <> 0 +0000\n\nSnapshot of the work tree\n"
	c.ID, err = r.keep(CommitType, []byte(text))
	return c, err
}

// capture returns the zero Entry for what git would not track.
func (r *Repo) capture(ctx context.Context, workTree *os.Root, path string) (Entry, error) {
	info, err := workTree.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Entry{}, nil
	case err != nil || ctx.Err() != nil:
		return Entry{}, errors.Join(err, ctx.Err())
	case info.IsDir():
		return r.captureSubmodule(ctx, filepath.Join(r.WorkTree, path))
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := workTree.Readlink(path)
		if err != nil {
			return Entry{}, err
		}
		id, err := r.keep(BlobType, []byte(target))
		return Entry{Link, id}, err
	case !info.Mode().IsRegular():
		return Entry{}, nil
	}
	entry := Entry{Mode: File}
	if info.Mode()&0o100 != 0 {
		entry.Mode = Executable
	}
	if entry.Mode, err = r.recordedMode(ctx, path, entry.Mode); err != nil {
		return Entry{}, err
	}
	entry.ID, err = r.captureFile(ctx, workTree, path, info)
	return entry, err
}

func (r *Repo) captureFile(ctx context.Context, workTree *os.Root, path string, seen fs.FileInfo) (ID, error) {
	f, err := workTree.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if opened, err := f.Stat(); err != nil || !os.SameFile(seen, opened) {
		return "", errors.New("it was replaced while it was read")
	}
	if seen.Size() > MaxObjectSize {
		h := r.newHash(BlobType, seen.Size())
		_, err := io.CopyN(h, f, seen.Size())
		r.remember(idOf(h), snapshotObject{kind: BlobType, tooLarge: true, path: path, size: seen.Size()})
		return idOf(h), err
	}
	data := make([]byte, seen.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return "", err
	}
	if data, err = r.recordedLineEnds(ctx, path, data); err != nil {
		return "", err
	}
	return r.keep(BlobType, data)
}

// captureSubmodule reads the HEAD of the repository at dir, through a shadow of its own.
func (r *Repo) captureSubmodule(ctx context.Context, dir string) (Entry, error) {
	sub, err := Open(ctx, Options{Dir: dir, ScratchDir: r.scratch})
	if err != nil {
		return Entry{}, err
	}
	defer sub.Close()
	if sub.WorkTree != dir || sub.sha256 != r.sha256 {
		return Entry{}, errors.New("it is not a submodule that git could record")
	}
	head, err := sub.Commit(ctx, "HEAD")
	return Entry{Submodule, head.ID}, err
}

// overlay returns the tree base with entries put at their paths. A zero Entry removes its path.
func (r *Repo) overlay(ctx context.Context, base ID, entries map[string]Entry) (tree, error) {
	t := tree{}
	if base != "" {
		err := r.Read(ctx, TreeType, []ID{base}, func(o Object) (err error) {
			t, err = parseTree(o, r.idSize())
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	below := map[string]map[string]Entry{}
	for path, entry := range entries {
		name, rest, nested := strings.Cut(path, "/")
		switch {
		case nested && below[name] == nil:
			below[name] = map[string]Entry{rest: entry}
		case nested:
			below[name][rest] = entry
		case entry.Mode != "":
			t[name] = entry
		case t[name].Mode != folder:
			delete(t, name)
		}
	}
	for name, entries := range below {
		var base ID
		if t[name].Mode == folder {
			base = t[name].ID
			delete(t, name)
		}
		sub, err := r.overlay(ctx, base, entries)
		if err == nil && len(sub) > 0 {
			base, err = r.keep(TreeType, sub.encode())
			t[name] = Entry{folder, base}
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (r *Repo) keep(kind Type, data []byte) (ID, error) {
	id := r.Sum(kind, data)
	if err := os.WriteFile(filepath.Join(r.scratch, string(id)), data, 0o600); err != nil {
		return "", r.errScratch("keep the snapshot", err)
	}
	r.remember(id, snapshotObject{kind: kind})
	return id, nil
}

func (r *Repo) remember(id ID, o snapshotObject) {
	r.objects.Lock()
	defer r.objects.Unlock()
	if r.objects.snapshot == nil {
		r.objects.snapshot = map[ID]snapshotObject{}
	}
	r.objects.snapshot[id] = o
}

func (r *Repo) readSnapshot(id ID, stored snapshotObject) (o Object, err error) {
	o = Object{ID: id, Type: stored.kind, TooLarge: stored.tooLarge}
	if !o.TooLarge {
		o.Data, err = os.ReadFile(filepath.Join(r.scratch, string(id)))
	}
	return o, err
}
