package service

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func TestPagesAgreeWithAPlainSearch(t *testing.T) {
	r := newRig(t, nil)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	one, two := r.request().Commit, r.request().Commit
	var all []wire.Job
	for i := range 60 {
		caller := wire.Caller{Name: pick(ann.Name, bob.Name)}
		id := r.send(caller, wire.Submit{Repository: pick(app, lib), Lineage: pick("", "a", "b"), Commit: pick(one, two)})
		if i < 25 {
			r.approve(r.next(id), 1)
		} else if i > 25 && random.IntN(2) == 0 {
			_, err := r.Cancel(owner, id)
			r.must(err)
		}
		job, err := r.Get(owner, id)
		r.must(err)
		all = slices.Insert(all, 0, job)
	}

	for range 300 {
		caller := []wire.Caller{owner, cat, {Repositories: []string{lib, "other", app}}}[random.IntN(3)]
		q := wire.Query{
			State: wire.State(pick("", "", "queued", "running", "done", "cancelled")), Submitter: pick("", "", ann.Name), Repository: pick("", "", app, lib),
			Lineage: pick("", "", "a"), Commit: pick("", "", one), Limit: 1 + random.IntN(20),
		}
		var got, want []string
		fits := func(asked, have string) bool { return asked == "" || asked == have }
		for _, j := range all {
			if caller.Reaches(j.Repository) && fits(string(q.State), string(j.State)) && fits(q.Submitter, j.Submitter) &&
				fits(q.Repository, j.Repository) && fits(q.Lineage, j.Lineage) && fits(q.Commit, j.Commit) {
				want = append(want, j.ID)
			}
		}
		for more := true; more; {
			page, err := r.List(caller, q)
			r.must(err)
			for _, j := range page.Jobs {
				got = append(got, j.ID)
			}
			if q.After, more = page.Next, page.Next != ""; len(page.Jobs) > q.Limit || more && len(page.Jobs) < q.Limit {
				t.Fatalf("%+v gave a page of %d", q, len(page.Jobs))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v for %v gave\n%v, want\n%v", q, caller.Repositories, got, want)
		}
	}
	for want, q := range map[string]wire.Query{
		"no state": {State: "lost"}, "cannot have": {Limit: 501}, "no page": {After: "x"}, "full id": {Commit: one[:12]}, "no submitter's": {Submitter: "ann"},
	} {
		_, err := r.List(owner, q)
		r.wantError(err, nil, want)
	}
}

func TestFiltersTakeOtherSpellings(t *testing.T) {
	r := newRig(t, nil)
	want := r.queue(ann)
	r.queue(bob)
	page, err := r.List(owner, wire.Query{Submitter: "Token:Ann", Repository: "https://" + app + ".git"})
	if err != nil || len(page.Jobs) != 1 || page.Jobs[0].ID != want {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestSlowWatcherHoldsNothingUpAndSeesOnlyItsOwn(t *testing.T) {
	r := newRig(t, nil)
	jobs, err := r.Watch(t.Context(), cat, "")
	r.must(err)
	hidden := r.next(r.queue(ann))
	_, watching := r.Watch(t.Context(), cat, hidden.ID)
	r.approve(hidden, 1)
	_, reading := r.File(cat, hidden.ID, wire.DiffFile)
	_, getting := r.Get(cat, hidden.ID)
	for _, err := range []error{watching, reading, getting} {
		r.wantError(err, wire.ErrNotFound, "no job")
	}

	request := r.request()
	request.Repository = lib
	seen := r.next(r.send(ann, request))
	for step := range 2 * maxBacklog {
		seen.Progress(fmt.Sprint(step))
	}
	r.approve(seen, 1)
	r.must(r.halt())
	if told := slices.Collect(jobs); len(told) != 1 || told[0].ID != seen.ID || told[0].State != wire.Done || told[0].Step != "" {
		t.Errorf("the watcher was told %+v", told)
	}
}

func TestStreamsOfOneCallerAreBounded(t *testing.T) {
	r := newRig(t, nil)
	ctx, leave := context.WithCancel(t.Context())
	for range maxWatchesPerCaller {
		_, err := r.Watch(ctx, ann, "")
		r.must(err)
	}
	_, err := r.Watch(ctx, ann, "")
	r.wantError(err, wire.ErrOverQuota, "streams")
	leave()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		_, err = r.Watch(t.Context(), ann, "")
	}
	r.must(err)
}

func TestRetentionKeepsReceiptsAndSaysWhatItRemoved(t *testing.T) {
	const day = 24 * time.Hour
	r := newRig(t, func(s *config.Serve) { s.Retention = config.Retention{Packets: day, Transcripts: 3 * day} })
	first := r.next(r.queue(ann))
	_, err := r.File(ann, first.ID, wire.ReceiptFile)
	r.wantError(err, wire.ErrNotFound, "is running")
	r.approve(first, 1)
	_, err = r.File(ann, first.ID, "../../ledger/key")
	r.wantError(err, wire.ErrNotFound, "has no file")

	has := func(id string, kept ...string) {
		t.Helper()
		r.must(r.tidy(t.Context()))
		for _, name := range []string{wire.ReceiptFile, wire.EvidenceFile, wire.JSONFile, wire.DiffFile} {
			_, err := r.File(ann, id, name)
			if slices.Contains(kept, name) {
				r.must(err)
				continue
			}
			r.wantError(err, wire.ErrNotFound, "retention removed")
			if hints := problem.Hints(err); !strings.Contains(strings.Join(hints, " "), "was approve, and `sequester ledger prove 0`") {
				t.Errorf("the hints for %s are %q", name, hints)
			}
			if _, err := os.Stat(r.path(id, name)); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("%s is still on the disk", name)
			}
		}
	}
	has(first.ID, wire.ReceiptFile, wire.EvidenceFile, wire.JSONFile, wire.DiffFile)
	r.pass(2 * day)
	has(first.ID, wire.ReceiptFile, wire.EvidenceFile, wire.JSONFile)

	repeat := r.next(r.queue(ann))
	repeat.end <- func() (*Outcome, error) { return handEngine{r}.Settle(first.ID) }
	r.ends(repeat.ID, wire.Done)
	r.pass(2 * day)
	has(first.ID, wire.ReceiptFile)
	has(repeat.ID, wire.ReceiptFile, wire.EvidenceFile, wire.JSONFile)
}
