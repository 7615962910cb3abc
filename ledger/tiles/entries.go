package tiles

import (
	"context"
	"iter"
	"sync"

	"golang.org/x/mod/sumdb/tlog"
)

// prefetch is how many bundles are fetched and checked ahead of the caller.
const prefetch = 8

// An Entry is a leaf of the log.
type Entry struct {
	Index uint64
	// Data may be kept, but holds on to the memory of its whole bundle.
	Data []byte
}

// Entries yields the entries from an index to the end of the checkpoint, in
// order, each after it was authenticated up to the signed root. An error comes
// last. A pass from 0 checks every byte of every tile and bundle.
func (r *Reader) Entries(ctx context.Context, from uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for b := range r.tree.bundles(ctx, from) {
			for i, data := range b.entries {
				if index := b.tile.entryAt(i); index >= from && !yield(Entry{index, data}, nil) {
					return
				}
			}
			if b.err != nil {
				yield(Entry{}, b.err)
				return
			}
		}
	}
}

// A bundle is a file of entries, checked.
type bundle struct {
	tile    Tile
	data    []byte
	entries [][]byte // those that are authentic: all, unless err is set
	err     error
}

// bundles yields the bundles that hold the entries from an index on. The caller
// stops at the first with an error.
func (t *tree) bundles(ctx context.Context, from uint64) iter.Seq[bundle] {
	return func(yield func(bundle) bool) {
		// This comes first because it is all there is to check in an empty log.
		if _, err := t.checkedEdge(ctx); err != nil {
			yield(bundle{err: err})
			return
		}
		if from >= t.size {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait() // The source may be closed once the caller is done.
		defer cancel()

		var queue []chan bundle
		first, last := from/fullWidth, (t.size-1)/fullWidth
		for index, next := first, first; index <= last; index++ {
			// The window opens gradually, for callers that want only an entry or two.
			for ; next <= min(last, index+min(index-first, prefetch)); next++ {
				tile, done := tileAt(t.size, entriesLevel, next), make(chan bundle, 1)
				running.Go(func() { done <- t.bundle(ctx, tile) })
				queue = append(queue, done)
			}
			if !yield(<-queue[0]) {
				return
			}
			queue = queue[1:]
		}
	}
}

func (t *tree) bundle(ctx context.Context, tile Tile) bundle {
	b := bundle{tile: tile, err: context.Cause(ctx)}
	if b.err != nil {
		return b
	}
	var hashes, rest []byte
	if hashes, b.err = t.hashes(ctx, Tile{0, tile.Index, tile.Width}); b.err != nil {
		return b
	}
	if b.data, b.err = t.fetch(ctx, tile); b.err != nil {
		return b
	}
	switch b.entries, rest = matchEntries(b.data, hashes); {
	case len(b.entries) < tile.Width:
		b.err = corrupt(tile.entryAt(len(b.entries)), "it was changed in %s", tile.Path())
	case len(rest) > 0:
		b.err = corrupt(tile.entryAt(tile.Width-1), "stray bytes follow it in %s", tile.Path())
	}
	return b
}

// matchEntries splits entries from a bundle for as long as they have the given hashes.
func matchEntries(bundle, hashes []byte) (entries [][]byte, rest []byte) {
	entries = make([][]byte, 0, len(hashes)/hashSize)
	for i := range cap(entries) {
		entry, rest, ok := cutEntry(bundle)
		if !ok || tlog.RecordHash(entry) != hashAt(hashes, i) {
			break
		}
		entries, bundle = append(entries, entry), rest
	}
	return entries, bundle
}

// content returns any bundle or tile that the tree reaches, authenticated.
func (t *tree) content(ctx context.Context, tile Tile) ([]byte, error) {
	widest := tileAt(t.size, tile.Level, tile.Index)
	if tile.Level != entriesLevel {
		hashes, err := t.hashes(ctx, widest)
		return narrow(hashes, tile), err
	}
	b := t.bundle(ctx, widest)
	return narrow(b.data, tile), b.err
}
