package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// A notes ref names a commit whose tree holds a file for each annotated commit,
// named by that commit's id. Any number of the id's leading pairs of digits may
// be folders.
const (
	noteFolderDigits = 2
	crowdedFolder    = 256 // a new note goes one level below a folder this full
)

// Note returns the id of the note on commit under ref, or "" if there is none.
func (r *Repo) Note(ctx context.Context, ref string, commit ID) (ID, error) {
	tip, err := r.notesTip(ctx, ref)
	if err != nil {
		return "", err
	}
	return r.findNote(ctx, tip.Tree, string(commit))
}

// SetNote makes data the note on commit under ref, and returns the id of another
// note that it replaced, which stays in the ref's history.
//
// "git notes add" would move the ref whatever it names by then, and so drop a
// note written at the same time. Here the loser of that race starts again.
func (r *Repo) SetNote(ctx context.Context, ref string, commit ID, data []byte) (replaced ID, err error) {
	if err := r.linkPackedRefs(); err != nil {
		return "", err
	}
	note, err := r.writeObject(ctx, BlobType, data)
	if err != nil {
		return "", err
	}
	tip, err := r.notesTip(ctx, ref)
	if err != nil {
		return "", err
	}
	for {
		if replaced, err = r.findNote(ctx, tip.Tree, string(commit)); err != nil || replaced == note {
			return "", err
		}
		next, err := r.writeNotesCommit(ctx, tip, commit, note)
		if err != nil {
			return "", err
		}
		_, failure := r.write(ctx, nil, "update-ref", "--no-deref", ref, string(next), string(tip.ID))
		if failure == nil {
			return replaced, nil
		}
		was := tip
		if tip, err = r.notesTip(ctx, ref); err != nil || tip == was {
			return "", cmp.Or(err, failure)
		}
	}
}

// linkPackedRefs keeps the shadow from losing sight of a ref, should git first pack
// the refs while one is being written.
func (r *Repo) linkPackedRefs() error {
	err := os.Symlink(filepath.Join(r.CommonDir, "packed-refs"), filepath.Join(r.scratch, "packed-refs"))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return r.errScratch("link the refs", err)
	}
	return nil
}

// notesTip returns the zero Commit if there is no such ref. A branch or tag that
// is named like the ref does not stand in for it.
func (r *Repo) notesTip(ctx context.Context, ref string) (Commit, error) {
	out, err := r.run(ctx, r.env, "for-each-ref", "--format=%(refname) %(objectname)", "--", ref)
	if err != nil {
		return Commit{}, failed("read %s: %w", ref, err)
	}
	if id, _, ok := cutIDLine(out, ref+" ", r.idSize()); ok {
		return r.CommitByID(ctx, id)
	}
	return Commit{}, nil
}

func (r *Repo) findNote(ctx context.Context, in ID, name string) (ID, error) {
	t, err := r.readTree(ctx, in)
	switch {
	case err != nil:
		return "", err
	case t[name].Mode.Regular():
		return t[name].ID, nil
	case len(name) > noteFolderDigits && t[name[:noteFolderDigits]].Mode == folder:
		return r.findNote(ctx, t[name[:noteFolderDigits]].ID, name[noteFolderDigits:])
	}
	return "", nil
}

func (r *Repo) writeNotesCommit(ctx context.Context, parent Commit, commit, note ID) (ID, error) {
	root, err := r.writeNotesTree(ctx, parent.Tree, string(commit), note)
	if err != nil {
		return "", err
	}
	text := fmt.Appendf(nil, "tree %s\n", root)
	if parent.ID != "" {
		text = fmt.Appendf(text, "parent %s\n", parent.ID)
	}
	who := signature()
	return r.writeObject(ctx, CommitType, fmt.Appendf(text, "author %s\ncommitter %s\n\nAttach a note to %s\n", who, who, commit))
}

func (r *Repo) writeNotesTree(ctx context.Context, old ID, name string, note ID) (ID, error) {
	t, err := r.readTree(ctx, old)
	if err != nil {
		return "", err
	}
	prefix, rest := name[:noteFolderDigits], name[noteFolderDigits:]
	below := t[prefix]
	if t[name].Mode == "" && rest != "" && (below.Mode == folder || below.Mode == "" && len(t) >= crowdedFolder) {
		id, err := r.writeNotesTree(ctx, below.ID, rest, note)
		if err != nil {
			return "", err
		}
		t[prefix] = Entry{folder, id}
	} else {
		t[name] = Entry{File, note}
	}
	return r.writeObject(ctx, TreeType, t.encode())
}

// readTree takes "" for an empty tree.
func (r *Repo) readTree(ctx context.Context, id ID) (t tree, err error) {
	if id == "" {
		return tree{}, nil
	}
	err = r.Read(ctx, TreeType, []ID{id}, func(o Object) (err error) {
		t, err = parseTree(o, r.idSize())
		return err
	})
	return t, err
}

func (r *Repo) writeObject(ctx context.Context, kind Type, data []byte) (ID, error) {
	out, err := r.write(ctx, data, "hash-object", "-w", "-t", string(kind), "--no-filters", "--stdin")
	id := r.Sum(kind, data)
	if err == nil && strings.TrimSpace(out) != string(id) {
		err = damaged(id)
	}
	return id, err
}

// write runs a command that changes the repository. Of the repository's config
// it obeys only who else may write the new files.
func (r *Repo) write(ctx context.Context, input []byte, args ...string) (string, error) {
	settings := []string{
		"-c", "core.sharedRepository=" + cmp.Or(r.config.last("core.sharedrepository"), "umask"),
		"-c", "core.filesRefLockTimeout=2000", "-c", "reftable.lockTimeout=2000",
		"-c", "user.name=Sequester", "-c", "user.email=sequester@invalid",
	}
	cmd, stderr := r.command(ctx, r.env, append(settings, args...)...)
	cmd.Stdin = bytes.NewReader(input)
	out, err := cmd.Output()
	if err == nil || ctx.Err() != nil {
		return string(out), ctx.Err()
	}
	said := strings.ReplaceAll(stderr.explain(err).Error(), r.scratch, r.CommonDir)
	return "", problem.Refused("write to %s: %s", r.CommonDir, said).
		Hint("see that you can write there, that the disk has room and that no other git holds a lock")
}
