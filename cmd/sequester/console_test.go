//go:build interop

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sequester/sequester/internal/testkit/provider"
)

const consoleRepository = "example.com/acme/app"

// consoleDaemon is a daemon on a port of loopback, whose default reviewer is the scripted model.
type consoleDaemon struct{ *daemonProcess }

func (w *world) serveConsole(extraConfig string) consoleDaemon {
	w.Helper()
	w.mergeConfig(fmt.Sprintf(`
reviewer: security
reviewers: {security: {host: builtin, provider: anthropic, model: scripted-demo}}
repositories: {%q: %s}`, w.repo.Dir, consoleRepository))
	return consoleDaemon{w.serveTCP(extraConfig)}
}

// ownerTab is a browser that the owner has logged in with a link.
func (d consoleDaemon) ownerTab() *tab {
	d.w.Helper()
	b := d.w.browse(d.url)
	b.do(chromedp.Navigate(d.loginLink()))
	b.sees("h1", "Jobs")
	return b
}

func (d consoleDaemon) loginLink() string {
	d.w.Helper()
	var link struct{ URL string }
	d.request("POST", "/v1/session/links", "").into(http.StatusOK, &link)
	return link.URL
}

// consoleJob is what a test asks for: the last commit, by the default reviewer unless it names one.
type consoleJob struct {
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
	Base       string `json:"base"`
	Lineage    string `json:"lineage,omitempty"`
	Reviewer   string `json:"reviewer,omitempty"`
	Test       string `json:"test,omitempty"`
}

func (d consoleDaemon) enqueue(caller apiCaller, job consoleJob) (id string) {
	d.w.Helper()
	ids := strings.Fields(d.w.repo.Git("rev-parse", "HEAD", "main"))
	job.Repository, job.Commit, job.Base = consoleRepository, ids[0], ids[1]
	body, err := json.Marshal(job)
	d.w.must(err)
	answer := caller.request("POST", "/v1/jobs", string(body))
	var made struct{ Job string }
	if json.Unmarshal([]byte(answer.body), &made) != nil || made.Job == "" {
		d.w.Fatalf("no job: %d %s", answer.status, answer.body)
	}
	return made.Job
}

// finish has the owner submit a job, and waits for its end.
func (d consoleDaemon) finish(job consoleJob) (id string) {
	d.w.Helper()
	id = d.enqueue(d.apiCaller, job)
	d.request("GET", "/v1/jobs/"+id+"/events", "").wants(http.StatusOK)
	return id
}

// delayModel keeps the model from answering until release is called.
func (w *world) delayModel(script func(provider.Request) provider.Reply) (release func()) {
	released := make(chan struct{})
	w.model(func(r provider.Request) provider.Reply {
		select {
		case <-released:
		case <-w.Context().Done():
		}
		return script(r)
	})
	return func() { close(released) }
}

func TestConsoleLogin(t *testing.T) {
	w := newWorld(t)
	d := w.serveConsole("")
	id := d.finish(consoleJob{})
	b := w.browse(d.url)
	b.tolerate("status of 401", "status of 403")

	b.do(chromedp.Navigate(d.url + "/#/jobs/" + id))
	b.sees("h1", "Log in")
	b.do(chromedp.SendKeys(chromedp.CSS("input[name=token]"), "a guess\r"))
	b.sees("[role=alert]", "That token did not log you in")

	link := d.loginLink()
	b.run("location = %s", link)
	b.sees("main", id)
	if address := evaluate[string](b, "location.href"); address != d.url+"/#/jobs" {
		t.Errorf("the address is %s", address)
	}
	if cookies := evaluate[string](b, "document.cookie"); cookies != "" {
		t.Errorf("a script reads the cookie %s", cookies)
	}
	if status := evaluate[int](b, `fetch("/v1/jobs").then(r => r.status)`); status != http.StatusUnauthorized {
		t.Errorf("the cookie alone got %d", status)
	}
	b.do(chromedp.Reload())
	b.sees("main", id)

	b.click("Log out")
	b.sees("h1", "Log in")
	b.run("location = %s", link)
	b.sees("[role=alert]", "That link did not log you in")

	b.logIn(d.token("watcher", "auditor"))
	b.sees("h1", "Ledger")
	b.goTo("#/jobs", "An auditor does not see jobs")
	b.goTo("#/jobs/"+id, "An auditor does not see jobs")
	b.click("Log out")
	b.sees("h1", "Log in")

	b.logIn(d.token("shipper", "releaser"))
	b.goTo("#/jobs/"+id, "Approve, authorizes", "Only the owner and the operator")
	b.wantCount("form", 0)

	// A page that is open ends with its token.
	b.goTo("#/jobs", id, "Live")
	w.run(0, "token", "revoke", "shipper")
	b.sees("main", "Your session has ended")
	if strings.Contains(b.text("body"), id) {
		t.Error("the jobs are still shown")
	}
}

func TestConsoleRefusesOtherSites(t *testing.T) {
	w := newWorld(t)
	w.delayModel(approves)
	d := w.serveConsole("")
	id := d.enqueue(d.apiCaller, consoleJob{})
	b := d.ownerTab()
	b.tolerate("status of 403", "status of 421", "CORS policy", "net::ERR_", "frame-ancestors", "Cross-Origin-Opener-Policy")
	secret := evaluate[string](b, `localStorage.getItem("sequester.session")`)

	// Another port of the same host is the worst case: the browser sends it the cookie.
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(out, `<!doctype html><link rel="icon" href="/"><body><form method="post"></form>`)
	}))
	t.Cleanup(site.Close)
	cancel := d.url + "/v1/jobs/" + id + "/cancel"
	b.visit(site.URL)
	if stored := evaluate[int](b, "localStorage.length"); stored != 0 {
		t.Error("the other page has the session's secret")
	}
	for _, attempt := range []string{
		script(`fetch(%s, {credentials: "include"})`, d.url+"/v1/jobs"),
		script(`fetch(%s, {credentials: "include", method: "POST", headers: {"X-Sequester-Session": %s}})`, cancel, secret),
		script(`import(%s)`, d.url+"/assets/api.js"),
	} {
		if evaluate[bool](b, "eval(%s).then(() => true, () => false)", attempt) {
			t.Errorf("the other page could %s", attempt)
		}
	}
	b.run(`window.frame = document.createElement("iframe"); frame.onload = () => window.framed = true; frame.src = %s; document.body.append(frame)`, d.url+"/")
	b.until("window.framed")
	b.wantComplaint("frame-ancestors")
	b.do(chromedp.Evaluate[chromedp.Void](script(`document.forms[0].action = %s; setTimeout(() => document.forms[0].submit())`, cancel)))
	b.do(chromedp.WaitReady(chromedp.CSS("pre")))
	b.sees("body", "another site's page")

	b.visit(strings.Replace(d.url, "127.0.0.1", reboundHost, 1))
	b.wantCount("#main", 0)
	b.sees("body", "does not go by the name in the Host header")
	if strings.Contains(d.request("GET", "/v1/jobs/"+id, "").wants(http.StatusOK), "cancelled") {
		t.Error("the job was cancelled")
	}

	// The control: the console's own page can do what the others could not.
	b.do(chromedp.Navigate(d.url + "/"))
	b.click("Cancel")
	b.until(`!document.querySelector(".jobs button").checkVisibility()`)
	w.wantIn(d.request("GET", "/v1/jobs/"+id, "").wants(http.StatusOK), "cancelled")
}

func TestConsoleFollowsJobsByKeyboard(t *testing.T) {
	w := newWorld(t)
	release := w.delayModel(submits(submission("revise", finding("major", 2, "return a - b"))))
	d := w.serveConsole("serve: {concurrency: 1}")
	b := w.browse(d.url)
	b.do(chromedp.Navigate(d.url + "/"))
	b.sees("h1", "Log in")
	b.tabTo("input", "")
	b.press(d.token("boss", "owner") + kb.Enter)
	b.sees("main", "No jobs yet", "Live")
	b.wantFocus("H1 Jobs")

	b.tabTo("#skip", "")
	b.press(kb.Enter)
	b.wantFocus("MAIN")

	// Rows come and change, and the focus stays where it is.
	first := d.enqueue(d.apiCaller, consoleJob{Lineage: "one"})
	b.sees("tbody tr", "running")
	b.tabTo("a", first)
	w.commit("more.py", "more = 1\n")
	second := d.enqueue(d.apiCaller, consoleJob{Lineage: "two"})
	b.sees("tbody tr:first-child", second, "queued")
	b.wantFocus("A " + first)
	b.tabTo("button", "Cancel job "+second)
	b.press(kb.Enter)
	b.sees("tbody tr:first-child", "cancelled")
	b.wantFocus("A " + second)

	b.tabTo("a", first)
	b.press(kb.Enter)
	b.sees(".notice", "Running")
	release()
	b.sees(".verdict", "Revise, does not authorize")
	b.sees("#announcer", "The job has ended")
	b.wantFocus("H1 Jobs / " + first)

	b.tabTo("input[type=radio]", "")
	b.press(kb.ArrowRight + "\tit must add\t" + kb.Enter)
	b.sees(".decisions", "revise", "it must add")
	b.sees(".ruling", "Superseded", "token:boss decided to revise")
	w.wantIn(d.request("GET", "/v1/jobs/"+first+"/decisions", "").wants(http.StatusOK), "it must add")

	folder := t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	w.must(err)
	b.tabTo("button", "receipt.tlog-proof")
	b.press(kb.Enter)
	want := d.request("GET", "/v1/jobs/"+first+"/files/receipt.tlog-proof", "").wants(http.StatusOK)
	w.eventually("the receipt is saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(folder, "receipt.tlog-proof"))
		return string(saved) == want
	})

	b.tabTo("[role=tab]", "Change")
	b.press(kb.ArrowRight)
	b.sees("[role=tabpanel]", "Spend", "The model submitted")
	b.press(kb.ArrowRight)
	b.sees("[role=tabpanel]", "seccomp", "PASS")
	b.press(kb.Home)
	b.sees(".flagged", "return a - b", "it subtracts")
	b.tabTo("summary", "add.py")
	b.press(kb.Enter)
	b.wantCount(".line", 0)
}

func TestConsoleFiltersAndPages(t *testing.T) {
	w := newWorld(t)
	w.delayModel(approves)
	d := w.serveConsole("serve: {concurrency: 1}")
	token := d.token("ci", "operator")
	oldest := d.enqueue(d.apiCaller, consoleJob{Lineage: "oldest"})
	for i := range 25 {
		d.enqueue(d.as(token), consoleJob{Lineage: fmt.Sprint("branch-", i)})
	}
	b := w.browse(d.url)
	b.logIn(token)
	b.sees("main", "branch-24")
	b.wantCount("tbody tr", 25)
	b.wantCount("tbody button", 25)

	b.click("Older")
	b.sees("main", oldest)
	b.wantCount("tbody tr", 1)
	b.wantCount("tbody button", 0) // It is not this operator's.
	b.click("Newest")
	b.sees("main", "branch-24")

	b.do(chromedp.SendKeys(chromedp.CSS("input[name=lineage]"), "branch-7\r"))
	b.sees("#announcer", "1 job shown")
	b.wantFocus("INPUT")
	b.do(chromedp.Reload())
	b.sees("main", "branch-7")
	b.wantCount("tbody tr", 1)
	b.goTo("#/jobs?state=done", "No job matches")
	b.goTo("#/nowhere", "No such page")
	b.tolerate("status of 404")
	b.goTo("#/jobs/0123456789abcdef", "Not found")

	b.goTo("#/jobs", "Live")
	b.tolerate("net::ERR_")
	d.kill()
	b.sees(".light", "Reconnecting")
}

func TestConsolePlacesFindingsInALargeDiff(t *testing.T) {
	w := newWorld(t)
	w.repo.Write("table.txt", manyLines(5000))
	w.repo.Write("wide.txt", strings.Repeat("wide ", 4000)+"end of the line\n")
	for i := range 120 {
		w.repo.Write(fmt.Sprintf("many/%03d.txt", i), "-- a/header\n++ b/header\n")
	}
	w.repo.Commit("add much")
	at := func(path string, line int, quote, message string) string {
		return fmt.Sprintf(`{"path":%q,"line":%d,"quote":%q,"severity":"minor","message":%q}`, path, line, quote, message)
	}
	w.model(submits(submission("revise",
		at("table.txt", 4001, "row 004000", "far down"), at("add.py", 2, "return a + b", "was right"),
		at("add.py", 2, "return a - b", "is wrong"), at("add.py", 1, "not there", "made up"), at("many/119.txt", 2, "++ b/header", "like a header"))))
	d := w.serveConsole("")
	id := d.finish(consoleJob{})
	b := d.ownerTab()
	b.goTo("#/jobs/"+id, "far down", "like a header", "is wrong")

	for message, line := range map[string]string{
		"far down": "added 4001+row 004000", "was right": "removed 2-    return a + b", "is wrong": "added 2+    return a - b", "like a header": "added 2+++ b/header",
	} {
		got := evaluate[string](b, `(e => e.classList[1] + " " + e.textContent)([...document.querySelectorAll(".flagged")].find(e => e.textContent.includes(%s)).firstChild)`, message)
		if !strings.HasPrefix(got, line) {
			t.Errorf("%q is under %q, want %q", message, got, line)
		}
	}
	b.wantCount(".flagged", 4)
	b.sees(".card", "Not anchored", "made up")
	b.wantCount(".file", 100)
	if lines := b.count(".line"); lines > 1000 {
		t.Errorf("%d lines are rendered", lines)
	}
	b.click("Show 400 of 3,997 hidden lines")
	b.sees(".line", "row 000398")
	b.click("Show more (23 left)")
	b.click("18,015 more characters")
	b.click("10,015 more characters")
	b.sees(".line", "end of the line")
	b.wantFit()
}

func TestConsoleTellsWhatRetentionRemoved(t *testing.T) {
	w := newWorld(t)
	w.model(submits(submission("revise", finding("major", 2, "return a - b"))))
	d := w.serveConsole("")
	id := d.finish(consoleJob{})
	for _, step := range []struct {
		kind, file string
		shown      []string
	}{
		{"packets", "change.diff", []string{"The diff is not kept", "retention removed", "add.py:2", "it subtracts"}},
		{"transcripts", "evidence.json", []string{"The evidence is not kept", "retention removed", "Revise, does not authorize", "not_approved"}},
	} {
		d.stop()
		d = w.serveConsole("serve: {retention: {" + step.kind + ": 1s}}")
		w.eventually(step.file+" is removed", func() bool {
			if strings.Contains(d.request("GET", "/v1/jobs/"+id+"/files/"+step.file, "").body, "retention removed") {
				return true
			}
			d.stop() // Retention runs at the start, and then only now and again.
			d = w.serveConsole("")
			return false
		})
		b := d.ownerTab()
		b.tolerate("status of 404")
		b.goTo("#/jobs/"+id, step.shown...)
		b.click(step.file)
		b.sees("main", step.file+" is not kept")
		b.do(chromedp.Navigate("about:blank"))
	}
}
