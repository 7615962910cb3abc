package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

const storedKey = "pretend-otter-polishes-nine-green-kettles"

// addKey gives the key on standard input, and returns all that was printed.
func (w *world) addKey(code int, name, key string) string {
	w.Helper()
	p := &process{Cmd: exec.CommandContext(w.Context(), "sequester", "key", "add", name), w: w}
	p.Dir, p.Env, p.Stdin, p.Stdout, p.Stderr = w.repo.Dir, w.env, strings.NewReader(key), &p.stdout, &p.stderr
	w.must(p.Start())
	return p.exits(code) + p.stderr.String()
}

func (w *world) withoutProviderKeys() {
	w.env = slices.DeleteFunc(w.env, func(setting string) bool { return strings.Contains(setting, "_API_KEY=") })
}

func (w *world) wantLastKey(key string) {
	w.Helper()
	requests := w.provider.Requests()
	if sent := fmt.Sprint(requests[len(requests)-1].Header); !strings.Contains(sent, key+"]") {
		w.Errorf("the provider got %s, want %s", sent, key)
	}
}

func TestStoredKeyHoldsFromTheNextRequestAndIsNeverShown(t *testing.T) {
	w := newWorld(t)
	w.withoutProviderKeys()
	w.model(func(provider.Request) provider.Reply { return provider.Reply{Text: "good day"} })
	d := w.serve("")
	door := d.atDoor(d.pairAgent("helper", "model:*").token)
	door.asksModel(provider.Messages).wantsFinal("sequester key add anthropic")

	shown := w.addKey(0, "Anthropic", "\uFEFF"+storedKey+"\r\n")
	w.wantIn(shown, w.provider.URL)
	door.asksModel(provider.Messages).wants(http.StatusOK)
	w.wantLastKey(storedKey)
	door.asksModel(provider.Responses).wantsFinal("sequester key add openai")

	shown += w.run(0, "key", "list") + w.run(0, "key", "list", "--json") + w.run(0, "actors", "log") + d.stop()
	w.wantIn(shown, `"key_from": "stored"`, "OPENAI_API_KEY is not set")
	w.must(filepath.WalkDir(w.state, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(w.read(path)+shown, storedKey) {
			t.Errorf("the key is in %s, or was printed", path)
		}
		return err
	}))

	file := filepath.Join(t.TempDir(), "key")
	w.must(os.WriteFile(file, []byte(storedKey+"-anew\n"), 0o600))
	w.run(0, "key", "add", "anthropic", "--file", file)
	w.serve("")
	door.asksModel(provider.Messages).wants(http.StatusOK)
	w.wantLastKey(storedKey + "-anew")

	w.run(0, "key", "remove", "anthropic")
	door.asksModel(provider.Messages).wantsFinal("no usable key")
	w.run(2, "key", "remove", "anthropic")
	if log := w.run(0, "actors", "log", "--json"); strings.Count(log, `"key-added"`) != 2 || strings.Count(log, `"key-removed"`) != 1 {
		t.Errorf("the record is\n%s", log)
	}
}

func TestAnEditOfTheConfigSendsNoKeyElsewhere(t *testing.T) {
	w := newWorld(t)
	hello := func(provider.Request) provider.Reply { return provider.Reply{Text: "good day"} }
	w.model(hello)
	elsewhere := provider.Start(t, hello)
	d := w.serve("")
	door := d.atDoor(d.pairAgent("helper", "model:*").token)
	ask := func(name string) apiAnswer {
		return door.request("POST", "/model/"+name+"/v1/chat/completions", modelRequest(provider.Chat, false))
	}
	place := func(url, more string) {
		w.configure(fmt.Sprintf("providers: {local: {api: openai-chat, base_url: %q%s}}", url+"/v1", more))
	}

	place(w.provider.URL, "")
	ask("local").wants(http.StatusOK) // It needs no restart, and no key.
	place(elsewhere.URL, ", key_env: OPENAI_API_KEY")
	ask("local").wantsFinal("sequester key list")
	w.wantIn(w.run(0, "key", "list"), "has changed since the daemon began")

	place(w.provider.URL, "")
	w.addKey(0, "local", storedKey)
	ask("local").wants(http.StatusOK)
	w.wantLastKey(storedKey)
	place(elsewhere.URL, "")
	ask("local").wantsFinal("no usable key")
	w.wantIn(w.run(0, "key", "list"), "was stored for", w.provider.URL)
	if sent := elsewhere.Requests(); len(sent) > 0 {
		t.Errorf("the other server got %v", sent[0].Header)
	}

	w.configure("{}")
	w.wantIn(w.run(0, "key", "list"), "no longer has this provider")
	w.run(0, "key", "remove", "local")
}

func TestKeyAddRefusesWhatIsNoKeyAndRepeatsNone(t *testing.T) {
	w := newWorld(t)
	for key, why := range map[string]string{
		"\n": "blank", storedKey + "\nsecond": "second line", "sqa1." + storedKey: "actor's token", "sk-ant-oat" + storedKey: "login",
		strings.Repeat("k", 1<<20): "longer than",
	} {
		if said := w.addKey(2, "anthropic", key); !strings.Contains(said, why) || strings.Contains(said, storedKey) {
			t.Errorf("for %.40q: %s", key, said)
		}
	}
	for _, args := range [][]string{{"anthropic", storedKey}, {storedKey}, {"anthropic", "--file", storedKey}} {
		p := w.start(append([]string{"key", "add"}, args...)...)
		if said := p.exits(2) + p.stderr.String(); strings.Contains(said, storedKey) {
			t.Errorf("%v: %s", args, said)
		}
	}
	if listed := w.run(0, "key", "list") + w.run(0, "actors", "log", "--json"); strings.Contains(listed, "stored") || strings.Contains(listed, "key-added") {
		t.Errorf("a key was stored:\n%s", listed)
	}
}

func TestReviewTakesAStoredKeyOnlyWhenItHasNoOther(t *testing.T) {
	w := newWorld(t)
	w.addKey(0, "anthropic", storedKey)
	w.authorizes()
	w.wantLastKey(madeUpKey)

	w.withoutProviderKeys()
	w.commit("add.py", "def add(a, b):\n    return b + a\n")
	w.authorizes()
	w.wantLastKey(storedKey)
}

func TestAssignmentPinsAStoredKey(t *testing.T) {
	w := newWorld(t)
	w.withoutProviderKeys()
	w.addKey(0, "anthropic", storedKey)
	w.serve("host: builtin") // It needs no restart for the new key.
	digest := w.assign(w.draft())
	w.addKey(0, "anthropic", storedKey+"-anew")
	w.startReview("--assignment", digest).concludes(3, "incomplete", "account_changed")
	w.wantRequests(0)

	w.authorizes("--assignment", w.assign(w.draft()))
	w.wantLastKey(storedKey + "-anew")
}
