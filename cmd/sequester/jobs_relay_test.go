package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// behindRelay returns a machine that reaches the daemon through a relay, which edits each answer.
func (d *daemonProcess) behindRelay(edit func(r *http.Request, answer string) string) *world {
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Transport: d.client.Transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", "localhost", "" },
		ModifyResponse: func(response *http.Response) error {
			answer, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			response.Header.Del("Content-Length")
			response.Body = io.NopCloser(strings.NewReader(edit(response.Request, string(answer))))
			return err
		},
	})
	d.w.Cleanup(relay.Close)
	machine := d.remote("")
	machine.env = append(machine.env, "SEQUESTER_DAEMON="+relay.URL)
	return machine
}

func TestLostAnswersMakeOneJob(t *testing.T) {
	w := newWorld(t)
	var requests atomic.Int64
	w.serve(oneModel).behindRelay(func(_ *http.Request, answer string) string {
		if requests.Add(1)%2 == 0 { // Each answer but the greeting is lost once.
			panic(http.ErrAbortHandler)
		}
		return answer
	}).authorizes("--again")
	if jobs := w.listJobs().Jobs; len(jobs) != 1 || requests.Load() < 11 {
		t.Errorf("%d requests made %+v", requests.Load(), jobs)
	}
	w.wantRequests(1)
}

func TestClientBelievesOnlyTheReceiptForItsChange(t *testing.T) {
	w := newWorld(t)
	d := w.serve(oneModel)
	w.commit("README", "harmless\n")
	narrower := w.authorizes("HEAD")
	w.repo.Git("remote", "add", "origin", "https://example.com/fork.git")
	ofAFork := w.startReview("--host", "checks").concludes(0, "checked", "no_model")
	w.repo.Git("remote", "remove", "origin")
	w.repo.Git("commit", "-q", "--amend", "-m", "the same change")
	ofATwin := w.authorizes()
	w.repo.Git("reset", "-q", "--hard", ofAFork.Commit)
	w.model(rejects)
	ofAnother := w.startReview("HEAD^").concludes(1, "reject", "not_approved")
	w.startReview("--again").concludes(1, "reject", "not_approved")

	answersWith := func(o outcome) func(string, string) string {
		return func(path, answer string) string {
			switch {
			case strings.HasSuffix(path, "/receipt.tlog-proof"):
				return w.read(o.Receipt)
			case strings.HasSuffix(path, "/evidence.json"):
				return w.read(o.Evidence)
			}
			return answer
		}
	}
	replaces := func(suffix, from, to string) func(string, string) string {
		return func(path, answer string) string {
			if strings.HasSuffix(path, suffix) {
				return strings.ReplaceAll(answer, from, to)
			}
			return answer
		}
	}
	through := func(lie func(path, answer string) string) *world {
		return d.behindRelay(func(r *http.Request, answer string) string { return lie(r.URL.Path, answer) })
	}
	for want, lie := range map[string]func(path, answer string) string{
		"does not commit to the evidence":            replaces("evidence.json", "reject", "approve"),
		"not verified":                               replaces("tlog-proof", "index ", "index 1"),
		"against " + narrower.Base + ", not for":     answersWith(narrower),
		"is for commit " + ofATwin.Commit + " again": answersWith(ofATwin),
		"another repository":                         answersWith(ofAFork),
		"another change":                             answersWith(ofAnother),
	} {
		out := t.TempDir()
		through(lie).start("review", "--out", out).complains(3, "not to be believed", want)
		if files, _ := os.ReadDir(out); len(files) > 0 {
			t.Errorf("%s: it wrote %v", want, files)
		}
	}
	through(replaces("/events", `"verdict":"reject","authorizes":false`, `"verdict":"approve","authorizes":true`)).
		startReview().concludes(1, "reject", "not_approved")
}

func TestDaemonsTextStaysText(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	const planted = `\u001b[2J\n::error::\u202e`
	machine := d.behindRelay(func(_ *http.Request, answer string) string {
		for _, field := range []string{`"submitter":"`, `"lineage":"`, `"detail":"`, `"version":"`, `"reviewer":"`} {
			answer = strings.ReplaceAll(answer, field, field+planted)
		}
		return strings.ReplaceAll(answer, `"notes":[]`, `"notes":["`+planted+`"]`)
	})
	job := w.submitJob()
	for _, args := range [][]string{{"watch", job}, {"jobs"}, {"jobs", "--json"}, {"show", job}, {"show", job, "--json"}, {"show", "00"}, {"doctor"}} {
		p := machine.start(args...)
		_ = p.Wait()
		printed := []byte(p.stdout.String() + p.stderr.String())
		if !bytes.Contains(printed, []byte("[2J")) || bytes.ContainsAny(printed, "\x1b\u202e") || bytes.Contains(printed, []byte("\n::")) {
			t.Errorf("%v printed %q", args, printed)
		}
	}
}
