package bench

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var ledgerEntries = flag.Uint64("ledger-entries", 10_000_000, "the `size` of the large ledger; the smaller audited logs have a tenth")

// BenchmarkLargeLedger fills one ledger, for its proofs and for the audits of its exports.
func BenchmarkLargeLedger(b *testing.B) {
	dir, size := b.TempDir(), *ledgerEntries
	log, reviews := openLedger(b, dir), history{job: finishedJob}
	reviews.grow(b, log, size/10)
	small := exportOf(b, log)
	reviews.grow(b, log, size)
	closeLedger(b, log)
	printRow("disk for each of "+exact(size)+" entries", "", "", figure(float64(bytesIn(b, dir))/float64(size))+" bytes", "")
	b.Run("proofs", func(b *testing.B) { openAndProve(b, dir, size) })

	b.Run("audit", func(b *testing.B) {
		log := openLedger(b, dir)
		large := exportOf(b, log)
		closeLedger(b, log)
		perSmall, perLarge := audit(b, small, exact(size/10)+" entries"), audit(b, large, exact(size)+" entries")
		row(fmt.Sprintf("audit, time per entry at %s / at %s", exact(size), exact(size/10)),
			figure(perLarge*1e6)+" µs", figure(perSmall*1e6)+" µs", "x", perLarge/perSmall, 2)
	})
	b.Run("open-jobs", func(b *testing.B) {
		log, attempts := openLedger(b, b.TempDir()), history{job: reservation}
		attempts.grow(b, log, size/10)
		open := exportOf(b, log)
		closeLedger(b, log)
		audit(b, open, exact(size/10)+" entries with every job left open")
	})
}

// audit has the real binary audit an export and list all of its jobs. It returns the seconds
// for each entry. An audit that does not pass fails the benchmark.
func audit(b *testing.B, e export, of string) float64 {
	took, peakMB := run(b, b.TempDir(), *sequester, "ledger", "audit", e.dir, "--key", e.key)
	row("audit of "+of+": peak memory", "in "+figure(took.Seconds())+" s", "", " MB", peakMB, 300)
	return took.Seconds() / float64(e.size)
}

func openAndProve(b *testing.B, dir string, size uint64) {
	// The first opening also replays the write-ahead log that the filling left.
	evictFromPageCache(b, dir)
	start := time.Now()
	l := openLedger(b, dir)
	took := time.Since(start)
	defer closeLedger(b, l)
	row("opening "+exact(size)+" entries, from disk", "", "", " s", took.Seconds(), 1)

	random := mathrand.New(mathrand.NewPCG(1, 2))
	proofRow := func(what string, prove func(index uint64) error) {
		samples := make([]time.Duration, 1000)
		for i := range samples {
			index := random.Uint64N(size)
			start := time.Now()
			if err := prove(index); err != nil {
				b.Fatal(err)
			}
			samples[i] = time.Since(start)
		}
		slices.Sort(samples)
		median, p99 := samples[len(samples)/2], samples[len(samples)*99/100]
		row(what, "p99 "+milliseconds(p99), "", " ms", median.Seconds()*1000, 1)
	}
	receipt := func(index uint64) error {
		_, err := l.Receipt(index)
		return err
	}
	proofRow("a receipt among them, from disk", receipt)
	forEachFile(b, dir, func(f *os.File) error {
		_, err := io.Copy(io.Discard, f)
		return err
	})
	proofRow("the same, from the page cache", receipt)
	proofRow("a consistency proof", func(old uint64) error {
		_, err := l.Consistency(old, size)
		return err
	})
}

func evictFromPageCache(b *testing.B, dir string) {
	forEachFile(b, dir, func(f *os.File) error { return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) })
}

func forEachFile(b *testing.B, dir string, use func(*os.File) error) {
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a compaction has removed it
		}
		if err != nil {
			return err
		}
		defer f.Close()
		return use(f)
	})
	if err != nil {
		b.Fatal(err)
	}
}

func bytesIn(b *testing.B, dir string) (size int64) {
	forEachFile(b, dir, func(f *os.File) error {
		info, err := f.Stat()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size
}
