package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/ledger"
)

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
	floorRow(fmt.Sprintf("signed appends, %s writers / Tessera (batch %d, %v)", exact(writers), best.batch, best.age),
		figure(ours)+"/s", figure(peer)+"/s", "x", ours/peer, target)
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
