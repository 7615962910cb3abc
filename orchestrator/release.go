package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const receiptSuffix = ".tlog-proof"

// ReleaseOptions bind a build to a verdict.
type ReleaseOptions struct {
	LedgerOptions
	// Receipt is the path of an authorizing receipt of this ledger.
	Receipt string
	// Artifact is the path of the build.
	Artifact string
	// Out is where the new receipt goes: by default Artifact plus ".tlog-proof".
	Out string
}

// Released is a release that is in the ledger.
type Released struct {
	*receipt.Receipt
	// Path is where its receipt was written.
	Path string
}

// Release records the claim that a file was built from the commit of an
// authorizing verdict. It does not check that claim. Only the owner or, through a
// daemon, a releaser may.
func Release(ctx context.Context, options ReleaseOptions) (*Released, error) {
	out := options.Out
	if out == "" {
		out = options.Artifact + receiptSuffix
	}
	data, err := readReceipt(options.Receipt)
	if err != nil {
		return nil, err
	}
	digest, err := home.DigestUserFile(ctx, "artifact", options.Artifact)
	if err != nil {
		return nil, err
	}
	if err := checkReplaceable(out, options.Artifact, options.Receipt); err != nil {
		return nil, err
	}
	done, err := releaseArtifact().run(ctx, options.LedgerOptions, wire.Release{Receipt: string(data), Artifact: digest})
	if err != nil {
		return nil, err
	}
	proven, err := receipt.Verify([]byte(done.Receipt), done.Key)
	if err != nil {
		return nil, err
	}
	if err := home.Replace(out, []byte(done.Receipt)); err != nil {
		return nil, problem.Refused("write the receipt: %w", err).
			Hint("the release is recorded; `sequester ledger prove %d` prints its receipt", proven.Index)
	}
	return &Released{Receipt: proven, Path: out}, nil
}

const releaseWhereReviewed = "release where the review ran, from the receipt that it wrote"

func releaseArtifact() errand[wire.Release, wire.Released] {
	return errand[wire.Release, wire.Released]{
		path: "/v1/releases", summary: "Bind a build to an authorizing verdict", roles: []wire.Role{wire.Owner, wire.Releaser},
		do: keeper.release, noLedger: releaseWhereReviewed,
	}
}

func (k keeper) release(_ context.Context, caller wire.Caller, in wire.Release) (*wire.Released, error) {
	log := k.journal.Ledger()
	proven, err := receipt.Verify([]byte(in.Receipt), log.Key())
	if err != nil {
		return nil, problem.Refused("%w", err).Hint(releaseWhereReviewed)
	}
	if err := checkReach(caller, proven.Statement); err != nil {
		return nil, err
	}
	index, err := k.journal.Release(proven, in.Artifact, string(caller.Role))
	if err != nil {
		return nil, err
	}
	proof, err := log.Receipt(index)
	if err != nil {
		return nil, err
	}
	released, err := receipt.Verify(proof, log.Key())
	if err != nil {
		return nil, err
	}
	return &wire.Released{Receipt: string(proof), Key: log.Key()}, noteReleased(k.state, released.Checkpoint)
}

// checkReach holds a caller to its repositories, of which a statement has only the digest.
func checkReach(caller wire.Caller, s receipt.Statement) error {
	named := func(name string) bool { return evidence.Digest([]byte(name)) == s.Repo }
	if len(caller.Repositories) == 0 || slices.ContainsFunc(caller.Repositories, named) {
		return nil
	}
	return problem.Refused("%w: the receipt is of a repository that the token does not name", wire.ErrForbidden).Hint("ask the owner for another token")
}

// checkReplaceable makes sure, before anything is recorded, that a file can be
// written at path and that neither an input nor the ledger would be lost by it.
func checkReplaceable(path string, inputs ...string) error {
	refuse := func(err error) error {
		return problem.Input("cannot write %s: %w", path, err).Hint("name another file with --out")
	}
	if err := unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK); err != nil {
		return refuse(err)
	}
	if inLedger(filepath.Dir(path)) {
		return refuse(errors.New("it is in the ledger's folder"))
	}
	existing, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return refuse(err)
	case !existing.Mode().IsRegular():
		return refuse(errors.New("it is not a regular file"))
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, existing) {
			return refuse(fmt.Errorf("it would replace %s", input))
		}
	}
	return nil
}

func inLedger(dir string) bool {
	state, err := home.FindState()
	if err != nil {
		return false
	}
	own, err := os.Stat(state.Ledger())
	if err != nil {
		return false
	}
	// The kernel resolves "..", so links lead where the write would go.
	for below := fs.FileInfo(nil); ; dir += "/.." {
		here, err := os.Stat(dir)
		if err != nil || os.SameFile(here, below) {
			return false
		}
		if os.SameFile(here, own) {
			return true
		}
		below = here
	}
}
