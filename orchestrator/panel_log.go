package orchestrator

import "github.com/sequester/sequester/orchestrator/internal/entry"

// seatFinder picks the entries of one panel's seats out of a log.
type seatFinder struct {
	panel string
	ids   map[string]bool
	// untaken counts the seats that are still to come. Their probes precede them.
	untaken int
}

// owns must be given every entry, in order.
func (f *seatFinder) owns(e entry.Entry) bool {
	switch e := e.(type) {
	case *entry.Panel:
		if e.Job == f.panel {
			f.ids, f.untaken = map[string]bool{}, e.Seats
		}
	case *entry.Probes:
		return f.untaken > 0
	case *entry.Seat:
		if e.Panel == f.panel && f.untaken > 0 {
			f.ids[e.Job] = true
			f.untaken--
		}
	}
	record, isRecord := e.(entry.Record)
	return isRecord && f.ids[record.Header().Job]
}
