//go:build interop

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// reboundHost is the one name that the browser resolves: to loopback, as after DNS rebinding.
const reboundHost = "rebound.example"

// tab is a headless Chromium with a new profile. When the test ends, it must have
// logged no error and asked nothing of any other origin.
type tab struct {
	*world
	ctx    context.Context //nolint:containedctx // It is chromedp's handle of the tab.
	origin string

	mu         sync.Mutex
	visited    []string // origins, besides the daemon's, that the test went to itself
	tolerated  []string // parts of the errors that the test provokes
	requested  []string
	complaints []string
}

func (w *world) browse(origin string) *tab {
	w.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		w.Skip("chromium is not on PATH")
	}
	w.must(err)
	home, err := os.MkdirTemp("", "chromium") // A socket in there must have a short path.
	w.must(err)
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.NoInheritEnv, chromedp.Env("PATH="+os.Getenv("PATH"), "HOME="+home, "TMPDIR="+home, "TZ=UTC"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP "+reboundHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	b := &tab{world: w, origin: origin}
	limited, stopClock := context.WithTimeout(context.WithoutCancel(w.Context()), 5*time.Minute)
	allocator, stopBrowser := chromedp.NewExecAllocator(limited, options...)
	b.ctx, _ = chromedp.NewContext(allocator, chromedp.WithListener(b.observe))
	w.Cleanup(func() {
		_ = chromedp.Cancel(b.ctx) // stopBrowser kills it if it has not closed.
		stopBrowser()
		stopClock()
		_ = os.RemoveAll(home) // A helper process may still be writing there.
		b.checkConduct()
	})
	return b
}

func (b *tab) observe(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requested = append(b.requested, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, "console."+e.Type.String())
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" || e.Entry.Level == "warning" {
			b.complaints = append(b.complaints, e.Entry.Text+" "+e.Entry.URL)
		}
	case *page.EventJavascriptDialogOpening:
		if !strings.HasPrefix(e.Message, "Cancel job ") {
			b.complaints = append(b.complaints, "a dialog: "+e.Message)
		}
		go func() {
			_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}()
	}
}

func (b *tab) checkConduct() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requested) == 0 {
		b.Error("the browser's requests were not seen")
	}
	for _, url := range b.requested {
		own := func(origin string) bool { return strings.HasPrefix(url, origin+"/") }
		// Chromium's own error pages have data: images, which the console's policy forbids.
		if !strings.HasPrefix(url, "data:") && !own(b.origin) && !slices.ContainsFunc(b.visited, own) {
			b.Errorf("the browser asked for %.200s", url)
		}
	}
	for _, complaint := range b.complaints {
		if !slices.ContainsFunc(b.tolerated, func(part string) bool { return strings.Contains(complaint, part) }) {
			b.Errorf("the browser logged: %s", complaint)
		}
	}
}

func (b *tab) tolerate(parts ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tolerated = append(b.tolerated, parts...)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

// visit loads a page of another origin, which the test serves itself.
func (b *tab) visit(origin string) {
	b.Helper()
	b.mu.Lock()
	b.visited = append(b.visited, origin)
	b.mu.Unlock()
	b.do(chromedp.Navigate(origin + "/"))
}

func (b *tab) logIn(token string) {
	b.Helper()
	b.do(chromedp.Navigate(b.origin+"/"), chromedp.SendKeys(chromedp.CSS("input[name=token]"), token+"\r"))
	b.until(`!document.querySelector("#account").hidden`)
}

// goTo shows a page of the console, and waits for these texts on it.
func (b *tab) goTo(fragment string, texts ...string) {
	b.Helper()
	b.run(`window.left = document.querySelector("h1"); location.hash === %s ? dispatchEvent(new Event("hashchange")) : location.hash = %[1]s`, fragment)
	b.until(`document.querySelector("h1") !== left`)
	b.sees("main", texts...)
}

// script puts each value into the format as a JavaScript string.
func script(format string, values ...string) string {
	quoted := make([]any, len(values))
	for i, value := range values {
		quoted[i], _ = json.Marshal(value) // A string always encodes.
	}
	return fmt.Sprintf(format, quoted...)
}

func evaluate[Value any](b *tab, format string, values ...string) Value {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[Value](script(format, values...), chromedp.EvalAwaitPromise))
	b.must(err)
	return value
}

func (b *tab) run(format string, values ...string) {
	b.Helper()
	evaluate[bool](b, "{"+format+"}; true", values...)
}

func (b *tab) until(format string, values ...string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); !evaluate[bool](b, "Boolean("+format+")", values...); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting for %s on the page\n%.2500s", script(format, values...), b.text("body"))
		}
	}
}

// text is what can be read in all elements that match.
func (b *tab) text(selector string) string {
	b.Helper()
	return evaluate[string](b, `[...document.querySelectorAll(%s)].map(e => e.innerText).join("\n")`, selector)
}

func (b *tab) count(selector string) int {
	b.Helper()
	return evaluate[int](b, `[...document.querySelectorAll(%s)].filter(e => e.checkVisibility()).length`, selector)
}

// sees waits until each text is in some element that matches.
func (b *tab) sees(selector string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(`[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.innerText.includes(%s))`, selector, text)
	}
}

func (b *tab) wantCount(selector string, want int) {
	b.Helper()
	if got := b.count(selector); got != want {
		b.Errorf("%d of %s, want %d, in\n%.2500s", got, selector, want, b.text("main"))
	}
}

// click presses the first control that has the text.
func (b *tab) click(text string) {
	b.Helper()
	const find = `[...document.querySelectorAll("a, button, summary, label")].find(e => e.checkVisibility() && e.textContent.includes(%s))`
	b.until(find, text)
	b.run(find+".click()", text)
}

func (b *tab) press(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until the focus is on a match that has the text. Every stop on the way must show it.
func (b *tab) tabTo(selector, text string) {
	b.Helper()
	for range 60 {
		b.press("\t")
		if !evaluate[bool](b, `(e => e === document.body || getComputedStyle(e.closest(".drop") ?? e).outlineStyle !== "none")(document.activeElement)`) {
			b.Errorf("the focus cannot be seen on %s", b.focused())
		}
		if evaluate[bool](b, `document.activeElement.matches(%s) && document.activeElement.textContent.includes(%s)`, selector, text) {
			return
		}
	}
	b.Fatalf("Tab does not reach %s %q", selector, text)
}

func (b *tab) focused() string {
	b.Helper()
	return evaluate[string](b, `document.activeElement.tagName + " " + document.activeElement.textContent.slice(0, 60)`)
}

func (b *tab) wantFocus(prefix string) {
	b.Helper()
	if got := b.focused(); !strings.HasPrefix(got, prefix) {
		b.Errorf("the focus is on %q, want %q", got, prefix)
	}
}

// wantFit demands that the page need no sideways scrolling on a small phone.
func (b *tab) wantFit() {
	b.Helper()
	b.do(chromedp.EmulateViewport(360, 740))
	if over := evaluate[int](b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
		b.Errorf("%s is %d px too wide", evaluate[string](b, "location.hash"), over)
	}
	b.do(chromedp.EmulateViewport(1280, 900))
}

// wantComplaint waits for an error that shows that the browser has enforced something.
func (b *tab) wantComplaint(part string) {
	b.Helper()
	b.eventually("the browser complains of "+part, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return strings.Contains(strings.Join(b.complaints, "\n"), part)
	})
}
