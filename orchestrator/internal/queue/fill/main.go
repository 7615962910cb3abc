// Command fill gives a new state folder a long history of ended jobs, for the
// benchmark of listing. To run that many would take hours.
//
//	fill STATE JOBS
//
// Job n is of the submitter token:client(n mod 20) and the repository
// example.com/repo(n mod 50), and has failed if n mod 100 is 0.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: fill STATE JOBS")
	}
	jobs, err := strconv.ParseUint(os.Args[2], 10, 32)
	if err == nil {
		err = fill(home.State(os.Args[1]), jobs)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func fill(state home.State, jobs uint64) error {
	dir, err := state.Queue()
	if err != nil {
		return err
	}
	store, err := queue.Open(filepath.Join(dir, "jobs"))
	if err != nil {
		return err
	}
	if last, err := store.LastNumber(); err != nil || last > 0 {
		return errors.Join(errors.New("the queue is not empty"), err, store.Close())
	}
	var change queue.Change
	for n := uint64(1); n <= jobs && err == nil; n++ {
		r := job(n)
		change.Add(r, r.ID)
		r.Started, r.Ended = r.Created, r.Created
		if r.State = wire.Failed; n%100 != 0 {
			r.State, r.Result = wire.Done, &wire.Result{Verdict: receipt.Approve, Authorizes: true, Attempt: 1, Round: 1, Job: r.ID, Index: 10 * n}
		}
		if change.Finish(r); n%200 == 0 || n == jobs {
			err, change = store.Apply(change), queue.Change{}
		}
	}
	return errors.Join(err, store.Close())
}

func job(n uint64) queue.Record {
	request := wire.Submit{
		Repository: fmt.Sprintf("example.com/repo%d", n%50), Lineage: fmt.Sprintf("pr-%d", n/150),
		Commit: fmt.Sprintf("%040x", n), Base: fmt.Sprintf("%040x", n-1),
	}
	return queue.Record{Number: n, Request: request, Job: wire.Job{
		ID: fmt.Sprintf("%016x", n*0x9e3779b97f4a7c15), State: wire.Queued, Submitter: fmt.Sprintf("token:client%d", n%20), Reviewer: "default",
		Repository: request.Repository, Lineage: request.Lineage, Commit: request.Commit, Base: request.Base, Created: time.Now().UTC(),
	}}
}
