package bench

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/ledger"
)

var ledgerEntries = flag.Uint64("ledger-entries", 10_000_000, "the `size` of the large ledger")

const ledgerEntrySize = 256

func randomLedgerEntry() []byte {
	entry := make([]byte, ledgerEntrySize)
	rand.Read(entry)
	copy(entry, "sequester/bench/v1\n")
	return entry
}

func openLedger(b *testing.B, dir string) *ledger.Ledger {
	b.Helper()
	l, err := ledger.Open(b.Context(), ledger.Options{Dir: dir})
	if err != nil {
		b.Fatal(err)
	}
	return l
}

func closeLedger(b *testing.B, l *ledger.Ledger) {
	b.Helper()
	if err := l.Close(); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkLedgerAppends gives Tessera the easier task: our writers wait for a
// signed checkpoint, and its writers only for the disk.
func BenchmarkLedgerAppends(b *testing.B) {
	b.Run("64", func(b *testing.B) { compareAppends(b, 64, 3) })
	b.Run("1024", func(b *testing.B) { compareAppends(b, 1024, 2) })
}

func compareAppends(b *testing.B, writers int, target float64) {
	const search, measured = 500 * time.Millisecond, 2 * time.Second
	var best tesseraSettings
	var bestRate float64
	for _, batch := range []int{writers / 4, writers / 2, writers} {
		for _, age := range []time.Duration{2 * time.Millisecond, 20 * time.Millisecond, 250 * time.Millisecond} {
			settings := tesseraSettings{writers, batch, age}
			if rate := settings.rate(b, search); rate > bestRate {
				best, bestRate = settings, rate
			}
		}
	}
	perAppend := medians(3,
		func() time.Duration { return time.Duration(1e9 / appendRate(b, writers, measured)) },
		func() time.Duration { return time.Duration(1e9 / best.rate(b, measured)) },
	)
	ours, peer := 1/perAppend[0].Seconds(), 1/perAppend[1].Seconds()
	floorRow(fmt.Sprintf("signed appends, %d writers / Tessera (batch %d, %v)", writers, best.batch, best.age),
		fmt.Sprintf("%.0f/s", ours), fmt.Sprintf("%.0f/s", peer), "x", ours/peer, target)
}

func appendRate(b *testing.B, writers int, d time.Duration) float64 {
	dir := b.TempDir()
	defer os.RemoveAll(dir)
	l := openLedger(b, dir)
	defer closeLedger(b, l)
	var appended atomic.Int64
	var wg sync.WaitGroup
	deadline := time.Now().Add(d)
	for range writers {
		wg.Go(func() {
			for {
				// Close reports the error.
				if _, err := l.Append(ledger.Batch{Entries: [][]byte{randomLedgerEntry()}}); err != nil || time.Now().After(deadline) {
					return
				}
				appended.Add(1)
			}
		})
	}
	wg.Wait()
	return float64(appended.Load()) / d.Seconds()
}

type tesseraSettings struct {
	writers, batch int
	age            time.Duration
}

func (s tesseraSettings) rate(b *testing.B, d time.Duration) float64 {
	dir := b.TempDir()
	defer os.RemoveAll(dir)
	var stderr strings.Builder
	cmd := exec.CommandContext(b.Context(), filepath.Join(os.Getenv("SEQUESTER_TEST_PEERS"), "appender"),
		"-dir", dir, "-writers", fmt.Sprint(s.writers), "-entry", fmt.Sprint(ledgerEntrySize),
		"-batch", fmt.Sprint(s.batch), "-age", s.age.String(), "-for", d.String())
	cmd.Env, cmd.Stderr = []string{"HOME=" + dir}, &stderr
	output, err := cmd.Output()
	if err != nil {
		b.Fatalf("Tessera's side, which `make bench` builds: %v\n%s", err, stderr.String())
	}
	rate, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	if err != nil {
		b.Fatal(err)
	}
	return rate
}

func BenchmarkLargeLedger(b *testing.B) {
	dir, size := b.TempDir(), *ledgerEntries
	l := openLedger(b, dir)
	for l.Size() < size {
		batch := ledger.Batch{Entries: make([][]byte, min(1000, size-l.Size()))}
		for i := range batch.Entries {
			batch.Entries[i] = randomLedgerEntry()
		}
		// Values and claims, so that the tables overlap as they do in use.
		batch.Set, batch.Claim = []ledger.Value{{Key: rand.Text(), Data: randomLedgerEntry()}}, []string{rand.Text()}
		if _, err := l.Append(batch); err != nil {
			b.Fatal(err)
		}
	}
	closeLedger(b, l)

	// The first opening also replays the write-ahead log that the filling left.
	evictFromPageCache(b, dir)
	start := time.Now()
	l = openLedger(b, dir)
	took := time.Since(start)
	defer closeLedger(b, l)
	row(fmt.Sprintf("opening %d entries, from disk", size), milliseconds(took), "", " s", took.Seconds(), 1)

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
		row(fmt.Sprintf("%s of %d", what, size), milliseconds(median)+", p99 "+milliseconds(p99), "", " ms", median.Seconds()*1000, 1)
	}
	receipt := func(index uint64) error {
		_, err := l.Receipt(index)
		return err
	}
	proofRow("receipt from disk, random entry", receipt)
	forEachFile(b, dir, func(f *os.File) error {
		_, err := io.Copy(io.Discard, f)
		return err
	})
	proofRow("receipt from page cache, random entry", receipt)
	proofRow("consistency proof, random size", func(old uint64) error {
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
