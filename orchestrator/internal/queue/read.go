package queue

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Get returns nil for an unknown id.
func (s *Store) Get(id string) (*Record, error) { return s.follow(named(idKey, id)) }

// ByKey returns the job that a submitter made under an idempotency key, or nil.
func (s *Store) ByKey(submitter, key string) (*Record, error) { return s.follow(keyOf(submitter, key)) }

func (s *Store) follow(key []byte) (*Record, error) {
	var number uint64
	if found, err := s.get(key, &number); !found || err != nil {
		return nil, err
	}
	r, err := s.record(number)
	return &r, err
}

func (s *Store) record(number uint64) (r Record, err error) {
	found, err := s.get(numbered([]byte{jobKey}, number), &r)
	if err == nil && !found {
		err = s.check(fmt.Errorf("job number %d is missing", number))
	}
	return r, err
}

// Usage returns what a submitter has spent and reserved on a day.
func (s *Store) Usage(submitter string, day time.Time) (used config.Allowance, err error) {
	_, err = s.get(usageOf(submitter, day), &used)
	return used, err
}

// LastNumber returns the newest job's number, or 0.
func (s *Store) LastNumber() (uint64, error) {
	numbers, err := s.newest([]byte{jobKey}, []byte{jobKey + 1}, 1)
	if len(numbers) == 0 {
		return 0, err
	}
	return numbers[0], err
}

// Unfinished returns the jobs that are queued or running, oldest first.
func (s *Store) Unfinished() ([]Record, error) {
	numbers, err := s.newest([]byte{unfinishedKey}, []byte{unfinishedKey + 1}, math.MaxInt)
	if err != nil {
		return nil, err
	}
	slices.Reverse(numbers)
	return s.records(numbers)
}

// Expired returns up to limit jobs that ended before a time, and still have one
// kind of file.
func (s *Store) Expired(kind Kept, before time.Time, limit int) ([]Record, error) {
	numbers, err := s.newest(keptFrom(kind, time.Time{}), keptFrom(kind, before), limit)
	if err != nil {
		return nil, err
	}
	return s.records(numbers)
}

// List returns the newest jobs below a number that match any of some queries. Their
// State must be final or empty, and their After and Limit are ignored.
func (s *Store) List(queries []wire.Query, below uint64, limit int) ([]Record, error) {
	var found []Record
	for len(found) < limit {
		var numbers []uint64
		for _, q := range queries {
			index := filterOf(q).index()
			some, err := s.newest(index, numbered(index, below), limit)
			if err != nil {
				return nil, err
			}
			numbers = append(numbers, some...)
		}
		if len(numbers) == 0 {
			break
		}
		slices.Sort(numbers)
		numbers = slices.Compact(numbers)
		slices.Reverse(numbers)
		records, err := s.records(numbers[:min(len(numbers), limit-len(found))])
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			if below = r.Number; slices.ContainsFunc(queries, func(q wire.Query) bool { return Matches(q, r.Job) }) {
				found = append(found, r)
			}
		}
	}
	return found, nil
}

// newest returns the numbers that end the last keys in a range, last first.
func (s *Store) newest(lower, upper []byte, limit int) (numbers []uint64, err error) {
	err = s.use(func() error {
		it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
		if err != nil {
			return err
		}
		for ok := it.Last(); ok && len(numbers) < limit; ok = it.Prev() {
			numbers = append(numbers, numberOf(it.Key()))
		}
		return it.Close()
	})
	return numbers, err
}

func (s *Store) records(numbers []uint64) (records []Record, err error) {
	records = make([]Record, len(numbers))
	for i, number := range numbers {
		if records[i], err = s.record(number); err != nil {
			return nil, err
		}
	}
	return records, nil
}
