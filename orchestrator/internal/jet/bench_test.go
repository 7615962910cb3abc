//go:build interop

package jet

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/natscluster"
)

// BenchmarkCluster times each exchange, one at a time, on three nodes.
func BenchmarkCluster(b *testing.B) {
	w := newWorld(b, natscluster.Options{Nodes: 3}, leastPrivilege)
	h, s := w.hub(time.Hour, laneA), w.spoke(w.worker)
	check(b, h.Answer(everyone, echo))
	small, large, jobs := noise(512), noise(16<<20), 0
	object := w.put(h, "stored", large)
	for _, c := range []struct {
		name     string
		bytes    int64
		exchange func() error
	}{
		{"ask", 0, func() error { _, err := s.Ask(w.ctx, small); return err }},
		{"ticket", 0, func() error {
			jobs++
			err := h.Post(w.ctx, laneA, fmt.Sprint(jobs))
			if err == nil {
				w.take(s, laneA, fmt.Sprint(jobs)).Done()
			}
			return err
		}},
		{"put", object.Size, func() error {
			_, err := h.Put(w.ctx, "replaced", func(to io.Writer) error { _, err := to.Write(large); return err })
			return err
		}},
		{"fetch", object.Size, func() error { return s.download(w.ctx, object, io.Discard) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(c.bytes)
			for b.Loop() {
				check(b, c.exchange())
			}
		})
	}
}
