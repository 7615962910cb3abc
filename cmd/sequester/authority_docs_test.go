package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/actor"
)

// authorityManual returns what docs/authority.md has between the first from and the next to.
func authorityManual(t *testing.T, from, to string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/authority.md")
	_, rest, _ := strings.Cut(string(page), from)
	text, _, found := strings.Cut(rest, to)
	if err != nil || !found || text == "" {
		t.Fatalf("the manual has nothing after %q: %v", from, err)
	}
	return text
}

// quotedIn returns the code spans of a text.
func quotedIn(text string) (spans []string) {
	for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(text, -1) {
		spans = append(spans, match[1])
	}
	return spans
}

func TestTheManualsExamplesDoWhatItSays(t *testing.T) {
	w := newWorld(t)
	w.must(os.WriteFile(filepath.Join(w.state, "rules.cedar"), []byte(authorityManual(t, "```cedar\n", "```")), 0o600))
	w.configure(authorityManual(t, "```yaml\n", "```"))
	d := w.serve("")

	a := d.pairAgent("a")
	for row := range strings.Lines(authorityManual(t, "| After | `git_log` | `git_push` | `bash` |\n|---|---|---|---|\n", "\n\n")) {
		cells := quotedIn(row)
		w.run(0, strings.Fields(strings.ReplaceAll(cells[0], "'", ""))...)
		for i, tool := range []string{"git_log", "git_push", "bash"} {
			a.hooks(tool, "{}", actor.Reason(cells[i+1]))
		}
	}

	claude := d.pairAgent("claude", "tool:*", "memory:notes")
	w.run(0, "grant", "claude", "spend:payments", "--daily-cap", "500 USD")
	for row := range strings.Lines(authorityManual(t, "under a cap of 500 USD | Reason |\n|---|---|\n", "\n\n")) {
		cells := quotedIn(row)
		claude.hooks("pay", cells[0], actor.Reason(cells[1]))
	}
	if charged := claude.hooks("checkout", `{"order":{"cents":1250}}`, actor.WithinDailyCap).Charged; charged.String() != "12.50 USD" {
		t.Errorf("1250 cents are %v", charged)
	}

	claude.hooks("Bash", `{"command":"git push origin main"}`, actor.Granted)
	w.wantIn(claude.hooks("Bash", `{"command":"git push origin --force"}`, actor.Forbidden).Explanation, "mine to make")
	claude.hooks("mcp__shop__pay", `{"amount":100,"currency":"USD","to":"hotel"}`, actor.WithinDailyCap)
	claude.hooks("mcp__shop__pay", `{"amount":200,"currency":"USD","to":"casino"}`, actor.Forbidden)
	claude.hooks("mcp__shop__pay", dollars("5"), actor.Forbidden)
	id, ends := claude.paysHeld(d, dollars("100.01"))
	w.run(0, "approvals", "approve", id)
	ends(actor.OwnerApproved)
	claude.uses("memory_put", `{"namespace":"notes","content":"BEGIN PRIVATE KEY"}`, actor.Forbidden)
	claude.uses("memory_put", `{"namespace":"notes","content":"likes tea"}`, actor.Granted)
	w.wantIn(w.run(0, "memory", "get", "notes"), "likes tea")
}
