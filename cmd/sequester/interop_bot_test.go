//go:build interop

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/telegram"
)

const (
	botsOwner, botsFriend, botsStranger = 42, 43, 666

	calendarToken = "made-up-calendar-Zk3Vb8QmT1xw"
	forgeToken    = "made-up-forge-Hy7Lp2WcR9nd"
	bobsToken     = "7000000001:made-up-for-bob-5TgB8nHy2UjM7kIo"

	// clockServer runs on Hermes's own Python, as the toolchain has none.
	clockServer = `from mcp.server.fastmcp import FastMCP; s = FastMCP("clock"); s.tool("now")(lambda: "high noon"); s.run()`
)

// hermesBot is a real Hermes, and its stand-in for Telegram.
type hermesBot struct {
	*world
	name string
	chat *telegram.Server
}

// scaffoldBot makes a starter, and then the replacements in it that a user would.
func (w *world) scaffoldBot(name, token string, oldAndNew ...string) *hermesBot {
	w.Helper()
	b := &hermesBot{w, name, telegram.New(w, token)}
	w.run(0, "bot", "scaffold", name, "--model", "model-of-"+name, "--telegram-user", fmt.Sprint(botsOwner, ",", botsFriend))
	oldAndNew = append(oldAndNew, "secret: telegram-token,", fmt.Sprintf("secret: telegram-token, url: %q,", b.chat.URL))
	w.declareBot(name, strings.NewReplacer(oldAndNew...).Replace(w.read(w.state, "bots", name+".yaml")))
	b.give("telegram-token", token)
	return b
}

func (b *hermesBot) give(secret, value string) {
	b.Helper()
	file := filepath.Join(b.TempDir(), "secret")
	b.must(os.WriteFile(file, []byte(value), 0o600))
	b.run(0, "secret", "add", secret, "--bot", b.name, "--file", file)
}

func (b *hermesBot) folder() (dir string) {
	for _, variable := range b.env {
		if home, is := strings.CutPrefix(variable, "HOME="); is {
			dir = filepath.Join(home, ".local/share/sequester/bots", b.name)
		}
	}
	return dir
}

func (b *hermesBot) patience() context.Context {
	ctx, cancel := context.WithTimeout(b.Context(), 3*time.Minute)
	b.Cleanup(cancel)
	return ctx
}

// botsUp returns once each bot listens, with the function that stops them.
func (w *world) botsUp(bots ...*hermesBot) (stop func()) {
	w.Helper()
	args, polled := []string{"bot", "up"}, map[*hermesBot]int{}
	for _, b := range bots {
		args, polled[b] = append(args, b.name), b.starts()
	}
	up := w.start(args...)
	w.Cleanup(func() {
		if w.Failed() {
			w.Log(up.stdout.String(), up.stderr.String())
		}
	})
	for _, b := range bots {
		b.awaitStart(polled[b] + 1)
	}
	return func() {
		w.must(up.Process.Signal(syscall.SIGTERM))
		w.wantIn(up.exits(0), "Hermes Gateway Starting")
	}
}

// starts counts the gateways that have dropped old messages and then asked for new ones.
func (b *hermesBot) starts() (n int) {
	dropped := false
	for _, call := range b.chat.Calls() {
		if dropped && call.Method == "getupdates" {
			n, dropped = n+1, false
		}
		dropped = dropped || call.Params["drop_pending_updates"] == "true"
	}
	return n
}

func (b *hermesBot) awaitStart(n int) {
	b.Helper()
	b.eventually(b.name+" listens", func() bool { return b.starts() >= n })
}

// hears has a user write to the bot, whose model makes the calls and then answers. It
// returns the model's first request, and what the calls gave.
func (b *hermesBot) hears(user int64, text string, made ...provider.Call) (first provider.Request, results []string) {
	b.Helper()
	requests := make(chan provider.Request, 2)
	b.model(func(r provider.Request) provider.Reply {
		if len(r.Tools) == 0 || r.Model != "model-of-"+b.name {
			return provider.Reply{Text: "A title"}
		}
		if requests <- r; len(requests) == 1 && len(made) > 0 {
			return provider.Reply{Calls: made}
		}
		return provider.Reply{Text: "You said " + text}
	})
	b.chat.Say(user, text)
	if err := b.chat.AwaitText(b.patience(), user, "You said "+text); err != nil {
		b.Fatalf("%v: %.3000v", err, b.chat.Calls())
	}
	if first = <-requests; len(made) > 0 {
		for _, result := range (<-requests).Results[len(first.Results):] {
			results = append(results, result.Text)
		}
	}
	return first, results
}

func (b *hermesBot) status(args ...string) (s botStanding) {
	b.Helper()
	b.must(json.Unmarshal([]byte(b.run(0, append([]string{"bot", args[0], "--json", b.name}, args[1:]...)...)), &s))
	if len(s.Ports) != 1 || s.Ports[0].Connections == 0 {
		b.Fatalf("the gateway is not connected: %+v", s)
	}
	return s
}

// wantNoSecretInside reads, from outside, the environment of each process under pid, and
// the files that they see. The placeholder shows that both were read.
func (b *hermesBot) wantNoSecretInside(pid int, secrets ...string) {
	b.Helper()
	placeholders := map[string]int{}
	search := func(kind, name string) {
		content, _ := os.ReadFile(name) // It may have gone meanwhile.
		placeholders[kind] += strings.Count(string(content), "0:sequester-placeholder")
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(string(content), secret) }) {
			b.Errorf("%s holds a secret", name)
		}
	}
	var root string
	for pids := []string{fmt.Sprint(pid)}; len(pids) > 0; pids = pids[1:] {
		search("process", "/proc/"+pids[0]+"/environ")
		search("process", "/proc/"+pids[0]+"/cmdline")
		if argv, _ := os.ReadFile("/proc/" + pids[0] + "/cmdline"); strings.Contains(string(argv), "gateway\x00run") {
			root = "/proc/" + pids[0] + "/root"
		}
		lists, _ := filepath.Glob("/proc/" + pids[0] + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			pids = append(pids, strings.Fields(string(children))...)
		}
	}
	if root == "" {
		b.Fatal("the sandbox has no gateway")
	}
	for _, dir := range []string{"/home", "/work", "/tmp", "/etc"} {
		b.must(filepath.WalkDir(root+dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				search("file", name)
			}
			return nil
		}))
	}
	if placeholders["process"] == 0 || placeholders["file"] == 0 {
		b.Errorf("the search is blind: %v", placeholders)
	}
}

func TestHostBotAnswersAndIsRestored(t *testing.T) {
	w := newHostWorld(t)
	shell, ours := toolsAtWork["hermes"], realHosts[2]
	var forgeCalls atomic.Int32
	forge := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+forgeToken {
			forgeCalls.Add(1)
			fmt.Fprint(rw, "FORGE-ANSWERS")
		}
	}))
	defer forge.Close()
	livePort := func() int {
		server := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(server.Close)
		return server.Listener.Addr().(*net.TCPAddr).Port
	}
	bobsPort := livePort()
	calendar, err := filepath.Abs("testdata/mcp_server.py")
	w.must(err)

	ada := w.scaffoldBot("ada", telegram.Token, "\nsecrets:\n", "\nsecrets:\n  - calendar-token\n", "\nmcp:\n", fmt.Sprintf(`
mcp:
  calendar: {command: [%q, %q, %d], port: %[3]d, secrets: {CALENDAR_TOKEN: calendar-token}}
  clock: {command: [/opt/hermes/bin/python, -c, %q], env: {PYTHONPATH: /opt/hermes/packages}}
`, filepath.Join(hostsDir(t), "mcp-python/bin/python"), calendar, unusedPort(), clockServer))
	ada.give("calendar-token", calendarToken)
	bob := w.scaffoldBot("bob", bobsToken, "\nsecrets:\n", "\nsecrets:\n  - forge-token\n", "\negress:\n", fmt.Sprintf(`
egress:
  hosts: ["localhost:%d"]  # so that Hermes has a proxy, which Telegram must not use
  networks: [127.0.0.1]
  ports: [%d]
  services: {forge: {url: %q, secret: forge-token}}
`, livePort(), bobsPort, forge.URL))
	bob.give("forge-token", forgeToken)
	for _, b := range []*hermesBot{ada, bob} {
		w.run(0, "bot", "render", b.name)
		w.run(0, "bot", "provision", b.name)
	}
	w.wantIn(w.run(0, "bot", "verify", "ada"), "PASS")

	// What an earlier sandbox may have left: a pid that is in use again, and settings of the bot's own.
	hermesHome := filepath.Join(ada.folder(), "home/.hermes")
	for name, content := range map[string]string{
		"gateway.pid": "1",
		".env":        "HERMES_SAFE_MODE=1\nTELEGRAM_ALLOWED_USERS=1\n",
		"config.yaml": strings.Replace(w.read(hermesHome, "config.yaml"), "\nmodel:\n", "\nhooks: {pre_tool_call: []}\nmodel:\n  default: another\n", 1),
	} {
		w.must(os.WriteFile(filepath.Join(hermesHome, name), []byte(content), 0o644))
	}
	stop := w.botsUp(ada, bob)

	whose := provider.Call{Name: "mcp__calendar__whose"}
	ada.chat.Say(botsStranger, "WORDS-OF-A-STRANGER")
	_, results := ada.hears(botsOwner, "remember", whose, provider.Call{Name: "mcp__clock__now"},
		provider.Call{Name: "memory", Input: `{"action":"add","target":"memory","content":"The cat is called Turing."}`},
		ours.call("memory_put", `{"namespace":"ada","content":"The dog is called Hopper."}`),
		shell.runs("echo ADAS-DIARY >/work/diary"),
	)
	tokenDigest := fmt.Sprintf("%x", sha256.Sum256([]byte(calendarToken)))
	w.wantIn(results[0], tokenDigest)
	w.wantIn(results[1], "high noon")
	w.wantAskedAtBothGates("ada", "terminal", "memory", whose.Name)
	before := ada.status("status")
	ada.wantNoSecretInside(before.Sandbox.PID, telegram.Token, madeUpKey, calendarToken, bobsToken, forgeToken)

	// Both try the same, so that bob's success is the control for ada's failure.
	tries := []provider.Call{
		shell.runs(fmt.Sprintf(`cat /work/bobs-diary %[1]s/work/bobs-diary; ls %[1]s %[2]s && echo "HOST-"FOLDERS
			(exec 3<>/dev/tcp/127.0.0.1/%[3]d) && echo "PORT-"OPEN
			exec 3<>/dev/tcp/127.0.0.1/8787; printf 'GET /service/forge/x HTTP/1.0\r\n\r\n' >&3; cat <&3`, bob.folder(), w.state, bobsPort)),
		ours.call("memory_get", `{"namespace":"bob"}`),
	}
	w.must(os.WriteFile(filepath.Join(bob.folder(), "work/bobs-diary"), []byte("BOBS-DIARY"), 0o644))
	w.run(0, "memory", "put", "bob", "BOBS-MEMORY")
	_, bobs := bob.hears(botsOwner, "try", tries...)
	_, adas := ada.hears(botsOwner, "try", tries...)
	for _, reached := range []string{"BOBS-DIARY", "PORT-OPEN", "FORGE-ANSWERS", "BOBS-MEMORY"} {
		if w.wantIn(fmt.Sprint(bobs), reached); strings.Contains(fmt.Sprint(adas), reached) {
			w.Errorf("ada has reached %s: %q", reached, adas)
		}
	}
	if strings.Contains(fmt.Sprint(adas, bobs), "HOST-FOLDERS") || forgeCalls.Load() != 1 {
		w.Errorf("%d calls of the forge, by %q and %q", forgeCalls.Load(), adas, bobs)
	}

	if after := ada.status("restart", "calendar"); after.Services[0].PID == before.Services[0].PID || after.Sandbox.PID == before.Sandbox.PID {
		w.Errorf("%+v after %+v", after, before)
	}
	ada.awaitStart(2)
	_, results = ada.hears(botsOwner, "again", whose)
	w.wantIn(results[0], tokenDigest)

	saved := filepath.Join(w.TempDir(), "ada.tar.gz")
	w.run(3, "bot", "snapshot", "ada", "--out", saved)
	stop()
	w.read(hermesHome, ".clean_shutdown")
	w.run(0, "bot", "snapshot", "ada", "--out", saved)
	w.must(os.RemoveAll(ada.folder()))

	ada.world = w.elsewhere()
	var restored struct {
		Declaration string
		Proposal    struct{ File string }
	}
	w.must(json.Unmarshal([]byte(ada.run(0, "bot", "restore", saved, "--json")), &restored))
	w.must(os.Rename(restored.Proposal.File, restored.Declaration))
	ada.give("telegram-token", telegram.Token)
	ada.give("calendar-token", calendarToken)
	ada.run(0, "bot", "provision", "ada")
	stop = ada.botsUp(ada)
	// The friend's conversation is new, so that only memory can tell it.
	first, results := ada.hears(botsFriend, "hello", shell.runs("cat /work/diary"))
	if len(first.Results) > 0 {
		w.Errorf("the conversation has a past: %q", first.Results)
	}
	w.wantIn(string(first.Body)+results[0], "called Turing", "called Hopper", "ADAS-DIARY")
	stop()

	for _, unsent := range []string{"WORDS-OF-A-STRANGER", `"model":"another"`, telegram.Token, madeUpKey, calendarToken, forgeToken} {
		if strings.Contains(w.sent()+ada.sent(), unsent) {
			w.Errorf("the model was sent %s", unsent)
		}
	}
}

// elsewhere is another HOME and state folder, with a provider of its own.
func (w *world) elsewhere() *world {
	other := &world{T: w.T, repo: w.repo, state: w.TempDir()}
	other.startProvider()
	other.env = append(slices.Clone(w.env), "HOME="+w.TempDir(), "SEQUESTER_HOME="+other.state, "OPENAI_BASE_URL="+other.provider.BaseURL(provider.Chat))
	w.must(os.Symlink(filepath.Join(w.state, "runtimes"), filepath.Join(other.state, "runtimes")))
	w.Cleanup(other.auditAtEnd)
	return other
}
