package service

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func TestSubmittersTakeTurns(t *testing.T) {
	r := newRig(t, nil)
	a := []string{r.queue(ann), r.queue(ann), r.queue(ann), r.queue(ann)}
	b := []string{r.queue(bob), r.queue(bob)}
	for _, id := range []string{a[0], b[0], a[1], b[1], a[2], a[3]} {
		running := r.next(id)
		if info := r.Info(ann); info.Running != 1 {
			t.Errorf("%d jobs run at once", info.Running)
		}
		r.approve(running, 10)
	}
}

func TestFreePlaceGoesToWhoeverRunsLeast(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Concurrency = 2 })
	r.next(r.queue(ann))
	short := r.next(r.queue(bob))
	r.queue(ann)
	second := r.queue(bob)
	r.approve(short, 10)
	r.next(second)
}

func TestParallelJobsCannotOverspend(t *testing.T) {
	for what, budget := range map[string]config.Allowance{"tokens": {Tokens: 250}, "money": {Money: 2500}} {
		t.Run(what, func(t *testing.T) {
			r := newRig(t, func(s *config.Serve) {
				s.Concurrency, s.Daily, s.DailyFor = 4, budget, map[string]config.Allowance{bob.Name: {}}
			})
			first, second := r.next(r.queue(ann)), r.next(r.queue(ann))
			third, fourth := r.queue(ann), r.queue(ann)
			r.wantUsage(ann, config.Allowance{Jobs: 4, Tokens: 200, Money: 2000})
			r.approve(r.next(r.queue(bob)), 1000)
			r.wantState(third, wire.Queued)

			r.approve(first, 50)
			running := r.next(third)
			r.approve(second, 100)
			r.wantState(fourth, wire.Queued)
			r.approve(running, 1)
			if job := r.ends(fourth, wire.Failed); !strings.Contains(job.Error.Detail, "budget of "+what) {
				t.Error(job.Error)
			}

			r.must(r.halt())
			r.open()
			r.wantUsage(ann, config.Allowance{Jobs: 4, Tokens: 151, Money: 1510})
			r.wantError(r.try(ann, r.request()), wire.ErrOverQuota, "budget of "+what)
			free := r.request()
			free.Reviewer = "checks"
			r.next(r.send(ann, free))
			r.pass(12 * time.Hour)
			r.next(r.queue(ann))
		})
	}
}

func TestJobIsChargedToTheDayThatItStarted(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Daily.Jobs = 1 })
	running := r.next(r.queue(ann))
	r.wantError(r.try(ann, r.request()), wire.ErrOverQuota, "budget of jobs")
	r.pass(24 * time.Hour)
	r.approve(running, 30)
	r.wantUsage(ann, config.Allowance{})
	r.pass(-24 * time.Hour)
	r.wantUsage(ann, config.Allowance{Jobs: 1, Tokens: 30, Money: 300})
}

func TestUnknownSpendIsChargedInFull(t *testing.T) {
	r := newRig(t, nil)
	held := config.Allowance{Tokens: 100, Money: 1000}
	for name, c := range map[string]struct {
		alter func(*Outcome)
		want  config.Allowance
	}{
		"known":         {func(*Outcome) {}, config.Allowance{Tokens: 7, Money: 70}},
		"stored":        {func(o *Outcome) { o.Report.Stored = true }, config.Allowance{}},
		"interrupted":   {func(o *Outcome) { o.Report.Fail(evidence.Interrupted, evidence.ErrInterrupted) }, held},
		"evidence gone": {func(o *Outcome) { o.Evidence, o.Report.Spend = nil, nil }, held},
		"no sum":        {func(o *Outcome) { o.Report.Spend, o.Report.Calls = nil, make([]evidence.Call, 1) }, held},
	} {
		o := r.approval("job", 7)
		if c.alter(o); cost(o, held) != c.want {
			t.Errorf("%s: %+v", name, cost(o, held))
		}
	}
}

func TestCrashIsSettledByTheLedger(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Concurrency = 2 })
	concluded, unreserved := r.next(r.queue(ann)), r.next(r.queue(ann))
	r.approval(concluded.ID, 30)
	r.crash()
	r.open()
	r.ends(concluded.ID, wire.Done)
	r.approve(r.next(unreserved.ID), 5)
	r.wantUsage(ann, config.Allowance{Jobs: 2, Tokens: 35, Money: 350})
}

func TestJobThatKillsTheDaemonIsGivenUp(t *testing.T) {
	r := newRig(t, nil)
	id := r.queue(ann)
	for range maxStarts { // A drain is not the job's fault.
		r.next(id)
		r.must(r.halt())
		r.open()
	}
	for range maxStarts {
		r.next(id)
		r.crash()
		r.open()
	}
	r.ends(id, wire.Failed)
	r.wantUsage(ann, config.Allowance{Jobs: 1})
}

func TestJobIsNotRunAgainUnderAnotherLedgerOrConfig(t *testing.T) {
	r := newRig(t, nil)
	running := r.next(r.queue(ann))
	request := r.request()
	request.Repository = lib
	queued := r.send(ann, request)
	r.crash()
	r.options.Info.Key = "successor"
	delete(r.options.Serve.Repositories, lib)
	r.open()
	r.ends(running.ID, wire.Failed)
	r.ends(queued, wire.Failed)
	r.wantUsage(ann, config.Allowance{Jobs: 2, Tokens: 100, Money: 1000})
}

func TestCancel(t *testing.T) {
	r := newRig(t, nil)
	running, queued := r.next(r.queue(ann)), r.queue(ann)
	_, err := r.Cancel(bob, queued)
	r.wantError(err, wire.ErrForbidden, "another submitter's")
	_, err = r.Cancel(cat, queued)
	r.wantError(err, wire.ErrNotFound, "no job")
	for range 2 {
		if job, err := r.Cancel(ann, strings.ToUpper(queued)); err != nil || job.State != wire.Cancelled {
			t.Errorf("%+v, %v", job, err)
		}
	}

	// The job is slow to stop, and the daemon dies first.
	stuck := make(chan struct{})
	running.end <- func() (*Outcome, error) { <-stuck; return nil, errors.New("stopped") }
	_, err = r.Cancel(owner, running.ID)
	r.must(errors.Join(err, r.store.Close()))
	close(stuck)
	r.crash()
	r.open()
	r.ends(running.ID, wire.Cancelled)
	r.next(r.queue(bob))
}

func TestFailureOfOneJobTellsNoSecretAndStopsNoOther(t *testing.T) {
	r := newRig(t, nil)
	for _, end := range []func() (*Outcome, error){
		func() (*Outcome, error) { panic("the model said: secret") },
		func() (*Outcome, error) {
			return nil, &fs.PathError{Op: "open", Path: "/etc/key", Err: fs.ErrPermission}
		},
	} {
		running := r.next(r.queue(ann))
		running.end <- end
		if job := r.ends(running.ID, wire.Failed); job.Error.Detail != errInternal.Error() {
			t.Error(job.Error)
		}
	}
	late := r.next(r.queue(ann))
	late.end <- func() (*Outcome, error) { r.approval(late.ID, 5); panic("after the verdict") }
	r.ends(late.ID, wire.Done)

	r.must(r.halt())
	if log := r.logged.String(); strings.Contains(log, "secret") || !strings.Contains(log, "/etc/key") || !strings.Contains(log, "run_test.go") {
		t.Errorf("the log is\n%s", log)
	}
}

func TestStoppedLedgerStopsTheService(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Drain = time.Hour })
	running, queued := r.next(r.queue(ann)), r.queue(ann)
	full := errors.New("no space left on /var")
	r.stopped.Store(&full)
	r.wantError(r.try(ann, r.request()), wire.ErrDraining, "cannot keep its records")
	r.wantError(r.Ready(), wire.ErrDraining, "cannot keep its records")
	if err := r.halt(); !errors.Is(err, full) {
		t.Errorf("it ended with %v", err)
	}

	r.stopped.Store(nil)
	r.open()
	r.approve(r.next(running.ID), 5)
	r.approve(r.next(queued), 5)
}
