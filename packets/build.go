// Package packets turns a git commit into a packet: the filtered, read-only
// folder that is all a reviewer sees.
//
//	manifest.json  every path, what became of it, and how much of each change is shown
//	change.diff    the change as a unified diff, with secrets masked
//	tree/          the commit's text files, with secrets masked
//
// Resolve finds the commit and its base, Build writes the packet, and Verify
// checks one against its digest, the SHA-256 of manifest.json. The digest
// depends only on the two trees, the Filter and Rules.
//
// Every byte of the repository is untrusted, its settings included. Whatever
// the filter keeps from the reviewer is named, so it cannot hide code silently:
// see Coverage, and docs/packets.md for the rules.
package packets

import (
	"context"
	"errors"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets/internal/blobcache"
	"github.com/sequester/sequester/packets/internal/git"
	"github.com/sequester/sequester/packets/internal/secrets"
)

// BuildOptions say where a packet goes and what it leaves out.
type BuildOptions struct {
	// Dir takes the packet. It must be absent or empty.
	Dir string
	// CacheDir keeps files from one build for the next; "" keeps none. It holds
	// source code, and only the operator may be able to write to it.
	CacheDir string
	Filter   Filter
	// Private says that the packet is never handed to a user, so its files may be
	// hard links into the cache.
	Private bool
}

// Packet is a packet on disk.
type Packet struct {
	Dir      string
	Digest   string // hex SHA-256 of manifest.json
	Content  string // hex SHA-256 of the changed paths with their modes and blobs, whatever the Filter
	Manifest *Manifest
	Secrets  []Secret // on added lines, by path and line
}

// Build writes the packet of a candidate, with files 0444 and folders 0755. It
// hashes every byte that it exports, from the cache too, so its result needs
// no Verify. On an error it leaves nothing behind.
func Build(ctx context.Context, c *Candidate, opts BuildOptions) (*Packet, error) {
	if c == nil || c.repo == nil {
		return nil, errors.New("build packet: the candidate does not come from Resolve")
	}
	filter, err := opts.Filter.compile()
	if err != nil {
		return nil, err
	}
	out, err := newOutput(opts.Dir)
	if err != nil {
		return nil, err
	}
	defer out.close()
	b := &builder{
		repo: c.repo, filter: filter, scanner: secrets.Default(), out: out, rulesTag: hexSum([]byte(Rules()))[:16],
		packet: &Packet{Dir: opts.Dir, Manifest: &Manifest{Format: Format}},
	}
	if opts.CacheDir != "" {
		// A cache that cannot be opened only costs time.
		cache, err := blobcache.Open(blobcache.Options{Dir: opts.CacheDir, MaxBytes: maxCacheSize, MaxEntry: git.MaxObjectSize, Link: opts.Private})
		if err == nil {
			b.cache = cache
			defer cache.Close()
		}
	}
	if err := b.build(ctx, c); err != nil {
		return nil, errors.Join(c.explainMissing(err), out.discard())
	}
	return b.packet, nil
}

// A builder holds what the steps of one Build share.
type builder struct {
	repo     *git.Repo
	filter   *filter
	scanner  *secrets.Scanner
	cache    *blobcache.Cache // nil for none
	rulesTag string           // keeps apart the cache entries of other rules
	aliased  map[string]bool  // see findAliased
	budget   *sizeBudget
	out      *output
	packet   *Packet
}

func (b *builder) build(ctx context.Context, c *Candidate) error {
	paths, err := c.paths(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(paths, func(p git.Path) bool { return p.Old != p.New }) {
		return c.errNoChange()
	}
	if b.aliased, err = b.findAliased(ctx, paths); err != nil {
		return err
	}
	jobs, files := b.filter.plan(paths)
	b.packet.Content, b.packet.Manifest.Files = contentDigest(paths), files
	b.budget = newSizeBudget(jobs)
	if jobs, err = b.pairRenames(ctx, jobs); err != nil {
		return err
	}
	if err := b.run(ctx, jobs); err != nil {
		return err
	}
	b.packet.Digest, err = b.out.finish(b.packet.Manifest)
	return err
}

// record adds a change to the diff and the manifest. Changes must come in order.
func (b *builder) record(c *comparison) (err error) {
	if c == nil {
		return nil
	}
	c.DiffSize = int64(len(c.section))
	c.DiffOffset, err = b.out.appendDiff(c.section)
	b.packet.Manifest.Changes = append(b.packet.Manifest.Changes, c.Change)
	b.packet.Secrets = append(b.packet.Secrets, c.secrets...)
	return err
}

// explainMissing gives the cure for a missing object. Sequester does not fetch
// it, since a fetch runs what the repository's config names.
func (c *Candidate) explainMissing(err error) error {
	if !errors.Is(err, git.ErrMissing) {
		return err
	}
	fetch := "git archive " + c.tip.ID.Short()
	if c.Worktree {
		fetch = "git archive HEAD"
	}
	if c.base.ID != "" {
		fetch += " >/dev/null && git archive " + c.base.ID.Short()
	}
	return problem.Input("object %w", err).
		Hint("in a partial clone, have git fetch what is needed: %s >/dev/null", fetch).
		Hint("otherwise the repository is damaged; check it with git fsck")
}
