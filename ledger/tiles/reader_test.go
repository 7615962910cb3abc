package tiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequester/sequester/internal/testkit/tilelog"
	"github.com/sequester/sequester/ledger/receipt"
)

// threeLevels is the size of a log with full and partial tiles on levels 0 and 1,
// and a tile on level 2.
const threeLevels = 256*256 + 2*256 + 3

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func read(t testing.TB, log *tilelog.Log, source Source, trust ...string) *Reader {
	t.Helper()
	r, err := NewReader(t.Context(), source, log.Trust(trust...))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// scan fails the test if anything but the log's own entries is yielded, in order.
func scan(t testing.TB, r *Reader, log *tilelog.Log, from uint64) (next uint64, _ error) {
	t.Helper()
	next = from
	for entry, err := range r.Entries(t.Context(), from) {
		if err != nil {
			return next, err
		}
		if entry.Index != next || !bytes.Equal(entry.Data, log.Entries[next]) {
			t.Fatalf("got entry %d %q where %d belongs", entry.Index, entry.Data, next)
		}
		next++
	}
	return next, nil
}

func wantWhole(t testing.TB, log *tilelog.Log, source Source) {
	t.Helper()
	if n, err := scan(t, read(t, log, source), log, 0); err != nil || n != uint64(len(log.Entries)) {
		t.Fatalf("read %d of %d entries: %v", n, len(log.Entries), err)
	}
}

func wantError(t testing.TB, err, sentinel error, text string) {
	t.Helper()
	if err == nil || sentinel != nil && !errors.Is(err, sentinel) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %v with %q", err, sentinel, text)
	}
}

type sourceFunc func(ctx context.Context, path string) ([]byte, error)

func (f sourceFunc) ReadFile(ctx context.Context, path string) ([]byte, error) { return f(ctx, path) }

// with returns the files with one replaced, or removed if data is nil.
func with(files tilelog.Files, path string, data []byte) tilelog.Files {
	files = maps.Clone(files)
	if files[path] = data; data == nil {
		delete(files, path)
	}
	return files
}

func TestEntriesAndProofsAtEverySize(t *testing.T) {
	log := tilelog.New(0)
	var earlier []*receipt.Checkpoint
	for _, size := range []int{0, 1, 2, 255, 256, 257, 511, 512, 3000, 65535, 65536, 65537, threeLevels} {
		log = log.Grow(size, "")
		wantWhole(t, log, log.Files)
		r := read(t, log, log.Files)
		now := r.Checkpoint()
		for _, from := range []uint64{now.Size / 8 * 7, max(now.Size, 1) - 1, now.Size, now.Size + 300} {
			if next, err := scan(t, r, log, from); err != nil || next != max(from, now.Size) {
				t.Errorf("from %d of %d: reached %d, %v", from, size, next, err)
			}
		}
		earlier = append(earlier, now)
		for _, old := range earlier {
			if err := r.Extends(t.Context(), old); err != nil {
				t.Errorf("%d does not extend %d: %v", size, old.Size, err)
			}
			if old.Size == 0 {
				continue
			}
			index := old.Size / 3
			if tlog.CheckTree(typed(r.Consistency(t.Context(), old.Size)), int64(size), now.Root, int64(old.Size), old.Root) != nil ||
				tlog.CheckRecord(typed(r.Inclusion(t.Context(), index, old.Size)), int64(old.Size), old.Root, int64(index), tlog.RecordHash(log.Entries[index])) != nil {
				t.Errorf("a wrong proof for size %d from size %d", old.Size, size)
			}
		}
		_, err := r.Inclusion(t.Context(), 0, now.Size+1)
		wantError(t, err, nil, "has no entry")
		_, err = r.Consistency(t.Context(), now.Size+1)
		wantError(t, err, nil, "does not extend")
	}
}

func typed(proof [][32]byte, err error) (hashes []tlog.Hash) {
	for _, hash := range must(proof, err) {
		hashes = append(hashes, hash)
	}
	return hashes
}

// One tile of each kind has every byte changed in turn, and every other tile one byte.
func TestEveryChangedByteIsCaught(t *testing.T) {
	log := tilelog.New(threeLevels)
	sound := read(t, log, log.Files)
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range slices.Sorted(maps.Keys(log.Files)) {
		tile, err := ParsePath(path)
		if err != nil {
			continue
		}
		data := log.Files[path]
		first, last := 0, len(data)
		if tile.Index > 0 && tile.Width == fullWidth {
			first = random.IntN(len(data))
			last = first + 1
		}
		for i := first; i < last; i++ {
			bit := byte(1) << random.IntN(8)
			data[i] ^= bit
			r := &Reader{tree: &tree{source: log.Files, size: sound.tree.size, root: sound.tree.root}}
			next, err := scan(t, r, log, tile.entryAt(0))
			data[i] ^= bit

			affected := tile.entryAt(0) // Nothing under a wrong full tile can be told from the rest.
			if tile.Level == entriesLevel {
				affected = next
			} else if tile.Width < fullWidth {
				affected = tile.entryAt(i / hashSize)
			}
			if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), fmt.Sprintf("at entry %d:", affected)) || !strings.Contains(err.Error(), path) {
				t.Fatalf("byte %d of %s: %v", i, path, err)
			}
		}
	}
	wantWhole(t, log, log.Files)
}

func TestAPassFromZeroReadsEveryFile(t *testing.T) {
	log := tilelog.New(threeLevels)
	for _, path := range []string{"tile/2/000.p/1", "tile/1/000", "tile/1/001.p/2", "tile/0/257", "tile/0/258.p/3", "tile/entries/258.p/3"} {
		data := log.Files[path]
		for _, changed := range [][]byte{nil, {}, data[:len(data)-1], append(slices.Clone(data), 0, 0)} {
			_, err := scan(t, read(t, log, with(log.Files, path, changed)), log, 0)
			wantError(t, err, ErrCorrupt, path)
			if errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a withheld tile looks like no log at all: %v", err)
			}
		}
	}
}

func TestTilesThatAgreeOnlyWithEachOtherAreCaught(t *testing.T) {
	base := tilelog.New(300)
	log, fork := base.Grow(800, ""), base.Grow(800, "fork")
	files := with(fork.Files, checkpointFile, log.Files[checkpointFile])
	_, err := scan(t, read(t, log, files), log, 0)
	wantError(t, err, ErrCorrupt, "at entry 0: its tiles do not give the signed root")

	files = with(log.Files, "tile/entries/001", fork.Files["tile/entries/001"])
	_, err = scan(t, read(t, log, files), log, 0)
	wantError(t, err, ErrCorrupt, "at entry 300:")
	_, err = scan(t, read(t, log, with(files, "tile/0/001", fork.Files["tile/0/001"])), log, 0)
	wantError(t, err, ErrCorrupt, "at entry 256:")
}

func TestFullTilesStandInForPartialOnes(t *testing.T) {
	log := tilelog.New(700)
	wantWhole(t, log, with(log.Grow(256*256, "").Files, checkpointFile, log.Files[checkpointFile]))
}

func TestBadCheckpoints(t *testing.T) {
	log := tilelog.New(3)
	_, err := NewReader(t.Context(), log.Files, tilelog.New(3).Trust())
	wantError(t, err, receipt.ErrNotVerified, "")
	_, err = NewReader(t.Context(), tilelog.Files{}, log.Trust())
	wantError(t, err, fs.ErrNotExist, "there is no log here")
	_, err = NewReader(t.Context(), tilelog.Files{checkpointFile: log.Sign(1<<63+1, tlog.Hash{})}, log.Trust())
	wantError(t, err, ErrCorrupt, "no log has")
	for _, size := range []uint64{0, maxSize - 1, maxSize} {
		_, err = scan(t, read(t, log, tilelog.Files{checkpointFile: log.Sign(size, tlog.Hash{})}), log, 0)
		wantError(t, err, ErrCorrupt, "")
	}
}

func TestForksAndRollbacksConflict(t *testing.T) {
	base := tilelog.New(300)
	log := base.Grow(600, "")
	r := read(t, log, log.Files)
	for _, other := range []*tilelog.Log{base.Grow(301, "fork"), base.Grow(600, "fork"), log.Grow(601, "")} {
		wantError(t, r.Extends(t.Context(), read(t, other, other.Files).Checkpoint()), ErrConflict, "")
	}
	stranger := tilelog.New(300)
	if err := r.Extends(t.Context(), read(t, stranger, stranger.Files).Checkpoint()); err == nil || errors.Is(err, ErrConflict) {
		t.Errorf("another log's checkpoint: %v", err)
	}
}

func cosigned(log *tilelog.Log, w *tilelog.Witness) []byte {
	return append(slices.Clone(log.Files[checkpointFile]), w.Cosignature(log.Files[checkpointFile])...)
}

func TestWitnessed(t *testing.T) {
	w := tilelog.NewWitness(t, "w")
	base := tilelog.New(5)
	log := base.Grow(9, "")
	for name, c := range map[string]struct {
		files tilelog.Files
		size  uint64
		err   error
	}{
		"the latest":   {with(log.Files, checkpointFile, cosigned(log, w)), 9, nil},
		"an older one": {with(log.Files, witnessedFile, cosigned(base, w)), 5, nil},
		"none":         {log.Files, 0, nil},
		"not cosigned": {with(log.Files, witnessedFile, base.Files[checkpointFile]), 0, nil},
		"by another":   {with(log.Files, witnessedFile, cosigned(base, tilelog.NewWitness(t, "w"))), 0, nil},
		"junk":         {with(log.Files, witnessedFile, []byte("<html>")), 0, nil},
		"a longer one": {with(log.Files, witnessedFile, cosigned(log.Grow(10, ""), w)), 0, nil},
		"a fork":       {with(log.Files, witnessedFile, cosigned(base.Grow(7, "fork"), w)), 0, ErrConflict},
	} {
		got, err := read(t, log, c.files, w.Line, "quorum w").Witnessed(t.Context())
		if !errors.Is(err, c.err) || (got == nil) != (c.size == 0) || got != nil && got.Size != c.size {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestReadingAheadIsBoundedAndEndsWithTheLoop(t *testing.T) {
	log := tilelog.New(40 * 256)
	var bundles, running atomic.Int64
	r := read(t, log, sourceFunc(func(ctx context.Context, path string) ([]byte, error) {
		running.Add(1)
		defer running.Add(-1)
		if tile, _ := ParsePath(path); tile.Level == entriesLevel {
			if bundles.Add(1); tile.Index > 20 {
				<-ctx.Done()
				return nil, ctx.Err()
			}
		}
		return log.Files.ReadFile(ctx, path)
	}))
	for entry, err := range r.Entries(t.Context(), 0) {
		if err != nil || bundles.Load() > int64(entry.Index/256+1+prefetch) {
			t.Fatalf("%d bundles read at entry %d: %v", bundles.Load(), entry.Index, err)
		}
		if entry.Index == 20*256 {
			break
		}
	}
	if running.Load() != 0 {
		t.Error("the source is still being read")
	}
}

func TestAFailedReadIsNoTampering(t *testing.T) {
	log, broken := tilelog.New(600), errors.New("connection lost")
	for lost := range log.Files {
		r, err := NewReader(t.Context(), sourceFunc(func(ctx context.Context, path string) ([]byte, error) {
			if path == lost {
				return nil, broken
			}
			return log.Files.ReadFile(ctx, path)
		}), log.Trust())
		if err == nil {
			_, err = scan(t, r, log, 0)
		}
		if !errors.Is(err, broken) || errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: %v", lost, err)
		}
	}
}

func FuzzBundle(f *testing.F) {
	log := tilelog.New(5)
	const path = "tile/entries/000.p/5"
	f.Add(log.Files[path])
	f.Add([]byte{0xff, 0xff, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := scan(t, read(t, log, with(log.Files, path, data)), log, 0)
		if (err == nil) != bytes.Equal(data, log.Files[path]) {
			t.Fatalf("%x: %v", data, err)
		}
		if cut := narrow(data, Tile{entriesLevel, 0, 3}); !bytes.HasPrefix(data, cut) {
			t.Fatalf("%x was cut to %x", data, cut)
		}
	})
}

func BenchmarkEntries(b *testing.B) {
	log := tilelog.New(0).Grow(200_000, strings.Repeat("x", 250))
	dir := b.TempDir()
	if err := Export(b.Context(), read(b, log, log.Files), dir); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		wantWhole(b, log, folder(dir))
	}
	b.ReportMetric(float64(b.N*len(log.Entries))/b.Elapsed().Seconds(), "entries/s")
}
