package packets

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets/internal/git"
)

// A transfer is three lines and then, compressed with Zstandard, each object as git hashes it:
//
//	sequester/objects/v1
//	sha1 or sha256
//	the number of objects
//
// It has no deltas, ids, names or paths, so there is nothing in it to believe.
const (
	transferFormat = "sequester/objects/v1"
	transferWindow = 8 << 20
)

// Pack writes the git objects that Build needs for a candidate, whatever the Filter: every
// file of the commit, unmasked; the base's version of each that changed; and the commits on a
// shortest way between the two. The same candidate gives the same bytes.
func Pack(ctx context.Context, c *Candidate, w io.Writer) error {
	if c == nil || c.repo == nil {
		return errors.New("pack objects: the candidate does not come from Resolve")
	}
	return c.explainMissing(c.pack(ctx, w))
}

func (c *Candidate) pack(ctx context.Context, w io.Writer) error {
	p, err := c.repo.Parcel(ctx, c.base, c.tip, func(git.ID) bool { return true })
	if err != nil {
		return err
	}
	count := len(p.Commits) + len(p.Trees) + len(p.Blobs)
	if _, err := fmt.Fprintf(w, "%s\n%s\n%d\n", transferFormat, hashOf(string(c.tip.ID)), count); err != nil {
		return err
	}
	out, err := zstd.NewWriter(w, zstd.WithWindowSize(transferWindow), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	for _, part := range []struct {
		kind git.Type
		ids  []git.ID
	}{{git.CommitType, p.Commits}, {git.TreeType, p.Trees}, {git.BlobType, p.Blobs}} {
		if err := c.repo.Send(ctx, out, part.kind, part.ids); err != nil {
			return err
		}
	}
	return out.Close()
}

// hashOf names the function that gives ids like this one, or returns "" if it is no full id.
func hashOf(id string) string {
	switch {
	case strings.Trim(id, "0123456789abcdef") != "":
	case len(id) == 40:
		return "sha1"
	case len(id) == 64:
		return "sha256"
	}
	return ""
}

// UnpackOptions say which change an upload is claimed to hold.
type UnpackOptions struct {
	// Dir takes the scratch repository, and is the caller's to remove. It must be absent or empty.
	Dir string
	// Commit and Base are full ids. Base is "" only for a first commit.
	Commit, Base string
	// Alone is as in ResolveOptions, and needs no Base.
	Alone bool

	// Tests lower the limits.
	maxObjects int
	maxBytes   int64
	timeout    time.Duration
}

// Unpack makes a repository of what Pack wrote, and returns the options with which Resolve
// finds the change there. It believes no byte: it computes each id, and demands every object
// that Build could need and proof that Base is an ancestor of Commit. On an error it leaves Dir empty.
// It takes up to 500,000 objects, 2 GiB when inflated, and five minutes.
func Unpack(ctx context.Context, r io.Reader, opts UnpackOptions) (ResolveOptions, error) {
	opts.maxObjects, opts.maxBytes = cmp.Or(opts.maxObjects, 500_000), cmp.Or(opts.maxBytes, 2<<30)
	opts.timeout = cmp.Or(opts.timeout, 5*time.Minute)
	if hash := hashOf(opts.Commit); hash == "" || opts.Base != "" && hashOf(opts.Base) != hash {
		return ResolveOptions{}, problem.Input("the commit %.80q and the base %.80q are not full ids of one kind", opts.Commit, opts.Base).
			Hint("give them as `git rev-parse` prints them")
	}
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return ResolveOptions{}, problem.Refused("unpack objects: %w", err)
	}
	if entries, err := os.ReadDir(opts.Dir); err != nil || len(entries) > 0 {
		return ResolveOptions{}, problem.Input("%s is not an empty folder", opts.Dir).Hint("name a new or empty folder for the objects")
	}

	ctx, cancel := context.WithTimeoutCause(ctx, opts.timeout,
		problem.Refused("the uploaded objects were not unpacked within %v", opts.timeout).Hint("send them again when the daemon is less busy"))
	defer cancel()
	if err := opts.unpack(ctx, untilDone{ctx, r}); err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		entries, _ := os.ReadDir(opts.Dir)
		for _, entry := range entries {
			_ = os.RemoveAll(filepath.Join(opts.Dir, entry.Name())) // The first error is the one to report.
		}
		return ResolveOptions{}, err
	}
	return ResolveOptions{Dir: opts.Dir, Range: opts.Commit, Alone: opts.Alone, provenBase: git.ID(opts.Base)}, nil
}

func (o UnpackOptions) unpack(ctx context.Context, r io.Reader) error {
	in := bufio.NewReader(r)
	count, err := o.readHeader(in)
	if err != nil {
		return err
	}
	inflated, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(transferWindow), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer inflated.Close()

	if err := git.Init(o.Dir, hashOf(o.Commit)); err != nil {
		return problem.Refused("unpack objects: %w", err)
	}
	repo, err := git.Open(ctx, git.Options{Dir: o.Dir, ScratchDir: o.Dir})
	if err != nil {
		return err
	}
	defer repo.Close()
	received, err := repo.Receive(ctx, bufio.NewReaderSize(inflated, 64<<10), count, o.maxBytes)
	if err != nil {
		return err
	}
	if err = o.checkWhole(ctx, repo, received); errors.Is(err, git.ErrMissing) {
		return problem.Input("the upload is incomplete: %w", err).Hint("send it again with `sequester submit`")
	}
	return err
}

func (o UnpackOptions) readHeader(in *bufio.Reader) (count uint32, err error) {
	line := func() string {
		text, _ := in.ReadSlice('\n')
		return string(text)
	}
	format, hash, digits := line(), line(), line()
	n, err := strconv.Atoi(strings.TrimSuffix(digits, "\n"))
	switch {
	case format != transferFormat+"\n" || err != nil || n < 1 || fmt.Sprintln(n) != digits:
		return 0, problem.Input("the upload is not in the format %s", transferFormat).
			Hint("send it with the `sequester submit` of this daemon's version; git's own packs and bundles are not taken")
	case hash != hashOf(o.Commit)+"\n":
		return 0, problem.Input("the upload's objects are not named by %s, as the commit is", hashOf(o.Commit)).Hint("name the commit that was uploaded")
	case n > min(o.maxObjects, math.MaxInt32):
		return 0, problem.Input("the upload has %d objects, over the limit of %d", n, o.maxObjects).
			Hint("have the daemon's owner configure the repository, and name it with --repository")
	}
	return uint32(n), nil //nolint:gosec // It was just bounded.
}

// checkWhole asks only the objects that arrived. Build could take an absent blob from its
// cache, which would show a sender who knows its id the file of someone else.
func (o UnpackOptions) checkWhole(ctx context.Context, repo *git.Repo, received git.Received) (err error) {
	var base, tip git.Commit
	if tip, err = repo.CommitByID(ctx, git.ID(o.Commit)); err == nil && o.Base != "" {
		base, err = repo.CommitByID(ctx, git.ID(o.Base))
	}
	if err != nil {
		return err
	}
	if o.Alone {
		tip.Parent = ""
	}
	p, err := repo.Parcel(ctx, base, tip, func(id git.ID) bool { return received.Type(id) == git.CommitType })
	if err != nil {
		return err
	}
	for _, id := range p.Blobs {
		if received.Type(id) != git.BlobType {
			return fmt.Errorf("blob %s %w", id, git.ErrMissing)
		}
	}
	return nil
}

// untilDone ends a stream that goes on without ever giving an object.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Reader.Read(p)
}
