package journal

import (
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// custodyPrefix holds each job's last generation, so that none is used again after a restart.
const custodyPrefix = "v1/custody/"

// Hand records that a job goes to a worker, and returns the worker with the job's next
// generation. Calls for one job must not overlap.
func (j *Journal) Hand(job string, worker evidence.Worker) (evidence.Worker, error) {
	last, err := get[int](j.log.Get, custodyPrefix+job)
	if err != nil {
		return worker, err
	}
	worker.Generation = last + 1
	return worker, j.recordCustody(job, &entry.Custody{Worker: worker.Key, Generation: worker.Generation})
}

// takeBack keeps the log from laying a job at the door of a worker that once had it.
func (j *Journal) takeBack(e *evidence.Evidence) error {
	last, err := get[int](j.log.Get, custodyPrefix+e.Job)
	if last == 0 || e.Worker != nil && e.Worker.Generation == last {
		return err
	}
	return j.recordCustody(e.Job, &entry.Custody{Generation: last + 1})
}

func (j *Journal) recordCustody(job string, handed *entry.Custody) error {
	batch := ledger.Batch{Entries: [][]byte{stamp(job, handed)}}
	batch.Set = replayCustody(handed)
	_, err := j.log.Append(batch)
	return err
}

func replayCustody(e *entry.Custody) []ledger.Value {
	return []ledger.Value{value(custodyPrefix+e.Job, e.Generation)}
}
