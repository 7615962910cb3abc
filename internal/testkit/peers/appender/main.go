// Command appender measures Tessera's POSIX driver, and prints its appends per
// second. Each writer waits until its entry is durable but not until a checkpoint
// covers it, which Tessera does ten times a second at most.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
)

var (
	dir       = flag.String("dir", "", "a new `folder` for the log")
	writers   = flag.Int("writers", 1, "how many append at once")
	entrySize = flag.Int("entry", 256, "`bytes` in an entry")
	batchSize = flag.Uint("batch", 256, "`entries` at which a batch is written")
	batchAge  = flag.Duration("age", 100*time.Millisecond, "age at which a batch is written")
	duration  = flag.Duration("for", time.Second, "how long to append")
)

func main() {
	flag.Parse()
	appender, err := open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	rate, err := measure(context.Background(), appender)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rate)
}

func open(ctx context.Context) (*tessera.Appender, error) {
	private, _, err := note.GenerateKey(rand.Reader, "example.com/bench")
	if err != nil {
		return nil, err
	}
	signer, err := note.NewSigner(private)
	if err != nil {
		return nil, err
	}
	driver, err := posix.New(ctx, posix.Config{Path: *dir})
	if err != nil {
		return nil, err
	}
	// It is spared all work that can be put off: checkpoints and garbage collection.
	appender, _, _, err := tessera.NewAppender(ctx, driver, tessera.NewAppendOptions().
		WithCheckpointSigner(signer).
		WithCheckpointInterval(time.Minute).
		WithGarbageCollectionInterval(0).
		WithBatching(*batchSize, *batchAge))
	return appender, err
}

// measure counts what is acknowledged in time, so that the wait for a last batch
// that never fills does not count against Tessera.
func measure(ctx context.Context, appender *tessera.Appender) (perSecond float64, err error) {
	var (
		appended atomic.Int64
		wg       sync.WaitGroup
		errs     = make([]error, *writers)
		deadline = time.Now().Add(*duration)
	)
	for i := range errs {
		wg.Go(func() {
			for errs[i] == nil {
				entry := make([]byte, *entrySize)
				rand.Read(entry)
				_, errs[i] = appender.Add(ctx, tessera.NewEntry(entry))()
				if time.Now().After(deadline) {
					return
				}
				appended.Add(1)
			}
		})
	}
	wg.Wait()
	return float64(appended.Load()) / duration.Seconds(), errors.Join(errs...)
}
