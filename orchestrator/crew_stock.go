package orchestrator

import (
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/custody"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/jet"
)

const (
	// restockAfter bounds how long a worker goes without a runtime whose object the queue has lost.
	restockAfter = 15 * time.Minute
	retryAfter   = time.Minute
)

// stock puts a pinned runtime in the object store once a worker wants it.
type stock struct {
	state home.State
	put   func(context.Context, string, func(io.Writer) error) (jet.Object, error)
	log   *slog.Logger
	life  context.Context
	end   context.CancelFunc
	work  sync.WaitGroup

	mu      sync.Mutex
	shelves map[string]shelf // by digest
}

// shelf is the zero value while its runtime is on the way.
type shelf struct {
	stock custody.Stock
	ready bool
	until time.Time
}

func newStock(ctx context.Context, state home.State, put func(context.Context, string, func(io.Writer) error) (jet.Object, error), log *slog.Logger) *stock {
	s := &stock{state: state, put: put, log: log, shelves: map[string]shelf{}}
	s.life, s.end = context.WithCancel(ctx)
	return s
}

func (s *stock) close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.work.Wait()
}

// find does not wait.
func (s *stock) find(digest string) (custody.Stock, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, known := s.shelves[digest]
	if known && (found.until.IsZero() || time.Now().Before(found.until)) || s.life.Err() != nil {
		return found.stock, found.ready
	}
	s.shelves[digest] = shelf{}
	s.work.Go(func() {
		stocked, err := s.export(digest)
		filled := shelf{stock: stocked, ready: true, until: time.Now().Add(restockAfter)}
		if err != nil {
			s.log.Error("a runtime could not be sent to the queue", "runtime", digest, "error", err)
			filled = shelf{until: time.Now().Add(retryAfter)}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.shelves[digest] = filled
	})
	return custody.Stock{}, false
}

func (s *stock) export(digest string) (stocked custody.Stock, err error) {
	defer contain(&err)
	store, err := runtimes.Open(runtimes.Options{Dir: s.state.Runtimes()})
	if err != nil {
		return stocked, err
	}
	runtime, err := store.Get(digest)
	if err != nil {
		return stocked, err
	}
	defer runtime.Close()
	workspace, err := s.state.NewWorkspace()
	if err != nil {
		return stocked, err
	}
	defer workspace.Close()
	image := filepath.Join(workspace.Path(), "image.tar")
	if _, err := store.Export(s.life, digest, runtimes.ExportOptions{To: image}); err != nil {
		return stocked, err
	}
	stocked = custody.Stock{Name: runtime.Name, Digest: digest}
	stocked.Image, err = s.put(s.life, "runtime-"+strings.TrimPrefix(digest, "sha256:"), func(w io.Writer) error { return copyFile(w, image) })
	return stocked, err
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
