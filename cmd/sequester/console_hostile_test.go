//go:build interop

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/tilelog"
)

const (
	hostileMarkup = `"><img src=x onerror=alert(1)><a href=javascript:alert(2)>[x](x)</a>`
	hostileText   = hostileMarkup + "\u202egnp.exe\u2066\x1b[2J\u200b\U000e0041"
	// hostileShown is how a page must spell hostileText.
	hostileShown = hostileMarkup + `\u{202e}gnp.exe\u{2066}\u{1b}[2J\u{200b}\u{e0041}`
)

// wantInert demands that the page show the hostile markup, and that no text has had any effect on it.
func (b *tab) wantInert() {
	b.Helper()
	b.sees("main", hostileMarkup)
	b.wantCount(`main :is(img, script, iframe, svg, [onerror], [style]), main a:not([href^="#/"])`, 0)
	for _, r := range evaluate[string](b, `document.title + document.querySelector("main").textContent`) {
		if !unicode.IsGraphic(r) {
			b.Fatalf("%s holds a bare %U", evaluate[string](b, "location.hash"), r)
		}
	}
	b.wantFit()
}

func (b *tab) wantJobInert(id string) {
	b.Helper()
	b.goTo("#/jobs/" + id)
	for _, title := range []string{"Change", "Timeline", "Probes", "Attempts"} {
		b.run(`[...document.querySelectorAll("[role=tab]")].find(e => e.textContent.startsWith(%s)).click()`, title)
		b.until(`!document.querySelector("main").innerText.includes("Loading")`)
		b.wantInert()
	}
}

// spoil appends hostile text to every string but those that the daemon must parse.
func spoil(value any) any {
	switch v := value.(type) {
	case string:
		return v + hostileText + strings.Repeat("W", 200)
	case []any:
		for i := range v {
			v[i] = spoil(v[i])
		}
	case map[string]any:
		for name := range v {
			if name != "format" && name != "time" {
				v[name] = spoil(v[name])
			}
		}
	}
	return value
}

func TestConsoleKeepsTextAsText(t *testing.T) {
	w := newWorld(t)
	witness := tilelog.NewWitness(t, "north")
	witness.Misbehave(func(out http.ResponseWriter, _ *http.Request) { http.Error(out, hostileText, http.StatusBadRequest) })
	w.witnessedBy(witness.Line, "quorum north")
	path := hostileMarkup[:30] + ".py"
	w.commit(path, "evil = 1 # "+hostileMarkup+"\u202e\u2066\n")
	text, err := json.Marshal(hostileText)
	w.must(err)
	w.model(func(r provider.Request) provider.Reply {
		if r.Turn == 0 {
			return calls("read_file", `{"path":`+string(text)+`}`)
		}
		return calls("submit_review", fmt.Sprintf(`{"verdict":"reject","summary":%s,"findings":[
			{"path":%q,"line":1,"quote":"evil = 1","severity":"blocker","message":%[1]s},
			{"path":%[1]s,"line":1,"quote":%[1]s,"severity":"note","message":%[1]s}]}`, text, path))
	})
	d := w.serveConsole("")
	id := d.finish(consoleJob{Lineage: hostileMarkup})
	w.commit("other.py", "other = 1\n")
	w.model(func(provider.Request) provider.Reply {
		return provider.Reply{Status: http.StatusBadRequest, Text: hostileText}
	})
	faulted := d.finish(consoleJob{Lineage: hostileMarkup})

	b := d.ownerTab()
	b.wantInert()
	b.goTo("#/jobs/" + id)
	b.sees(".prose", hostileShown)
	b.sees(".flagged .line", hostileMarkup+`\u{202e}\u{2066}`)
	b.sees(".flagged .finding", hostileShown)
	b.sees("summary", path)
	b.click("Discard")
	b.run(`document.querySelector("[name=reason]").value = %s`, hostileMarkup)
	b.click("Record in the ledger")
	b.sees(".decisions", hostileMarkup)
	b.wantJobInert(id)
	b.wantJobInert(faulted)
	b.goTo("#/ledger", "The quorum is not met")
	b.wantInert()

	// No review puts hostile text in every field, so this is put there by hand.
	file := filepath.Join(w.state, "jobs", id, "evidence.json")
	original := w.read(file)
	var evidence any
	w.must(json.Unmarshal([]byte(original), &evidence))
	spoiled, err := json.Marshal(spoil(evidence))
	w.must(err)
	w.must(os.WriteFile(file, spoiled, 0o600))
	b.wantJobInert(id)
	b.click("Probes")
	b.sees(".probes td", "seccomp"+hostileShown)
	w.must(os.WriteFile(file, []byte(original), 0o600))

	// Should a script ever try, the browser refuses.
	b.tolerate("TrustedHTML", "TrustedTypePolicy", "Content Security Policy")
	for _, attempt := range []string{`document.body.innerHTML = "<b>"`, `trustedTypes.createPolicy("any", {})`} {
		if evaluate[bool](b, `(() => { try { `+attempt+`; return true } catch { return false } })()`) {
			t.Errorf("a script can do %s", attempt)
		}
	}
}
