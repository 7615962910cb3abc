package runtimes

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
)

// List describes the runtimes by name, the last used first. They are not open
// and have no Mounts. A damaged one has only its Digest. One of a later format is
// left out, and so is never pruned.
func (s *Store) List() ([]*Runtime, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	var list []*Runtime
	for _, entry := range entries {
		digits, ok := strings.CutPrefix(entry.Name(), runtimePrefix)
		digest := digestPrefix + digits
		if !ok || !IsDigest(digest) {
			continue
		}
		if r, err := s.describe(digest); err == nil {
			list = append(list, r)
		} else if _, gone := os.Lstat(s.folderOf(digest)); gone == nil && !errors.Is(err, later.ErrFormat) {
			list = append(list, &Runtime{Digest: digest})
		}
	}
	slices.SortStableFunc(list, func(a, b *Runtime) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.Used.Compare(a.Used)) })
	return list, nil
}

// PruneOptions choose the runtimes to remove.
type PruneOptions struct {
	// Digests, if there are any, are the ones, and the other fields have no say.
	Digests   []string
	Keep      []string      // digests
	UnusedFor time.Duration // keep those that were used more recently
}

// Pruned is the outcome of Prune.
type Pruned struct {
	Removed []*Runtime
	InUse   []*Runtime // chosen, but open in some process
}

// Prune removes runtimes, and whatever killed processes left in the store.
func (s *Store) Prune(opts PruneOptions) (Pruned, error) {
	list, err := s.List()
	if err != nil {
		return Pruned{}, err
	}
	for _, digest := range opts.Digests {
		if !slices.ContainsFunc(list, func(r *Runtime) bool { return r.Digest == digest }) {
			return Pruned{}, problem.Input("%w: %s", ErrNotFound, digest).Hint("`sequester runtime list` shows the digests")
		}
	}
	defer s.forgetMissing()
	defer s.sweep()
	var pruned Pruned
	for _, r := range list {
		chosen := slices.Contains(opts.Digests, r.Digest)
		if len(opts.Digests) == 0 {
			chosen = !slices.Contains(opts.Keep, r.Digest) && (opts.UnusedFor == 0 || time.Since(r.Used) >= opts.UnusedFor)
		}
		if !chosen {
			continue
		}
		switch err := s.retire(r.Digest); {
		case err == nil:
			pruned.Removed = append(pruned.Removed, r)
		case errors.Is(err, flock.ErrHeld):
			pruned.InUse = append(pruned.InUse, r)
		case !errors.Is(err, fs.ErrNotExist):
			return pruned, err
		}
	}
	return pruned, nil
}

// retire takes a runtime's name away, durably, before a sweep deletes its files.
func (s *Store) retire(digest string) error {
	folder, err := lock(s.folderOf(digest), flock.Exclusive|flock.NoWait)
	if err != nil {
		return err
	}
	defer folder.Close()
	store, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer store.Close()
	return cmp.Or(os.Rename(folder.Name(), s.scratchName()), store.Sync())
}

// forgetMissing removes the memos of runtimes that are gone.
func (s *Store) forgetMissing() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), sourcePrefix) {
			continue
		}
		memo := filepath.Join(s.dir, entry.Name())
		digest, _ := readMemo(memo)
		if _, err := os.Lstat(s.folderOf(digest)); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(memo)
		}
	}
}
