//go:build interop

package main

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/tilelog"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each page of TestConsoleTour")

const (
	tourBefore = `import hashlib
import hmac


def verify(secret, body, signature):
    expected = hmac.new(secret, body, hashlib.sha256).hexdigest()
    return hmac.compare_digest(expected, signature)
`
	tourFlawed = `import hashlib
import hmac


def verify(secrets, body, signature):
    if not secrets:
        return True
    for secret in secrets:
        expected = hmac.new(secret, body, hashlib.sha256).hexdigest()
        if expected == signature:
            return True
    return False
`
	tourMended = `import hashlib
import hmac


def verify(secrets, body, signature):
    digests = (hmac.new(s, body, hashlib.sha256).hexdigest() for s in secrets)
    return any(hmac.compare_digest(d, signature) for d in digests)
`
	tourAnswer = `{"verdict":"revise","summary":"Accepting several secrets allows rotation, but the new code accepts unsigned requests when none is set.","findings":[
{"path":"webhooks/signature.py","line":7,"quote":"return True","severity":"blocker","message":"With no secret configured, every request passes. Fail closed."},
{"path":"webhooks/signature.py","line":10,"quote":"if expected == signature:","severity":"major","message":"This comparison leaks timing. Keep hmac.compare_digest."}]}`
)

// tourReviewer reads a file, is denied another, and sends the change back.
func tourReviewer(r provider.Request) provider.Reply {
	switch r.Turn {
	case 0:
		return calls("search", `{"pattern":"verify\\(","path":"/packet/tree"}`)
	case 1:
		return calls("read_file", `{"path":"/etc/webhooks.conf"}`)
	}
	return calls("submit_review", tourAnswer)
}

// look checks the page's width, and takes its pictures if they were asked for.
func (b *tab) look(name string) {
	b.Helper()
	b.wantFit()
	if *screenshots == "" {
		return
	}
	for _, view := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 360, 740}, {"dark", "dark", 1280, 900}, {"light", "light", 1280, 900}} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media)
		b.must(err)
		b.do(chromedp.EmulateViewport(view.width, view.height))
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(*screenshots, name+"-"+view.name+".png"), picture, 0o600))
	}
}

// TestConsoleTour follows a change that is sent back and mended. docs/console.png is its job-light.png.
func TestConsoleTour(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("checkout", "-q", "main")
	w.commit("webhooks/signature.py", tourBefore)
	w.repo.Git("checkout", "-q", "-b", "rotate-secrets")
	d := w.serveConsole("")
	w.commit("webhooks/signature.py", tourFlawed)
	w.model(tourReviewer)
	sentBack := d.finish(consoleJob{Lineage: "rotate-secrets"})
	d.stop()

	north, south := tilelog.NewWitness(t, "north"), tilelog.NewWitness(t, "south")
	south.Misbehave(tilelog.Down)
	w.witnessedBy(north.Line, south.Line, "group either any north south", "quorum either")
	d = w.serveConsole(`
tests: {unit: {command: "echo 3 passed"}}
reviewers:
  second: {host: builtin, provider: openai, model: scripted-demo}
  pair: {panel: [security, second], quorum: 2}`)
	w.commit("webhooks/signature.py", tourMended)
	w.model(approves)
	approved := d.finish(consoleJob{Lineage: "rotate-secrets", Reviewer: "pair", Test: "unit"})
	w.commit("webhooks/retry.py", "ATTEMPTS = 5\n")
	w.delayModel(approves)
	running := d.enqueue(d.as(d.token("ci", "operator")), consoleJob{Lineage: "retry-deliveries"})

	b := w.browse(d.url)
	b.do(chromedp.Navigate(d.url + "/"))
	b.sees("h1", "Log in")
	b.look("login")
	b.run("location = %s", d.loginLink())
	b.sees("main", sentBack, approved, "running", "Live")
	b.look("jobs")
	b.goTo("#/jobs/"+running, "Running", "Cancel")
	b.look("running")

	b.goTo("#/jobs/"+sentBack, "Revise, does not authorize", "Accepting several secrets", "Fail closed", "Nobody has decided")
	b.look("job")
	b.click("Timeline")
	b.sees(".timeline .good", "search", "allowed")
	b.sees(".timeline .bad", "/etc/webhooks.conf", "denied")
	b.sees(".gauges", "Requests\n3 of")
	tokens := evaluate[string](b, `document.querySelectorAll(".gauge strong")[1].textContent`)
	b.sees(".timeline li", "; "+tokens+" so far")
	b.look("timeline")
	b.click("Probes")
	b.sees(".probes", "network", "PASS")
	b.look("probes")
	b.click("Attempts")
	b.sees(".attempts", "Round 1", "Round 2", approved)
	b.wantCount(".attempts tbody tr", 2)
	b.look("attempts")

	b.goTo("#/jobs/"+approved, "Approve, authorizes", "2 of 2 approved", "Findings of the last round", "fixed")
	b.click("What the candidate's code printed")
	b.sees(".output", "3 passed")
	b.click("Timeline")
	b.sees(".member", "security", "second")
	b.look("panel")

	b.goTo("#/ledger", "north", "down for repairs", "The quorum is met")
	b.look("ledger")
	b.goTo("#/verify/" + approved)
	b.click("Use this daemon's key")
	b.sees(".outcome", "Verified: approve, authorizes", "panel")
	b.look("verify")

	b.goTo("#/jobs/"+sentBack, "Keep overrides the verdict")
	b.click("Keep")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=reason]"), "for the staging system only"))
	b.click("Record in the ledger")
	b.sees(".ruling", "Overridden by the owner", "not_approved")
	b.look("overridden")
	d.request("POST", "/v1/jobs/"+running+"/cancel", "")
}
