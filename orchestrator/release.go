package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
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
// authorizing verdict. It does not check that claim. Whoever can open the state
// folder is its owner, and is recorded as that.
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
	const whereReviewed = "release where the review ran, from the receipt that it wrote"
	if err := needLedger(whereReviewed); err != nil {
		return nil, err
	}

	var proof []byte
	released := &Released{Path: out}
	err = options.with(ctx, func(j *journal.Journal) error {
		proven, err := receipt.Verify(data, j.Ledger().Key())
		if err != nil {
			return problem.Refused("%w", err).Hint(whereReviewed)
		}
		index, err := j.Release(proven, digest, "owner")
		if err != nil {
			return err
		}
		if proof, err = j.Ledger().Receipt(index); err == nil {
			released.Receipt, err = receipt.Verify(proof, j.Ledger().Key())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err == nil {
		err = noteReleased(state, released.Checkpoint)
	}
	if err == nil {
		err = home.Replace(out, proof)
	}
	if err != nil {
		return nil, problem.Refused("write the receipt: %w", err).
			Hint("the release is recorded; `sequester ledger prove %d` prints its receipt", released.Index)
	}
	return released, nil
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
