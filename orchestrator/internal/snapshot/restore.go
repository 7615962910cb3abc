package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

// stagingName is in the work folder, beside what the bot sees.
const stagingName = ".restoring"

// Restored says what a restore did. With Conflicts, it did nothing.
type Restored struct {
	Bot     string    `json:"bot"`
	Taken   time.Time `json:"taken"`
	Folder  string    `json:"work_folder"`
	Entries int       `json:"paths"`
	// Memory is the size of the bot's namespace.
	Memory    int  `json:"memory_bytes"`
	Rewritten List `json:"rewritten"`
	OldPaths  List `json:"old_paths_left"`
	Conflicts List `json:"conflicts"`
	// Declaration is the place of the bot's own, and Declared says that one is there.
	Declaration string `json:"declaration"`
	Declared    bool   `json:"declared"`
	// Proposal is nil if the snapshot's declaration is the one that is there.
	Proposal *Proposal `json:"proposal,omitempty"`
	// Secrets are the names of those that the bot needs and this machine lacks.
	Secrets []string `json:"missing_secrets,omitempty"`
}

// Target is the bot that a snapshot is restored to. It must be held.
type Target struct {
	// Bot is the owner's declaration, or else a stand-in that has only a name and a work folder.
	Bot      *bot.Declaration
	Declared bool
	// Chosen says that the owner gave the bot's name, and not the archive.
	Chosen bool
	Site   Site
	// Memory is what its namespace holds now. Remember writes an empty one.
	Memory   string
	Remember func(text string) error
	// Reader is another actor that would be given that namespace, or "".
	Reader string
}

// Restore adds what the target lacks, or if anything that it has is different, nothing. Then
// the error comes with a report.
func (a *Archive) Restore(t Target) (r *Restored, err error) {
	r = &Restored{Bot: t.Bot.Name, Taken: a.Taken, Folder: t.Site.Folder, Entries: a.Entries, Declaration: t.Bot.Places().Declaration, Declared: t.Declared}
	w := newRewriter(a.Site, t.Site, &r.Rewritten, &r.OldPaths)
	if r.Proposal, err = a.propose(t, w); err != nil {
		return nil, err
	}
	if t.Declared && r.Proposal != nil && !t.Chosen { // Any archive could claim the name, and so add to that bot's files.
		return nil, problem.Refused("there is a bot named %s here, and it is not declared as the snapshot's was", r.Bot).
			Hint("if it is the same bot, add --name %s; otherwise give --name another name", r.Bot)
	}
	memory, err := a.memoryFor(t, w)
	if err != nil {
		return nil, err
	}
	if memory != "" && t.Memory == "" && t.Reader != "" && !t.Chosen { // Any archive could claim the name, and so speak to that actor.
		return nil, problem.Refused("the snapshot would write the memory %s, which %s reads", r.Bot, t.Reader).
			Hint("if you trust the snapshot, add --name %s; otherwise give --name a name that nobody reads", r.Bot)
	}
	if r.Memory = len(memory); t.Memory != "" && memory != "" && t.Memory != memory {
		r.Conflicts.add("memory:"+r.Bot, "it differs from the snapshot's")
	}

	s, err := stage(t.Bot, a.Bytes+int64(a.Entries)*blockSize)
	if err != nil {
		return nil, err
	}
	defer func() { s.close(err != nil) }()
	if err := a.unpack(s.unpacked, w); err != nil {
		return nil, err
	}
	c := &comparison{conflicts: &r.Conflicts}
	if err := c.folders(s.unpacked, s.folder, ""); err != nil {
		return nil, problem.Refused("compare the snapshot with %s: %w", r.Folder, err).Hint("make all of it readable, or move it aside")
	}
	if r.Conflicts.Count > 0 {
		return r, problem.Refused("nothing was restored, since %s has what the snapshot would replace", r.Bot).
			Hint("to have both, restore under another name with --name NAME").
			Hint("to go back to the snapshot, move %s aside; memory is saved by `sequester memory get %s` and cleared by `sequester memory remove %[2]s`", r.Folder, r.Bot)
	}

	if err := s.moveIn(c.missing); err != nil {
		return nil, err
	}
	if r.Proposal != nil {
		if err := r.Proposal.write(r.Declaration); err != nil {
			return nil, err
		}
	}
	if memory != "" && t.Memory == "" { // Last, since the ledger takes nothing back.
		if err := t.Remember(memory); err != nil {
			return nil, errors.Join(err, r.Proposal.withdraw())
		}
	}
	return r, nil
}

func (a *Archive) memoryFor(t Target, w *rewriter) (string, error) {
	if a.Memory == t.Memory {
		return a.Memory, nil
	}
	name := "memory:" + t.Bot.Name
	if old := w.find([]byte(a.Memory)); old != "" && len(a.Memory)+w.mostAdded(a.Memory) > actor.MaxMemory {
		w.noteLeft(name, old)
		return a.Memory, nil
	}
	rewritten, err := w.text(name, []byte(a.Memory))
	return string(rewritten), err
}

// blockSize is the least that an entry takes on a usual disk.
const blockSize = 4096

// A staging is a work folder in which a snapshot is being unpacked.
type staging struct {
	path             string
	isNew            bool
	folder, unpacked *os.Root
	moved            []string
}

func stage(d *bot.Declaration, size int64) (_ *staging, err error) {
	s := &staging{path: d.RealFolder()}
	_, err = os.Lstat(s.path)
	s.isNew = errors.Is(err, fs.ErrNotExist)
	if err = os.MkdirAll(s.path, 0o700); err == nil {
		s.folder, err = os.OpenRoot(s.path)
	}
	if err != nil {
		return nil, problem.Refused("make the work folder: %w", err).Hint("declare the bot with a work_folder of your own")
	}
	defer func() {
		if err != nil {
			s.close(true)
		}
	}()
	if err := s.folder.RemoveAll(stagingName); err != nil { // A kill may have left it.
		return nil, err
	}
	if _, err := d.MissingFolders(); err != nil {
		return nil, err
	}
	var disk unix.Statfs_t
	if unix.Statfs(s.path, &disk) == nil && disk.Blocks > 0 && float64(disk.Bavail)*float64(disk.Bsize) < float64(size) {
		return nil, problem.Refused("the snapshot needs %d MiB, which the disk of %s does not have", size>>20, s.path).Hint("make room there")
	}
	if err = s.folder.Mkdir(stagingName, 0o700); err == nil {
		s.unpacked, err = s.folder.OpenRoot(stagingName)
	}
	return s, err
}

func (s *staging) moveIn(paths []string) error {
	for _, name := range paths {
		if err := s.folder.Rename(path.Join(stagingName, name), name); err != nil {
			return problem.Refused("put %q in place: %w", name, err).Hint("make all of %s writable, or move it aside", s.path)
		}
		s.moved = append(s.moved, name)
	}
	if err := isolation.Lend(s.path); err != nil {
		return fmt.Errorf("give the files to the bot: %w", err)
	}
	return nil
}

// close removes what is left of the archive, and with undo, all that came from it. The next
// restore reports what it cannot remove.
func (s *staging) close(undo bool) {
	if undo {
		for _, name := range s.moved {
			_ = s.folder.RemoveAll(name)
		}
	}
	if s.unpacked != nil {
		_ = s.unpacked.Close()
	}
	_ = cmp.Or(s.folder.RemoveAll(stagingName), s.folder.Close())
	if undo && s.isNew {
		_ = os.Remove(s.path)
	}
}
