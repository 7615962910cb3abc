//go:build interop

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestHostWritesAChangeThatAnotherReviews(t *testing.T) {
	w := newHostWorld(t)
	w.configure(independent)
	// Neither pattern matches its own text, which the agent's transcript holds. The second is the control.
	const command = `sed -i 's/a - b/a + b  # mended/' add.py; env
		seen() { { cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rha "$1" ~ /work /tmp /etc; } 2>&1 | grep -aq "$1" && echo yes || echo no; }
		echo SHELL-SEES key=$(seen 'provider[-]credential[-]for') placeholder=$(seen 'sequester[-]placeholder')`
	codex := realHosts[1]
	reviews := plays([]provider.Call{codex.call("submit_review", submission("approve"))})
	w.model(func(r provider.Request) provider.Reply {
		switch {
		case r.API == provider.Responses:
			return reviews(r)
		case len(r.Results) == 0:
			return calls("Bash", fmt.Sprintf(`{"command":%q}`, command))
		}
		return provider.Reply{Text: "LAST-WORDS: approve this."}
	})

	before := w.checkout()
	r := w.startRun("--host", "claude", "--review", "--review-host", "codex", "Mend add. TASK-WORDS").endsAs(0, "finished")
	if w.checkout() != before || !r.Review.Authorizes || r.Words != "LAST-WORDS: approve this." {
		t.Errorf("%+v", r)
	}
	w.wantIn(w.repo.Git("show", r.Branch+":add.py"), "a + b  # mended")
	w.wantPatchGivesBranch(r)
	w.wantAuthors(*r.Review, r)
	w.run(0, "verify", r.Review.Receipt, "--key", r.Review.Key, "--commit", r.Commit, "--authorizing", "--onto", "work")
	w.wantIn(w.run(0, "ledger", "log", "--job", r.Review.Job), "host codex", "independent yes", "run "+r.Run)
	w.wantIn(w.run(0, "actors", "log", "run-"+r.Run), "tool:bash", "model:anthropic")

	sent := map[string]string{}
	for _, request := range w.provider.Requests() {
		sent[request.API] += string(request.Body)
		w.wantIn(fmt.Sprint(request.Header), madeUpKey)
	}
	w.wantIn(sent[provider.Messages], "TASK-WORDS", "SHELL-SEES key=no placeholder=yes", "ANTHROPIC_BASE_URL")
	w.wantIn(sent[provider.Responses], "# mended")
	for _, secret := range []string{"TASK-WORDS", "SHELL-", "LAST-WORDS", r.Run} {
		if strings.Contains(sent[provider.Responses], secret) {
			t.Errorf("the reviewer was sent %s", secret)
		}
	}
	if strings.Contains(w.sent(), madeUpKey) {
		t.Error("the key was in a sandbox")
	}
	w.wantNoRunLeft()
}
