package wiring

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/problem"
)

// Editor changes a host's files in memory, until Commit.
type Editor struct {
	dir    string
	record record
	files  []*File
	keys   []Key

	// These are of the step that is running.
	touched, notes []string
	err            error
}

// NewEditor takes the folder of this wiring's record and backups, which need not exist.
func NewEditor(dir string) (*Editor, error) {
	r, err := loadRecord(dir)
	return &Editor{dir: dir, record: r}, err
}

// Open returns a file, which is empty if it does not exist. It is written only if edited.
func (e *Editor) Open(path string, format document.Format) *File {
	if i := slices.IndexFunc(e.files, func(f *File) bool { return f.Path == path }); i >= 0 {
		return e.files[i]
	}
	f := &File{editor: e, format: format}
	var err error
	if f.disk, err = load(path); err == nil {
		f.doc, err = document.Parse(format, f.disk.data)
	}
	f.fileRecord = fileRecord{Path: path, Format: format.Name(), Created: f.disk.info == nil, Folders: missingFolders(f.disk.path)}
	if err != nil {
		e.fail(problem.Input("%s cannot be read: %w", path, err).Hint("correct it and run this again; no file was changed"))
		f.doc, _ = document.Parse(format, nil) // No bytes always parse.
		return f
	}
	if i := slices.IndexFunc(e.record.Files, func(r fileRecord) bool { return r.Path == path }); i >= 0 {
		f.fileRecord = e.record.Files[i]
		f.Changes = slices.Clone(f.Changes)
	}
	e.files = append(e.files, f)
	return f
}

// Note tells the user something that fails nothing.
func (e *Editor) Note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

func (e *Editor) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// Outcome is what came of a step.
type Outcome struct {
	// Changed are the files that did not match.
	Changed []string
	Notes   []string
}

// Run does a step in memory. After a failure, do not Commit.
func (e *Editor) Run(step Step) (Outcome, error) {
	e.touched, e.notes, e.err = nil, nil, nil
	e.fail(step.Do(e))
	return Outcome{e.touched, e.notes}, e.err
}

// Undo is the step that takes back whatever is on record and was not asked for by an
// earlier step. As the only step, it unwires.
func Undo(name string, formats []document.Format) Step {
	return Step{name, func(e *Editor) error {
		for _, r := range e.record.Files {
			i := slices.IndexFunc(formats, func(f document.Format) bool { return f.Name() == r.Format })
			if i < 0 {
				return problem.Input("%s was wired in the unknown format %.20q", r.Path, r.Format).Hint("upgrade Sequester")
			}
			if f := e.Open(r.Path, formats[i]); f.disk.info != nil || f.changed() {
				f.undoUnwanted()
			} else {
				f.Changes = nil // The user has deleted it.
			}
		}
		return nil
	}}
}

// Keys returns what TakeKey has found. The caller must keep them safe before Commit.
func (e *Editor) Keys() []Key { return e.keys }

// holding returns the open files in which a text will be.
func (e *Editor) holding(text string) (paths []string) {
	for _, f := range e.files {
		if bytes.Contains(f.doc.Bytes(), []byte(text)) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

func (e *Editor) edited() []*File {
	return slices.DeleteFunc(slices.Clone(e.files), func(f *File) bool { return !f.changed() })
}

// checkWritable refuses what Commit would, for a caller that has more to do before that.
func (e *Editor) checkWritable() error {
	for _, f := range e.edited() {
		if err := f.disk.checkReplaceable(); err != nil {
			return err
		}
	}
	return nil
}

// Commit writes the files that were edited, each whole, and each after its backup. The
// record goes first, so that whatever part is written can be undone.
func (e *Editor) Commit() error {
	if err := e.checkWritable(); err != nil {
		return err
	}
	edited := e.edited()
	if err := e.redactOldBackups(); err != nil {
		return err
	}
	for _, f := range edited {
		if err := e.backUp(f); err != nil {
			return fmt.Errorf("backing up %s: %w", f.Path, err)
		}
	}
	after := record{Version: recordVersion}
	for _, f := range e.files {
		if len(f.Changes) > 0 {
			after.Files = append(after.Files, f.fileRecord)
		}
	}
	if len(edited) > 0 {
		if err := after.joined(e.record).save(e.dir); err != nil {
			return err
		}
	}
	for _, f := range edited {
		if err := f.write(); err != nil {
			return problem.Refused("writing %s: %w", f.Path, err).Hint("run this again, or undo it with `sequester unwire`")
		}
	}
	return after.save(e.dir)
}

// joined adds the changes of an earlier record that r is about to undo.
func (r record) joined(earlier record) record {
	r.Files = slices.Clone(r.Files)
	for _, old := range earlier.Files {
		i := slices.IndexFunc(r.Files, func(f fileRecord) bool { return f.Path == old.Path })
		if i < 0 {
			r.Files = append(r.Files, old)
			continue
		}
		for _, c := range old.Changes {
			same := func(d change) bool { return slices.Equal(c.At, d.At) && (!c.Item || c.Wrote.equal(d.Wrote)) }
			if !slices.ContainsFunc(r.Files[i].Changes, same) {
				r.Files[i].Changes = append(slices.Clip(r.Files[i].Changes), c)
			}
		}
	}
	return r
}

func (f *File) changed() bool { return f.exposed || !bytes.Equal(f.doc.Bytes(), f.disk.data) }

func (f *File) write() error {
	// A file that wiring made goes when nothing is left in it, not even a comment.
	if f.Created && len(f.Changes) == 0 && len(bytes.Trim(f.doc.Bytes(), "{} \t\r\n")) == 0 {
		return f.disk.remove(f.Folders)
	}
	return f.disk.replace(f.doc.Bytes(), f.exposed)
}
