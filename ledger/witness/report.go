package witness

import (
	"slices"
	"time"
)

// A Report says where the witnesses stand.
type Report struct {
	Origin string `json:"origin"`
	// Size is the number of entries in the log.
	Size uint64 `json:"size"`
	// Witnessed means that the quorum has cosigned all of them, or none is demanded.
	Witnessed bool `json:"witnessed"`
	// WitnessedSize is the size of the newest checkpoint that met the quorum, or 0.
	WitnessedSize uint64     `json:"witnessed_size"`
	Witnesses     []Standing `json:"witnesses"`
}

// Standing is where one witness stands. Its text may quote the witness.
type Standing struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Size and Time are those of its last cosignature. Time is zero if there is none.
	Size uint64    `json:"size"`
	Time time.Time `json:"time,omitzero"`
	// Fault says why the last round got no answer that could be used.
	Fault string `json:"fault,omitempty"`
	// Conflict is set if it knows a longer or another tree. Unless it lies, the log
	// was rolled back or its key is in use elsewhere.
	Conflict string `json:"conflict,omitempty"`
}

// Conflict reports whether any witness knows a longer or another tree.
func (r *Report) Conflict() bool {
	return slices.ContainsFunc(r.Witnesses, func(s Standing) bool { return s.Conflict != "" })
}

// Status reports what earlier rounds left, and contacts nobody. size gives the
// number of entries in the log. It is called after the cosignatures were read, so
// that a round in progress cannot make the log look shorter than they are.
func (c *Client) Status(size func() (uint64, error)) (*Report, error) {
	m, err := c.load()
	if err != nil {
		return nil, err
	}
	entries, err := size()
	if err != nil {
		return nil, err
	}
	return c.report(m, entries), nil
}

func (c *Client) report(m *memory, size uint64) *Report {
	report := &Report{Origin: c.origin, Size: size, Witnessed: c.trust.Quorum() == "", Witnesses: []Standing{}}
	for _, w := range c.witnesses {
		r := m.Witnesses[w.Key]
		s := Standing{Name: w.Name, URL: w.server.String(), Fault: r.Fault, Conflict: r.Conflict}
		if last := c.open(r.Cosigned); last != nil {
			s.Size = last.Size
			s.Time, _ = cosignedAt(last, w.Name)
		}
		if s.Size > size {
			s.Conflict = conflict(s.Size, size)
		}
		report.Witnesses = append(report.Witnesses, s)
	}
	if newest := c.newestWitnessed(m); newest != nil {
		report.WitnessedSize = newest.Size
		// In a conflict, a cosigned tree of the same size may be another one.
		refused := slices.ContainsFunc(report.Witnesses, func(s Standing) bool {
			_, counted := cosignedAt(newest, s.Name)
			return counted && s.Conflict != ""
		})
		report.Witnessed = report.Witnessed || newest.Size == size && !refused
	}
	return report
}
