package packets

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sequester/sequester/packets/internal/blobcache"
	"github.com/sequester/sequester/packets/internal/credential"
	"github.com/sequester/sequester/packets/internal/git"
	"github.com/sequester/sequester/packets/internal/nofollow"
)

// export puts a file in tree/ if it belongs there, and tells the cache what it
// is. A blob with a secret, even an allowed one, never enters the cache.
func (b *builder) export(v *view) error {
	if v.kind.exported() {
		if err := nofollow.WriteFile(b.out.tree, v.path, v.Masked); err != nil {
			return errWrite(err)
		}
	}
	switch {
	case v.cacheKey == "":
	case v.kind.exported() && v.verbatim:
		b.cache.Store(v.cacheKey, b.out.tree, v.path, v.Masked)
	case v.kind == kindBinary || v.kind == kindMedia:
		b.cache.Mark(v.cacheKey)
	}
	return nil
}

// cacheKey returns "" unless v's fate follows from the key alone.
func (b *builder) cacheKey(v *view) string {
	if b.cache == nil || !v.Mode.Regular() || credential.Named(v.path) {
		return ""
	}
	return string(v.ID) + "-" + b.rulesTag + "-" + strconv.FormatInt(int64(b.scanner.Variant(v.path)), 16)
}

// prepareTree makes the folders of tree/ and fills in what the cache has, a few
// shares of the jobs at a time. For each share in order it sends a channel that
// will get the jobs that are left.
func (b *builder) prepareTree(ctx context.Context, group *errgroup.Group, jobs []*job, shares chan<- chan []*job) error {
	defer close(shares)
	for share := range slices.Chunk(jobs, 256) {
		left := make(chan []*job, 1)
		if err := cmp.Or(ctx.Err(), b.out.makeFolders(share)); err != nil {
			return err
		}
		if err := send(ctx, shares, left); err != nil {
			return err
		}
		group.Go(func() error {
			defer close(left)
			err := b.restore(share)
			if err == nil {
				left <- slices.DeleteFunc(share, func(j *job) bool { return j == nil })
			}
			return err
		})
	}
	return nil
}

// restore sets to nil each job that the cache can do. A changed file always
// comes from the repository.
func (b *builder) restore(jobs []*job) error {
	for i, j := range jobs {
		if !j.after.needsBlob() {
			continue
		}
		if j.after.cacheKey = b.cacheKey(j.after); j.changed || j.after.cacheKey == "" {
			continue
		}
		restored, err := b.restoreFile(j.after, j.file)
		if err != nil {
			return err
		}
		if restored {
			jobs[i] = nil
		}
	}
	return nil
}

// restoreFile takes the cache's word that a blob has no secret, but not for its bytes.
func (b *builder) restoreFile(v *view, file *File) (bool, error) {
	cached := *v
	outcome, err := b.cache.Restore(v.cacheKey, b.out.tree, v.path, func(data []byte) bool {
		cached.kind, cached.Masked = kindText, data
		*file = cached.file()
		return b.repo.Sum(git.BlobType, data) == v.ID
	})
	switch {
	case err != nil:
		return false, errWrite(err)
	case outcome == blobcache.Restored:
		return true, b.budget.charge(v.ID, int(file.Size))
	case outcome == blobcache.Marked:
		cached.kind = kindBinary
		*file = cached.file()
		return true, nil
	}
	return false, nil
}
