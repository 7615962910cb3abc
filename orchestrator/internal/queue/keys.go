package queue

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// The first byte of each key. Numbers are big-endian, and values are JSON or empty.
const (
	formatKey      = 'f' // -> the format
	jobKey         = 'j' // number -> Record
	idKey          = 'i' // id -> number
	idempotencyKey = 'k' // submitter, 0, key -> number
	usageKey       = 'b' // UTC day, submitter -> config.Allowance
	unfinishedKey  = 'u' // number
	keptKey        = 'r' // Kept, 0, Unix time of the end, number
	indexKey       = 'x' // digest of a filter, number
)

func numbered(prefix []byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(prefix[:len(prefix):len(prefix)], number)
}

func numberOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

func named(kind byte, name string) []byte { return append([]byte{kind}, name...) }

func keyOf(submitter, key string) []byte { return named(idempotencyKey, submitter+"\x00"+key) }

func usageOf(submitter string, day time.Time) []byte {
	return named(usageKey, day.UTC().Format(time.DateOnly)+submitter)
}

func keptFrom(kind Kept, ended time.Time) []byte {
	return numbered(named(keptKey, string(kind)+"\x00"), uint64(max(ended.Unix(), 0)))
}

// filter is the fields by which jobs are chosen. An empty one matches all.
type filter [5]string

func filterOf(q wire.Query) filter {
	return filter{string(q.State), q.Submitter, q.Repository, q.Lineage, q.Commit}
}

func fieldsOf(j wire.Job) filter {
	return filter{string(j.State), j.Submitter, j.Repository, j.Lineage, j.Commit}
}

// Matches reports whether a job has every field that q sets.
func Matches(q wire.Query, j wire.Job) bool {
	fields := fieldsOf(j)
	for i, want := range filterOf(q) {
		if want != "" && want != fields[i] {
			return false
		}
	}
	return true
}

// index is the prefix of a filter's index. It is short, so a reader checks each job.
func (f filter) index() []byte {
	var text []byte
	for _, field := range f {
		text = append(binary.AppendUvarint(text, uint64(len(field))), field...)
	}
	digest := sha256.Sum256(text)
	return append([]byte{indexKey}, digest[:8]...)
}

// filtersFor returns every filter that matches a job, so that each query has an
// index of its own and reads no job that it does not return. A state counts only
// once it is final: no index entry is ever deleted.
func filtersFor(j wire.Job) []filter {
	if !j.State.Final() {
		j.State = ""
	}
	filters := []filter{{}}
	for i, field := range fieldsOf(j) {
		if field == "" {
			continue
		}
		for _, narrower := range filters {
			narrower[i] = field
			filters = append(filters, narrower)
		}
	}
	return filters
}
