package receipt

import (
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/note"
)

// Standing is how far a log's key is believed.
type Standing string

// The standings. Each is also the first word of its line in a trust file.
const (
	Active     Standing = "log"
	Retired    Standing = "retired"    // believed for the entries below Log.Size
	Distrusted Standing = "distrusted" // believed for nothing
)

// Log is a ledger that a [Trust] knows.
type Log struct {
	Key      string // as "sequester ledger key" prints it
	Origin   string
	Standing Standing
	Size     uint64 // at which it was retired
	URL      string

	verifier note.Verifier
}

// Witness is a cosigner of checkpoints.
type Witness struct {
	Name string // in the trust file; its key has a name of its own
	Key  string
	URL  string

	verifier note.Verifier
}

// Group has witnessed a checkpoint once Threshold of its members have. A member
// is a witness or an earlier group.
type Group struct {
	Name      string
	Threshold int
	Members   []string
}

// Trust says whose checkpoints are believed, and who must have cosigned them.
// It never changes, and is safe for concurrent use.
type Trust struct {
	logs      []Log
	witnesses []Witness
	groups    []Group
	quorum    string
}

// Logs returns the logs in the order of the trust file.
func (t *Trust) Logs() []Log { return slices.Clone(t.logs) }

// Witnesses returns the witnesses in the order of the trust file.
func (t *Trust) Witnesses() []Witness { return slices.Clone(t.witnesses) }

// Groups returns the groups, each after all of its members.
func (t *Trust) Groups() []Group {
	groups := slices.Clone(t.groups)
	for i := range groups {
		groups[i].Members = slices.Clone(groups[i].Members)
	}
	return groups
}

// Quorum names the witness or group that must have cosigned, or is "" for none.
func (t *Trust) Quorum() string { return t.quorum }

// WithLog returns a Trust in the same witnesses, and in this log alone.
func (t *Trust) WithLog(vkey string) (*Trust, error) {
	log, err := parseLog(vkey, Active)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadKey, err)
	}
	with := *t
	with.logs = []Log{log}
	return &with, nil
}

func (t *Trust) log(origin string) (Log, bool) {
	i := slices.IndexFunc(t.logs, func(l Log) bool { return l.Origin == origin })
	if i < 0 {
		return Log{}, false
	}
	return t.logs[i], true
}

func (t *Trust) quorumIsMet(cosignatures []Cosignature) bool {
	witnessed := map[string]bool{"": true}
	for _, c := range cosignatures {
		witnessed[c.Witness] = true
	}
	for _, group := range t.groups {
		count := 0
		for _, member := range group.Members {
			if witnessed[member] {
				count++
			}
		}
		witnessed[group.Name] = count >= group.Threshold
	}
	return witnessed[t.quorum]
}
