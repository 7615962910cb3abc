package service

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

func TestBadRequestChangesNothing(t *testing.T) {
	r := newRig(t, nil)
	id := strings.Repeat("a", 40)
	for want, request := range map[string]wire.Submit{
		"names no repository":        {Commit: id},
		"names no change":            {Repository: app},
		"commit is not a full id":    {Repository: app, Commit: "main"},
		"base is not a full id":      {Repository: app, Commit: id, Base: id[:39] + "g"},
		"upload is not a full id":    {Repository: app, Commit: id, Upload: "../../ledger/key"},
		"assignment is not a full":   {Repository: app, Commit: id, Assignment: id},
		"you have no upload":         {Repository: app, Commit: id, Upload: strings.Repeat("b", 64)},
		"its own base":               {Repository: app, Commit: id, Base: strings.ToUpper(id)},
		"a range goes with no":       {Repository: app, Commit: id, Range: "main..work"},
		`":/secret" is not a range`:  {Repository: app, Range: ":/secret"},
		`"main@{1}" is not a range`:  {Repository: app, Range: "main@{1}"},
		`"--all" is not a range`:     {Repository: app, Range: "--all"},
		"lineage is not one line":    {Repository: app, Commit: id, Lineage: "a\nb"},
		"model is not one line":      {Repository: app, Commit: id, Model: strings.Repeat("m", 256)},
		"test is over":               {Repository: app, Commit: id, Test: strings.Repeat("t", 5000)},
		"no such reviewer":           {Repository: app, Commit: id, Reviewer: "lenient"},
		"config has no repository":   {Repository: "/srv/app", Commit: id},
		"unknown revision in [path]": {Repository: app, Range: "absent"},
	} {
		_, _, err := r.Submit(t.Context(), ann, request, "key")
		if r.wantError(err, nil, want); !problem.IsInput(err) || strings.Contains(strings.Join(problem.Hints(err), ""), "/srv") {
			t.Errorf("%s: %v, %q", want, err, problem.Hints(err))
		}
	}
	r.wantUsage(ann, config.Allowance{})
	if job, created, err := r.Submit(t.Context(), ann, r.request(), "key"); !created || r.last != 1 {
		t.Errorf("after the refusals: %+v, %v", job, err)
	}
}

func TestRepositoryHasOneSpelling(t *testing.T) {
	r := newRig(t, nil)
	try := func(caller wire.Caller, name string) error {
		upload, err := r.Upload(t.Context(), caller, wire.GitObjects, strings.NewReader("objects"))
		r.must(err)
		request := r.request()
		request.Repository, request.Upload = name, upload.ID
		return r.try(caller, request)
	}
	for _, name := range []string{
		"Example.com/acme/lib", "example.com/ACME/lib", "example.com/acme/lib.git", "example.com/acme/lib.GIT", "example.com/acme/lib/", " " + lib,
		"https://" + lib, "git@example.com:acme/lib", "example.com:443/acme/lib", "example.com//acme/x/../lib", "example.com/acme/ｌib",
	} {
		r.wantError(try(ann, name), nil, "another spelling")
		r.wantError(try(cat, name), wire.ErrForbidden, "")
	}
	r.wantError(try(cat, app), wire.ErrForbidden, "")
	r.wantError(try(ann, "https://example.org/other.git"), nil, "normal form")
	for _, name := range []string{lib, "example.org:8443/Other", "[2001:db8::1]:3000/acme/app", "my project", "/srv/git/other", "../sibling"} {
		r.must(try(ann, name))
	}
}

func FuzzNameOfAnOriginIsNormal(f *testing.F) {
	for _, seed := range []string{"acme/app", "acme/App", "a%20b", "~user/app"} {
		f.Add(seed, uint16(8443))
	}
	f.Fuzz(func(t *testing.T, path string, port uint16) {
		if strings.Trim(path, "abcABC%20~/") != "" {
			fold(path) // It must not panic.
			return
		}
		name := packets.RepositoryName("https://example.com:" + strconv.Itoa(int(port)) + "/x" + path)
		if !strings.ContainsAny(name, " \x00") && utf8.ValidString(name) && safetext.Line(name) == name && normalName(name) != name {
			t.Errorf("%q became %q", name, normalName(name))
		}
	})
}

func TestIdempotencyKeyMakesOneJob(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Daily.Jobs = 1 })
	upload, err := r.Upload(t.Context(), ann, wire.GitObjects, strings.NewReader("objects"))
	r.must(err)
	request := r.request()
	request.Upload = upload.ID

	var racers sync.WaitGroup
	var made atomic.Int32
	ids := make([]string, 20)
	for i := range ids {
		racers.Go(func() {
			job, created, err := r.Submit(t.Context(), ann, request, "key")
			if ids[i] = job.ID; err != nil {
				t.Error(err)
			} else if created {
				made.Add(1)
			}
		})
	}
	racers.Wait()
	if made.Load() != 1 || strings.Join(ids, "") != strings.Repeat(ids[0], len(ids)) {
		t.Fatalf("%d jobs were made: %v", made.Load(), ids)
	}
	r.approve(r.next(ids[0]), 10)

	r.pass(2 * time.Hour)
	r.must(r.tidy(t.Context()))
	if r.shelf.Bytes() != 0 {
		t.Error("a repeat kept the upload from expiring")
	}
	r.must(r.halt())
	r.open()
	if job, created, err := r.Submit(t.Context(), ann, request, "key"); err != nil || created || job.ID != ids[0] || job.State != wire.Done {
		t.Errorf("the repeat after a restart gave %+v, %v", job, err)
	}
	_, _, err = r.Submit(t.Context(), ann, r.request(), "key")
	r.wantError(err, nil, "another request")
	if _, created, err := r.Submit(t.Context(), bob, r.request(), "key"); !created {
		t.Errorf("another submitter's key got in the way: %v", err)
	}
}

func TestUploadIsItsSendersAndStaysForItsJob(t *testing.T) {
	r := newRig(t, nil)
	r.queue(owner)
	blocker := r.next("")
	upload, err := r.Upload(t.Context(), ann, wire.GitObjects, strings.NewReader("objects"))
	r.must(err)
	request := r.request()
	request.Upload = upload.ID
	r.wantError(r.try(bob, request), nil, "you have no upload")
	id := r.send(ann, request)

	r.pass(2 * time.Hour)
	r.must(r.halt())
	r.open()
	r.must(r.tidy(t.Context()))
	r.approve(r.next(blocker.ID), 10)
	if data, err := os.ReadFile(r.next(id).Upload); string(data) != "objects" {
		t.Errorf("the job's upload holds %q, %v", data, err)
	}
}

func TestNoSubmitterFillsTheQueue(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Queue, s.QueuePerSubmitter = 3, 2 })
	running := r.next(r.queue(ann))
	r.queue(ann)
	r.queue(ann)
	r.wantError(r.try(ann, r.request()), wire.ErrOverQuota, "2 jobs waiting")
	r.queue(bob)
	r.wantError(r.try(bob, r.request()), wire.ErrOverQuota, "queue is full")
	r.approve(running, 10)
	r.queue(bob)
}

func TestConcealer(t *testing.T) {
	conceal := Concealer("/var/lib/my state", "", "/")
	for text, want := range map[string]string{
		"open /var/lib/my state/running/x: denied":  "open [path]: denied",
		`"/srv/app" is gone (/etc/key).`:            `"[path]" is gone ([path]).`,
		"/home/ann/repo, then --dir=/x":             "[path], then --dir=[path]",
		"src/main.go and/or https://example.com/a/": "src/main.go and/or https://example.com/a/",
	} {
		if got := conceal(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestUploadsThatNoJobNeedsMakeRoom(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Uploads.Count = 1 })
	send := func(objects string) wire.Submit {
		t.Helper()
		upload, err := r.Upload(t.Context(), ann, wire.GitObjects, strings.NewReader(objects))
		r.must(err)
		request := r.request()
		request.Upload = upload.ID
		return request
	}
	r.approve(r.next(r.send(ann, send("reviewed"))), 1)
	r.must(r.halt())
	r.open()

	refused := send("after a restart")
	r.options.Serve.Daily.Jobs = 1
	r.wantError(r.try(ann, refused), wire.ErrOverQuota, "budget")
	r.options.Serve.Daily.Jobs = 0

	r.send(ann, send("after a refusal"))
	_, err := r.Upload(t.Context(), ann, wire.GitObjects, strings.NewReader("beside a job's"))
	r.wantError(err, wire.ErrOverQuota, "your uploads")
}
