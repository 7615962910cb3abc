package packets

import (
	"context"
	"errors"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/packets/internal/git"
)

// NoteOptions name a git note.
type NoteOptions struct {
	// Dir is any folder of the repository; "" is the current one.
	Dir string
	// Ref is the full name of the notes ref.
	Ref string
	// Revision names the commit that the note is on.
	Revision string
}

// Note is a git note. Whoever can push to its ref chose what it holds.
type Note struct {
	Commit   string // the full id of the commit that it is on
	Found    bool
	Data     []byte
	TooLarge bool // Data was left out
}

// ReadNote returns a note of at most limit bytes. A commit that is named by its
// full id need not be in the repository.
func ReadNote(ctx context.Context, opts NoteOptions, limit int) (Note, error) {
	repo, err := openFor(ctx, opts.Dir, opts.Revision)
	if err != nil {
		return Note{}, err
	}
	defer repo.Close()
	commit := git.Commit{ID: git.ID(strings.ToLower(opts.Revision))}
	if !repo.IsID(string(commit.ID)) {
		if commit, err = findCommit(ctx, repo, opts.Revision); err != nil {
			return Note{}, err
		}
	}
	note := Note{Commit: string(commit.ID)}
	blob, err := repo.Note(ctx, opts.Ref, commit.ID)
	if err == nil && blob != "" {
		err = repo.Read(ctx, git.BlobType, []git.ID{blob}, func(o git.Object) error {
			note.Found, note.TooLarge = true, o.TooLarge || len(o.Data) > limit
			if !note.TooLarge {
				note.Data = o.Data
			}
			return nil
		})
	}
	return note, opts.explainMissing(err, commit.ID)
}

// WrittenNote is what WriteNote did.
type WrittenNote struct {
	Commit, Tree string // of the commit that the note is on
	// Replaced is the blob id of another note that was there, if any. It stays in
	// the history of the ref.
	Replaced string
}

// WriteNote makes data, byte for byte, the note on a commit. It needs no git
// identity, runs no hook, and loses no note that is written at the same time.
func WriteNote(ctx context.Context, opts NoteOptions, data []byte) (WrittenNote, error) {
	repo, err := openFor(ctx, opts.Dir, opts.Revision)
	if err != nil {
		return WrittenNote{}, err
	}
	defer repo.Close()
	commit, err := findCommit(ctx, repo, opts.Revision)
	if err != nil {
		return WrittenNote{}, err
	}
	replaced, err := repo.SetNote(ctx, opts.Ref, commit.ID, data)
	if err != nil {
		return WrittenNote{}, opts.explainMissing(err, commit.ID)
	}
	return WrittenNote{Commit: string(commit.ID), Tree: string(commit.Tree), Replaced: string(replaced)}, nil
}

func (o NoteOptions) explainMissing(err error, commit git.ID) error {
	return explainUnfetched(err, "git notes --ref "+safetext.ShellWord(o.Ref)+" show "+string(commit))
}

// explainUnfetched names the command that makes a partial clone fetch a missing object.
func explainUnfetched(err error, command string) error {
	if !errors.Is(err, git.ErrMissing) {
		return err
	}
	return problem.Input("object %w", err).
		Hint("in a partial clone, have git fetch what is needed: %s >/dev/null", command).
		Hint("otherwise the repository is damaged; check it with git fsck")
}

// openFor opens the repository at dir so that it can resolve revision.
func openFor(ctx context.Context, dir, revision string) (*git.Repo, error) {
	return git.Open(ctx, git.Options{Dir: dir, Upstreams: strings.Contains(revision, "@{")})
}
