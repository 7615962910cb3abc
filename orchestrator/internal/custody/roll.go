package custody

import (
	"maps"
	"slices"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// sighting is a worker's last Hello. It is only ever shown: no job goes by it.
type sighting struct {
	at        time.Time
	version   string
	slots     int
	draining  bool
	reviewers []string
}

func (d *Desk) greet(worker evidence.Worker, hello Hello) *Offer {
	offer := &Offer{Name: worker.Name, Lease: d.options.Lease, Lanes: d.lanes, Terms: map[string]config.Terms{}}
	seen := sighting{at: time.Now(), version: tame(hello.Version, maxVersionBytes), slots: hello.Slots, draining: hello.Draining}
	for i, terms := range d.options.Offered {
		if !slices.Contains(hello.Known, d.lanes[i]) {
			offer.Terms[d.lanes[i]] = terms
		}
		if slices.Contains(hello.Takes, d.lanes[i]) {
			seen.reviewers = append(seen.reviewers, terms.Name())
		}
	}
	for _, digest := range pinnedBy(d.options.Offered) {
		if !slices.Contains(hello.Wants, digest) {
			continue
		}
		if stock, ready := d.options.Stock(digest); ready {
			offer.Stock = append(offer.Stock, stock)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seen[worker.Key] = seen
	return offer
}

func pinnedBy(offered []config.Terms) (digests []string) {
	for _, terms := range offered {
		digests = append(digests, terms.Runtimes()...)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// Roll describes the enrolled workers, whose keys are given by name.
func (d *Desk) Roll(enrolled map[string]string) wire.Workers {
	d.mu.Lock()
	dockets, seen := slices.Collect(maps.Values(d.dockets)), maps.Clone(d.seen)
	d.mu.Unlock()

	roll, held := wire.Workers{Workers: []wire.Worker{}}, map[string]int{}
	for _, job := range dockets {
		if key := job.holder.Load(); key != nil {
			held[*key]++
		} else {
			roll.Waiting++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(enrolled)) {
		key := enrolled[name]
		s := seen[key]
		w := wire.Worker{
			Name: name, Key: key, State: wire.WorkerReady, Version: s.version, Slots: s.slots, Running: held[key],
			Reviewers: append([]string{}, s.reviewers...), Seen: s.at.UTC().Truncate(time.Second),
		}
		switch {
		case time.Since(s.at) > d.options.Lease:
			w.State = wire.WorkerAbsent
		case s.draining:
			w.State = wire.WorkerDraining
		}
		roll.Workers = append(roll.Workers, w)
	}
	return roll
}
