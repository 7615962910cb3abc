package packets

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets/internal/git"
	"github.com/sequester/sequester/packets/internal/secrets"
)

// ResolveOptions say which change to review.
type ResolveOptions struct {
	// Dir is any folder of the repository; "" is the current one.
	Dir string
	// Range is "A..B" or "A...B", both meaning B against the merge base, or one
	// commit against its first parent. "" is HEAD against the default branch,
	// or the last commit when that is empty.
	Range string
	// Worktree reviews a snapshot of the work tree in place of HEAD: against
	// HEAD itself, or against the base of a Range "A..".
	Worktree bool
	// Alone takes Range for one commit, "" being HEAD, and gives it no base. So it may
	// change nothing, and its parent may be missing.
	Alone bool
	// ScratchDir takes temporary files; "" is the system's temporary folder.
	ScratchDir string

	// provenBase is from Unpack, whose repository has too little history for a merge base.
	provenBase git.ID
}

// Candidate is a commit under review, with its base. It holds a git process
// and a scratch folder until Close. Changing a field does not change what Build exports.
type Candidate struct {
	Commit, Tree string // hex; with Worktree, the ids of the snapshot
	Base         string // hex; "" for a first commit
	Repository   string // the origin's URL without scheme, credentials and ".git", else the folder's name
	Root         string // the main work tree, or the bare repository
	GitDir       string // the common git directory
	Branch       string // the branch that named the commit; "" if none did, or the default branch
	Uncommitted  bool   // HEAD is the commit, and the work tree holds more that is not reviewed
	Worktree     bool
	Notes        []string // what the caller should be told about how the range was chosen

	repo      *git.Repo
	base, tip git.Commit
	uploaded  bool     // repo has only what Pack wrote
	listing   *listing // nil unless Resolve had to walk the trees
}

// Close releases what the candidate holds. It may be called again.
func (c *Candidate) Close() error {
	if c.repo == nil {
		return nil
	}
	return c.repo.Close()
}

// Resolve finds the commit and the base that opts name. It does not write to
// the repository, and runs no program that the repository names.
func Resolve(ctx context.Context, opts ResolveOptions) (*Candidate, error) {
	go secrets.Default() // loads the rules while git starts
	repo, err := git.Open(ctx, git.Options{Dir: opts.Dir, ScratchDir: opts.ScratchDir, Upstreams: strings.Contains(opts.Range, "@{")})
	if err != nil {
		return nil, err
	}
	c := &Candidate{Repository: repo.Name(), Root: repo.Root(), GitDir: repo.CommonDir, Worktree: opts.Worktree, repo: repo}
	switch r := parseRange(opts.Range); {
	case opts.provenBase != "":
		err = c.resolveProven(ctx, opts.provenBase, git.ID(opts.Range))
	case opts.Alone && (r.from != "" || opts.Worktree):
		err = problem.Input("%.200q is not one commit", opts.Range).Hint("name a commit or a branch")
	default:
		r.alone = opts.Alone
		err = c.resolve(ctx, r)
	}
	if err != nil {
		return nil, errors.Join(err, repo.Close())
	}
	c.Commit, c.Tree, c.Base = string(c.tip.ID), string(c.tip.Tree), string(c.base.ID)
	return c, nil
}

func (c *Candidate) resolveProven(ctx context.Context, base, tip git.ID) (err error) {
	c.uploaded = true
	if c.base, err = c.repo.CommitByID(ctx, base); err != nil {
		return err
	}
	c.tip, err = c.repo.CommitByID(ctx, tip)
	return err
}

// A revisionRange is a parsed ResolveOptions.Range.
type revisionRange struct {
	from, to string // from is "" for a single commit
	implied  bool   // the caller gave no range
	alone    bool
}

func parseRange(text string) revisionRange {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		return revisionRange{to: cmp.Or(text, "HEAD"), implied: text == ""}
	}
	return revisionRange{from: cmp.Or(from, "HEAD"), to: cmp.Or(strings.TrimPrefix(to, "."), "HEAD")}
}

func (c *Candidate) resolve(ctx context.Context, r revisionRange) error {
	// Starting git is most of the cost, so the three processes start together.
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	branches := sync.OnceValues(func() (git.Branches, error) { return c.repo.Branches(ctx) })
	dirty := sync.OnceValue(func() bool { return c.dirty(ctx) })
	background.Go(func() { _, _ = branches() })
	if r.to == "HEAD" && !c.Worktree {
		background.Go(func() { dirty() })
	}

	head, err := c.repo.Commit(ctx, "HEAD")
	if err != nil && !errors.Is(err, git.ErrMissing) {
		return err
	}
	c.tip = head
	if r.to != "HEAD" {
		if c.tip, err = findCommit(ctx, c.repo, r.to); err != nil {
			return err
		}
	}
	known, err := branches()
	if err != nil {
		return err
	}
	c.Branch = known.Named(r.to)

	if c.Worktree {
		return c.resolveWorktree(ctx, r, head)
	}
	if err := c.resolveBase(ctx, r, known.Default); err != nil {
		return err
	}
	if c.tip.ID == head.ID {
		// Git unfolds HEAD's tree without a limit, so the walk goes first, and its
		// refusal ends git. Build reports that refusal.
		paths, err := c.paths(ctx)
		c.listing = &listing{paths, err}
		c.Uncommitted = err != nil || dirty()
	}
	return ctx.Err()
}

// A listing is the outcome of walking the base's tree and the commit's.
type listing struct {
	paths []git.Path
	err   error
}

func (c *Candidate) paths(ctx context.Context) ([]git.Path, error) {
	if c.listing != nil {
		return c.listing.paths, c.listing.err
	}
	return c.repo.Walk(ctx, c.base.Tree, c.tip.Tree)
}

// Content returns the Packet.Content that Build would give. It reads no file.
func (c *Candidate) Content(ctx context.Context) (string, error) {
	if c.repo == nil {
		return "", errors.New("digest the change: the candidate does not come from Resolve")
	}
	paths, err := c.paths(ctx)
	if err != nil {
		return "", c.explainMissing(err)
	}
	return contentDigest(paths), nil
}

const statusTimeout = 10 * time.Second

// dirty errs towards true: the note that it prompts is harmless, and a slow or
// broken work tree must not stop the review of a commit.
func (c *Candidate) dirty(ctx context.Context) bool {
	if c.repo.WorkTree == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	edits, err := c.repo.Edits(ctx)
	return err != nil || len(edits) > 0
}

func (c *Candidate) resolveBase(ctx context.Context, r revisionRange, defaultBranch string) (err error) {
	if c.tip.ID == "" {
		return problem.Input("HEAD names no commit yet").Hint("commit something, name a commit, or review the files with --worktree")
	}
	if r.alone {
		c.tip.Parent = ""
		return nil
	}
	if r.implied {
		if r.from = defaultBranch; r.from == "" && c.tip.Parent != "" {
			c.Notes = append(c.Notes, "no default branch was found (origin/HEAD, main, master or trunk), so only the last commit is reviewed; "+
				"for the whole branch name its base, as in develop..HEAD")
		}
	}
	if r.from != "" {
		if c.base, err = c.mergeBase(ctx, r.from); err != nil {
			return err
		}
		if c.base == c.tip && !r.implied {
			return problem.Input("the range is empty: %q already contains %q", r.from, r.to).
				Hint("write the base first and the commit to review second, as in main..HEAD")
		}
	}
	if r.from == "" || c.base == c.tip {
		if c.base, err = c.parent(ctx); err != nil {
			return err
		}
	}
	if c.base.Tree == c.tip.Tree {
		return c.errNoChange()
	}
	return nil
}

// parent goes by the commit's own bytes, so the edge of a shallow clone never
// passes for a first commit.
func (c *Candidate) parent(ctx context.Context) (git.Commit, error) {
	if c.tip.Parent == "" {
		return git.Commit{}, nil
	}
	parent, err := c.repo.Commit(ctx, string(c.tip.Parent))
	if errors.Is(err, git.ErrMissing) {
		return parent, problem.Input("the parent of commit %s is not in this clone", c.tip.ID.Short()).
			Hint("run: git fetch --deepen=1")
	}
	return parent, err
}

func (c *Candidate) mergeBase(ctx context.Context, revision string) (git.Commit, error) {
	other, err := findCommit(ctx, c.repo, revision)
	if err != nil {
		return other, err
	}
	id, err := c.repo.MergeBase(ctx, other, c.tip)
	switch {
	case err != nil:
		return git.Commit{}, err
	case id == "" && c.repo.Shallow():
		return git.Commit{}, problem.Input("this shallow clone has no merge base of %q and %s", revision, c.tip.ID.Short()).
			Hint(unshallowHint)
	case id == "":
		return git.Commit{}, problem.Input("%q and %s have no history in common", revision, c.tip.ID.Short()).
			Hint("name one commit, or a range within one history")
	}
	return findCommit(ctx, c.repo, string(id))
}

func (c *Candidate) resolveWorktree(ctx context.Context, r revisionRange, head git.Commit) (err error) {
	switch {
	case c.repo.WorkTree == "":
		return problem.Input("%s has no work tree", c.GitDir).Hint("leave out --worktree, or run this in a work tree")
	case c.tip != head:
		return problem.Input("--worktree builds on HEAD, not on %q", r.to).Hint("end the range at HEAD, as in main..HEAD")
	}
	c.base = head
	if r.from != "" && head.ID != "" {
		if c.base, err = c.mergeBase(ctx, r.from); err != nil {
			return err
		}
	}
	if head.ID != "" { // git would unfold this tree without a limit
		if _, err := c.repo.Walk(ctx, "", head.Tree); err != nil {
			return c.explainMissing(err)
		}
	}
	edits, err := c.repo.Edits(ctx)
	if err != nil {
		return err
	}
	if c.tip, err = c.repo.Snapshot(ctx, head, edits); err != nil {
		return err
	}
	if c.base.Tree == c.tip.Tree {
		return c.errNoChange()
	}
	return nil
}

func (c *Candidate) errNoChange() error {
	if c.Worktree {
		return problem.Input("the work tree has no changes to review").Hint("leave out --worktree to review commits")
	}
	return problem.Input("the change is empty: commit %s has the same files as its base", c.tip.ID.Short()).
		Hint("name a commit or a range that changes a file")
}

const unshallowHint = "run: git fetch --unshallow (with actions/checkout, set fetch-depth: 0)"

func findCommit(ctx context.Context, repo *git.Repo, revision string) (git.Commit, error) {
	commit, err := repo.Commit(ctx, revision)
	if !errors.Is(err, git.ErrMissing) {
		return commit, err
	}
	unknown := problem.Input("unknown revision %.200q", revision)
	switch fetch := repo.FetchCommand(revision); {
	case fetch != "":
		return commit, unknown.Hint("check its spelling; a branch that is only on the remote is written origin/NAME").
			Hint("if this clone lacks it, run: %s (with actions/checkout, set fetch-depth: 0)", fetch)
	case repo.Shallow():
		return commit, unknown.Hint("check its spelling; this clone is shallow, so " + unshallowHint)
	}
	return commit, unknown.Hint("check its spelling, or fetch it first")
}

// RepositoryName returns the Candidate.Repository of a clone whose origin is url,
// or "" if a credential in url cannot be told from the rest.
func RepositoryName(url string) string { return git.NormalURL(url) }
