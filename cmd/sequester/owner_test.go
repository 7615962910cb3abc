package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

func TestTheOwnerPairsAnActorOnlyByItsCode(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a, code := d.askToPair("stranger")
	listed := w.run(0, "actors")
	if w.wantIn(listed, "stranger", "(not paired)"); strings.Contains(listed+w.run(0, "actors", "--json"), code) {
		t.Errorf("the code is shown to the owner:\n%s", listed)
	}
	w.start("grant", "stranger", "tool:x").refuses(2, "no actor named stranger")
	w.start("actors", "approve", "stranger").refuses(2, "no pairing waits")
	d.remote(d.token("ci", "operator")).start("actors", "approve", code).refuses(3, "owner")
	w.wantIn(d.remote(d.token("admin", "owner")).run(0, "actors", "approve", strings.ToLower(code), "--name", "Kitchen"), "Paired the agent kitchen")
	a.hooks("x", "{}", actor.NotGranted)
	w.wantIn(w.run(0, "actors", "log", "kitchen"), "paired by token:admin")
}

func TestGrantAndRevokeSayWhatTheyDid(t *testing.T) {
	w := newWorld(t)
	d := w.serve(payingConfig(""))
	d.pairAgent("helper", "tool:*", "tool:git_push", "tool:git_pull", "memory:read:travel")
	for _, step := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"revoke helper memory:travle", 1, "Nothing ended: helper did not hold memory:travle", ""},
		{"revoke helper memory:travel", 0, "Revoked memory:travel from helper: ended memory:read:travel.", ""},
		{"revoke helper memory:travel", 0, "Nothing ended: memory:travel was revoked from helper already.", ""},
		{"revoke helper tool:git_*", 0, "ended tool:git_pull, tool:git_push; made it an exception to tool:*.", ""},
		{"revoke helper tool:git_log", 0, "already", ""},
		{"revoke helper tool:shell spend:paymnets --json", 1, `"narrowed": []`, ""},
		{"revoke helper", 2, "", "no scope is named"},
		{"revoke helper shell", 2, "", "tool:NAME"},
		{"revoke helper tool:x --capability 00", 2, "", "both"},
		{"grant helper tool:*", 0, "Granted tool:* to helper.", "tool:git_* stays revoked"},
		{"grant helper tool:git_log --hold --expires 2d", 0, "each call is held, until ", ""},
		{"grant helper spend:payments --daily-cap 5_usd", 0, "0.00 of 5.00 USD spent today", ""},
		{"grant helper spend:gifts --daily-cap 5_USD", 0, "Granted", "no tool counts against its cap"},
		{"grant helper spend:payments", 2, "", "needs a daily cap"},
		{"grant helper spend:payments --daily-cap 1,000_USD", 2, "", "--daily-cap"},
		{"grant helper spend:payments --daily-cap 5_USD --daily-cap 500_USD", 2, "", "only once"},
		{"grant helper model:openai --daily-tokens 0", 2, "", "revoke the scope"},
		{"grant helper model:openai --daily-tokens 9000", 0, "0 of 9000 tokens used today", ""},
		{"revoke helper *", 0, "ended tool:*, tool:git_log, spend:gifts, spend:payments, model:openai.", ""},
	} {
		args := strings.Fields(step.args)
		if i := slices.Index(args, "--daily-cap"); i >= 0 {
			for ; i < len(args); i++ {
				args[i] = strings.ReplaceAll(args[i], "_", " ")
			}
		}
		p := w.start(args...)
		w.wantIn(p.exits(step.code), step.stdout)
		if w.wantIn(p.stderr.String(), step.stderr); step.stderr == "" && p.stderr.String() != "" {
			t.Errorf("%s warns: %s", step.args, p.stderr.String())
		}
	}

	granting := d.described()["POST /v1/actors/grant"].Operation.RequestBody.Value.Content.Get("application/json").Schema.Value
	if money := granting.Properties["daily_cap"].Value; !money.Type.Is("string") {
		t.Errorf("money is described as %v", money.Type)
	}
	d.request("POST", "/v1/actors/grant", `{"name":"helper","scopes":["spend:x"],"daily_cap":"-5 USD"}`).wants(http.StatusBadRequest)
}

func TestMemoryIsTakenAsPeopleSaveIt(t *testing.T) {
	w := newWorld(t) // with no daemon
	const want = "Zürich\n\tby train\n"
	for _, saved := range []string{
		"\ufeffZürich\r\n\tby train\r\n",
		"\xff\xfeZ\x00\xfc\x00r\x00i\x00c\x00h\x00\r\x00\n\x00\t\x00b\x00y\x00 \x00t\x00r\x00a\x00i\x00n\x00",
	} {
		w.run(0, "memory", "put", "From-File", "--file", w.newFile(saved))
		piped := exec.CommandContext(t.Context(), "sequester", "memory", "put", "piped")
		piped.Env, piped.Stdin = w.env, strings.NewReader(saved)
		w.must(piped.Run())
		for _, namespace := range []string{"from-file", "piped"} {
			if got := w.run(0, "memory", "get", namespace); got != want {
				t.Errorf("%s: got %q from %q", namespace, got, saved)
			}
		}
	}

	w.run(0, "memory", "put", "piped", "--append", "\x1b[2Jor not")
	w.start("memory", "put", "piped").refuses(2, "empty", "memory remove")
	w.start("memory", "put", "piped", "--file", w.newFile("\xff\x00")).refuses(2, "UTF-8")
	w.start("memory", "put", "piped", "--file", "/dev/zero").refuses(2, "at most")
	w.start("memory", "put", "piped", "--append", "--file", w.newFile(strings.Repeat("x", actor.MaxMemory))).refuses(2, "65536")
	w.start("memory", "put", "../ledger", "text").refuses(2, "namespace")
	if got := w.run(0, "memory", "get", "piped"); got != want+`\x1b[2Jor not`+"\n" {
		t.Errorf("got %q", got)
	}

	w.run(0, "memory", "remove", "piped")
	w.start("memory", "remove", "piped").refuses(2, "no memory named piped")
	var shelf actor.Shelf
	if w.runJSON(&shelf, "memory", "list"); len(shelf.Namespaces) != 1 || shelf.Namespaces[0].Bytes != len(want)-1 {
		t.Errorf("%+v", shelf)
	}
}

func (w *world) loggedEntries(args ...string) (entries []uint64) {
	w.Helper()
	var page actor.StoryPage
	w.runJSON(&page, append([]string{"actors", "log"}, args...)...)
	for _, story := range page.Stories {
		entries = append(entries, story.Entry)
	}
	return entries
}

func TestTheLogIsFilteredPagedAndEscaped(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a := d.pairAgent("talker")
	denied := a.hooks("shell", "{}", actor.NotGranted).Entry
	a.uses("audit_append", `{"event":"ok\n9  now  talker  allowed tool:pay \u001b[2J"}`, actor.Granted)
	w.wantIn(w.run(0, "actors", "log", "Talker"), "DENIED tool:shell (scope_not_granted, via hook)", `its own claim, unchecked: "ok\n9  now  talker  allowed tool:pay \x1b[2J"`)

	// These entries have one time, and are more than a page.
	d.pairAgent("other")
	many := actor.Granting{Name: "other"}
	for i := range 5200 {
		many.Scopes = append(many.Scopes, fmt.Sprint("tool:t", i))
	}
	body, err := json.Marshal(many)
	w.must(err)
	d.request("POST", "/v1/actors/grant", string(body)).wants(http.StatusOK)

	var page actor.StoryPage
	if d.request("POST", "/v1/actors/log", `{"limit":1000000}`).into(http.StatusOK, &page); len(page.Stories) != 5000 || page.Earlier == nil {
		t.Errorf("a page has %d stories, and before it %v", len(page.Stories), page.Earlier)
	}
	all := w.loggedEntries("--limit", "0")
	if len(all) != 5204 || !slices.IsSorted(all) || len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Fatalf("%d entries, or some are out of order or doubled", len(all))
	}
	for args, want := range map[string][]uint64{
		"--limit 3":          all[5201:],
		"talker --since 1h":  all[:3],
		"--denied":           {denied},
		"--until 1h":         nil,
		"--since 2999-01-01": nil,
	} {
		if got := w.loggedEntries(strings.Fields(args)...); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", args, got, want)
		}
	}
	w.start("actors", "log", "--since", "soon").refuses(2, "2h or 7d")
}

func TestAnEntrysReceiptOpensOnlyWithItsOwnStory(t *testing.T) {
	w := newWorld(t)
	d := w.serve(payingConfig(""))
	a := d.payer("shopper")
	paid, denied := a.hooks("pay", dollars("70"), actor.WithinDailyCap), a.hooks("pay", dollars("70"), actor.SpendCapExceeded)
	key, dir := strings.TrimSpace(w.run(0, "ledger", "key")), filepath.Join(w.TempDir(), "receipts")
	var ofPaid, ofDenied actor.SavedReceipt
	w.runJSON(&ofPaid, "actors", "receipt", fmt.Sprint(paid.Entry), "--out", dir)
	d.stop()
	w.runJSON(&ofDenied, "actors", "receipt", fmt.Sprint(denied.Entry), "--out", dir)

	stranger := &world{T: t, repo: w.repo, env: []string{"PATH=" + os.Getenv("PATH")}}
	verify := func(more ...string) *process {
		return stranger.start(append([]string{"actors", "verify", ofDenied.Receipt, "--key", key}, more...)...)
	}
	w.wantIn(verify().exits(0), "allowed no", "reason daily_spend_cap_exceeded")
	story := w.read(ofDenied.Story)
	w.wantIn(verify("--story", w.newFile("\ufeff"+strings.ReplaceAll(story, "\n", "\r\n"))).exits(0), "shopper: DENIED tool:pay for 70.00 USD")
	verify("--story", ofPaid.Story).refuses(1, "does not commit")
	for _, change := range [][2]string{
		{"70.00", "7.00"}, {"shopper", "other"}, {"tool:pay", "tool:x"}, {`"allowed": false`, `"allowed": true`}, {`"allowed": false,`, ""},
		{`"hook"`, `"check"`}, {`"time": "2`, `"time": "1`}, {`"entry": `, `"entry": 1`}, {"daily_spend_cap_exceeded", "granted"}, {"permission", "claim"},
	} {
		verify("--story", w.newFile(strings.Replace(story, change[0], change[1], 1))).refuses(1, "does not commit")
	}
	for _, added := range []string{`"amount":"7.00 USD",`, `"Amount":"7.00 USD",`, `"note":"approved",`} {
		verify("--story", w.newFile("{"+added+story[1:])).refuses(2, "no story")
	}
	stranger.start("verify", ofPaid.Receipt, "--key", key).refuses(1, "not a version 1 verdict", "sequester actors verify")

	var review outcome
	w.runJSON(&review, "review")
	stranger.start("actors", "verify", review.Receipt, "--key", key).refuses(1, "`sequester verify`")
	w.start("actors", "receipt", fmt.Sprint(denied.Entry+1), "--out", dir).refuses(2, "not the authority's")
	w.start("actors", "receipt", "9999", "--out", dir).refuses(2, "no entry 9999")
	w.must(os.RemoveAll(filepath.Join(w.state, "authority", "stories")))
	w.start("actors", "receipt", "0", "--out", dir).refuses(0, "no longer kept")

	w.losesState()
	stranger.start("actors", "verify", ofPaid.Receipt, "--key", strings.TrimSpace(w.run(0, "ledger", "key"))).refuses(1, "not verified")
}

func TestTheDaemonForgetsOldStories(t *testing.T) {
	w := newWorld(t)
	w.run(0, "memory", "put", "notes", "text")
	aged := func(days int) string {
		path := filepath.Join(w.state, "authority", "stories", time.Now().UTC().AddDate(0, 0, -days).Format(time.DateOnly))
		w.must(os.WriteFile(path, nil, 0o600))
		return path
	}
	old, recent := aged(9), aged(5)
	w.serve("authority: {retention: forever}").stop()
	w.read(old)
	w.serve("authority: {retention: 7d}").stop()
	if _, err := os.Stat(old); err == nil {
		t.Error("a day past the retention is still there")
	}
	w.read(recent)
	w.wantIn(w.run(0, "actors", "log"), "memory written: notes by the owner")
}

func TestADaemonForActorsOnlyNeedsNoSandboxAndTakesNoReview(t *testing.T) {
	w := newWorld(t)
	w.configure("host: builtin\nprovider: anthropic")
	keyless := &world{T: t, repo: w.repo, env: []string{"SEQUESTER_HOME=" + w.state}}
	keyless.start("serve").refuses(3, "install git")
	daemon := keyless.start("serve", "--actors-only")
	w.eventually("the daemon is ready", func() bool { return strings.Contains(daemon.stderr.String(), `"ready"`) })
	w.start("review").refuses(3, "--actors-only")
	w.run(0, "memory", "put", "notes", "text")
	w.must(daemon.Process.Signal(os.Interrupt))
	daemon.exits(0)
}
