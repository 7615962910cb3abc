package workshop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/vault"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/probes"
)

const madeUpKey = "sk-made-up-0123456789abcdef"

func TestMain(m *testing.M) {
	isolation.Main(map[string]isolation.Task{probes.TaskName: probes.Task, "post": post, "converse": converse})
	m.Run()
}

// post runs in the sandbox. Its input is a path, a space and a body.
func post(ctx context.Context, input []byte) ([]byte, error) {
	path, body, _ := strings.Cut(string(input), " ")
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+isolation.DoorAddress+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return fmt.Appendf(nil, "%d %s", response.StatusCode, must(io.ReadAll(response.Body))), nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type yard struct {
	*Keeper
	t        *testing.T
	journal  *journal.Journal
	provider *provider.Server
	plan     Plan
}

func newYard(t *testing.T) *yard {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	y := &yard{t: t, journal: must(journal.Open(t.Context(), home.State(dir), nil))}
	t.Cleanup(func() { _ = y.journal.Close() })
	y.provider = provider.Start(t, func(provider.Request) provider.Reply {
		return provider.Reply{Text: "hello", Usage: provider.Usage{Input: 900, Output: 100}}
	})
	key := filepath.Join(dir, "key")
	must(0, os.WriteFile(key, []byte(madeUpKey), 0o600))
	policy := &actor.Policy{HoldTimeout: time.Minute}
	y.Keeper = &Keeper{
		Authority: must(authority.Open(authority.Options{
			Log: y.journal.ForAuthority(), Vault: must(vault.Open(dir, "")), Dir: dir, Logger: log,
			Policy: func() (*actor.Policy, error) { return policy, nil },
		})),
		FindProvider: func(string) (broker.Upstream, broker.KeySource, error) {
			return broker.Upstream{API: broker.Chat, BaseURL: y.provider.BaseURL(provider.Chat)}, broker.KeySource{File: key}, nil
		},
		Tools: authority.NewTools("test"), Log: log,
	}
	must(y.Authority.Enrol("owner", "bot"))
	must(y.Authority.Grant("owner", "bot", []string{"model:*", "tool:bash"}, actor.Terms{}))
	y.plan = Plan{
		Actor: "bot", Purpose: actor.ForBot, Boundary: isolation.Boundary{Writable: true}, Probes: probes.Options{ScratchDir: dir},
		Host: adapters.Lookup("claude"), Provider: "mine", Model: "small",
	}
	return y
}

func (y *yard) open() *Workshop {
	w := must(y.Open(y.t.Context(), y.plan))
	y.t.Cleanup(func() { must(0, w.Close()) })
	return w
}

func (y *yard) knock(w *Workshop, path, body, want string) {
	y.t.Helper()
	if got := string(must(w.Call(y.t.Context(), "post", []byte(path+" "+body)))); !strings.Contains(got, want) {
		y.t.Errorf("%s: got %q, want %q", path, got, want)
	}
}

// told lists the outcomes of the entries about sandboxes and decisions.
func (y *yard) told() (outcomes []string) {
	for story, err := range y.Authority.Stories(time.Time{}) {
		if must(0, err); story.Type == "sandbox" || story.Type == "permission" {
			outcomes = append(outcomes, story.Outcome)
		}
	}
	return outcomes
}

func chat(model string) string {
	return `{"model":"` + model + `","max_tokens":1000,"messages":[{"role":"user","content":"hi"}]}`
}

func toolEvent(tool string) string {
	return string(must(json.Marshal(map[string]any{"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": map[string]any{}, "tool_use_id": "1"})))
}

const (
	completions = "/model/mine/v1/chat/completions"
	askWhoAmI   = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"identity_whoami","arguments":{}}}`
)

func TestWhoeverKnocksIsTheActor(t *testing.T) {
	y := newYard(t)
	w := y.open()
	y.knock(w, completions, chat("small"), "hello")
	y.knock(w, completions, chat("large"), "only the model small")
	y.knock(w, "/model/other/v1/chat/completions", chat("small"), "only the provider mine")
	if sent := y.provider.Requests(); len(sent) != 1 || sent[0].Header.Get("Authorization") != "Bearer "+madeUpKey {
		t.Errorf("the provider got %+v", sent)
	}
	y.knock(w, actor.MCPRoute, askWhoAmI, `"name":"bot"`)
	y.knock(w, actor.MCPRoute, "["+askWhoAmI+"]", "400")
	y.knock(w, review.HookRoute, toolEvent("Bash"), "200 0\x00")
	y.knock(w, review.HookRoute, toolEvent("Write"), "scope_not_granted")
	y.knock(w, review.HookRoute, "rubbish", "denied")
	y.knock(w, review.HookRoute, strings.Repeat(" ", maxEvent+1), "413")
	for _, owners := range []string{"/v1/pairings", "/v1/jobs", "/v1/actors/grant"} {
		y.knock(w, owners, "{}", "404")
	}

	if must(y.Authority.Remove("owner", "bot")); !w.Evicted() {
		t.Error("a removed actor is not evicted")
	}
	y.knock(w, completions, chat("small"), "actor_revoked")
	must(0, w.Close())
	if want := []string{"proven", "granted", "granted", "scope_not_granted", "actor_revoked", "closed"}; !slices.Equal(y.told(), want) {
		t.Errorf("the record is %q, want %q", y.told(), want)
	}
	if _, err := y.Open(t.Context(), y.plan); err == nil {
		t.Error("a removed actor got a sandbox")
	}
}

func TestRequestsUnderWayShareOneBoundOnMemory(t *testing.T) {
	door := newYard(t).open().door
	knock := func(ctx context.Context, length int64, body io.Reader) int {
		r, answer := httptest.NewRequestWithContext(ctx, http.MethodPost, review.HookRoute, body), httptest.NewRecorder()
		r.ContentLength = length
		door.ServeHTTP(answer, r)
		return answer.Code
	}
	var large sync.WaitGroup
	var senders []*io.PipeWriter
	for _, length := range []int64{broker.MaxVisitBytes, -1} {
		body, sender := io.Pipe()
		large.Go(func() { knock(t.Context(), length, body) })
		must(sender.Write([]byte("{"))) // It is being read.
		senders = append(senders, sender)
	}
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if status := knock(impatient, 2, strings.NewReader("{}")); status != http.StatusServiceUnavailable {
		t.Errorf("with no room: %d", status)
	}
	for _, sender := range senders {
		sender.Close()
	}
	if large.Wait(); !door.bodies.TryAcquire(maxBodies) {
		t.Error("the room is not given back")
	}
}

func TestTokensLastAsLongAsTheWorkshop(t *testing.T) {
	y := newYard(t)
	y.plan.Tokens = 2500
	w := y.open()
	y.knock(w, completions, chat("small"), "hello")
	y.knock(w, completions, chat("small"), "hello")
	y.knock(w, completions, chat("small"), "limit_reached")
	if want := (Usage{Requests: 2, Tokens: 2000, Denied: actor.LimitReached}); w.Usage() != want || len(y.provider.Requests()) != 2 {
		t.Errorf("got %+v, want %+v", w.Usage(), want)
	}
}

func TestAnUnprovenSandboxGetsNoDoor(t *testing.T) {
	y := newYard(t)
	y.plan.Require = []string{"no-such-probe"}
	_, err := y.Open(t.Context(), y.plan)
	if unproven, ok := errors.AsType[*Unproven](err); !ok || len(unproven.Results) == 0 || unproven.Entry == 0 {
		t.Errorf("got %v", err)
	}
	y.plan.Require, y.plan.Backend = nil, "bubblewrap"
	isolationtest.FakeBubblewrap(t, "0.8.0", isolationtest.RunsItsCommand)
	if _, err := y.Open(t.Context(), y.plan); err == nil || slices.Contains(y.told(), "proven") {
		t.Errorf("with no isolation: %v, %q", err, y.told())
	}
}

func TestNoWorkshopOpensOffTheRecord(t *testing.T) {
	y := newYard(t)
	must(0, y.journal.Close())
	if w, err := y.Open(t.Context(), y.plan); err == nil {
		t.Error("it opened", w.Close())
	}
}

func TestClosingEndsAHeldCallBeforeTheLastEntry(t *testing.T) {
	y := newYard(t)
	must(y.Authority.Grant("owner", "bot", []string{"tool:bash"}, actor.Terms{Hold: true}))
	w := y.open()
	go w.Call(t.Context(), "post", []byte(review.HookRoute+" "+toolEvent("Bash"))) //nolint:errcheck // It is cut short.
	for !slices.Contains(y.told(), string(actor.HeldForOwner)) {
		time.Sleep(time.Millisecond)
	}
	must(0, w.Close())
	if want := []string{"proven", "held_for_owner", "approval_timed_out", "closed"}; !slices.Equal(y.told(), want) {
		t.Errorf("the record is %q, want %q", y.told(), want)
	}
}
