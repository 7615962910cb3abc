// Package tilelog has a tiled log in memory and a witness on loopback. Neither
// shares code with the packages that they test.
package tilelog

import (
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequester/sequester/ledger/receipt"
)

// A Log never changes; [Log.Grow] returns a longer one.
type Log struct {
	Key     string
	Entries [][]byte
	// Files are what an export of this size holds.
	Files Files

	signer note.Signer
	hashes []tlog.Hash
}

// Files is a tiles.Source.
type Files map[string][]byte

// ReadFile returns a copy.
func (f Files) ReadFile(_ context.Context, path string) ([]byte, error) {
	data, ok := f[path]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return slices.Clone(data), nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) (private, public string) {
	private, public, err := note.GenerateKey(nil, name)
	return must(private, err), public
}

// New returns a log with a fresh key and origin.
func New(size int) *Log {
	_, unique := newKey("x")
	private, public := newKey("log.example/" + strings.Split(unique, "+")[1])
	return (&Log{Key: public, signer: must(note.NewSigner(private))}).Grow(size, "")
}

// Grow returns the log at a greater size. Growing it twice with different marks forks it.
func (l *Log) Grow(size int, mark string) *Log {
	g := &Log{Key: l.Key, signer: l.signer, Entries: slices.Clone(l.Entries), hashes: slices.Clone(l.hashes), Files: Files{}}
	for n := len(g.Entries); n < size; n++ {
		entry := fmt.Appendf(nil, "%s%d", mark, n)
		g.Entries = append(g.Entries, entry)
		g.hashes = append(g.hashes, must(tlog.StoredHashes(int64(n), entry, g))...)
	}
	for _, tile := range tlog.NewTiles(8, 0, int64(size)) {
		path := strings.Replace(tile.Path(), "tile/8/", "tile/", 1)
		g.Files[path] = must(tlog.ReadTileData(tile, g))
		if tile.L == 0 {
			var bundle []byte
			for _, entry := range g.Entries[tile.N*256:][:tile.W] {
				bundle = append(binary.BigEndian.AppendUint16(bundle, uint16(len(entry))), entry...)
			}
			g.Files[strings.Replace(path, "tile/0/", "tile/entries/", 1)] = bundle
		}
	}
	g.Files["checkpoint"] = g.Sign(uint64(size), must(tlog.TreeHash(int64(size), g)))
	return g
}

// ReadHashes makes the log a tlog.HashReader.
func (l *Log) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, index := range indexes {
		hashes = append(hashes, l.hashes[index])
	}
	return hashes, nil
}

// Sign signs any checkpoint with the log's key.
func (l *Log) Sign(size uint64, root tlog.Hash) []byte {
	return must(note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", l.signer.Name(), size, root)}, l.signer))
}

// Trust returns the trust in this log, with further lines of a trust file.
func (l *Log) Trust(lines ...string) *receipt.Trust {
	return must(receipt.ParseTrust(l.Key + "\n" + strings.Join(lines, "\n")))
}
