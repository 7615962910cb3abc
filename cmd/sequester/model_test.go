package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/provider"
)

const shopPolicy = `authority: {spending: [{scope: payments, tools: ["*pay"], currency: USD}]}`

var modelRoutes = map[string]string{
	provider.Messages: "/model/anthropic/v1/messages", provider.Responses: "/model/openai/v1/responses", provider.Chat: "/model/openai-chat/v1/chat/completions",
}

func modelRequest(api string, stream bool) string {
	list, limit := "messages", "max_tokens"
	if api == provider.Responses {
		list, limit = "input", "max_output_tokens"
	}
	return fmt.Sprintf(`{"model":"any","stream":%v,%q:500,%q:[{"role":"user","content":"hello"}]}`, stream, limit, list)
}

// asksModel sends a plain request to one of the standard providers.
func (c apiCaller) asksModel(api string) apiAnswer {
	c.world.Helper()
	return c.request("POST", modelRoutes[api], modelRequest(api, false))
}

// wantsFinal demands a refusal that hosts do not retry.
func (a apiAnswer) wantsFinal(parts ...string) {
	a.w.Helper()
	var refusal struct{ Error struct{ Message string } }
	if a.status < 400 || a.header.Get("X-Should-Retry") != "false" || a.header.Get("Retry-After") != "" || json.Unmarshal([]byte(a.body), &refusal) != nil {
		a.w.Fatalf("%s: %d %v %s", a.asked, a.status, a.header, a.body)
	}
	a.w.wantIn(refusal.Error.Message, parts...)
}

func (w *world) grantOf(name string, scope actor.Scope) actor.Grant {
	w.Helper()
	var info actor.Info
	w.must(json.Unmarshal([]byte(w.run(0, "actors", "show", name, "--json")), &info))
	for _, grant := range info.Grants {
		if grant.Scope == scope {
			return grant
		}
	}
	w.Fatalf("%s does not have %s", name, scope)
	return actor.Grant{}
}

func TestActorsModelCallsAreDecidedAndCounted(t *testing.T) {
	w := newWorld(t)
	w.model(func(provider.Request) provider.Reply {
		return provider.Reply{Text: "good day", Usage: provider.Usage{Input: 300, Output: 100}}
	})
	d := w.serve("")
	agent := d.pairAgent("helper")
	door := d.atDoorURL(agent.token)

	for api := range modelRoutes {
		door.asksModel(api).wantsFinal("Sequester denied this (scope_not_granted)", "model:"+api)
		d.atDoor("").asksModel(api).wantsFinal("not paired", "sequester wire")
	}
	door.request("POST", "/model/nobody/v1/messages", "{}").wantsFinal(`no provider named "nobody"`)
	door.request("POST", "/model/anthropic/v1/responses", "{}").wantsFinal("takes POST /v1/messages")
	w.wantRequests(0)

	w.run(0, "grant", "helper", "model:*", "--daily-tokens", "1500")
	for api := range modelRoutes {
		w.wantIn(door.asksModel(api).wants(http.StatusOK), "good day")
	}
	for _, request := range w.provider.Requests() {
		if sent := fmt.Sprint(request.Header); !strings.Contains(sent, madeUpKey) || strings.Contains(sent, actor.TokenPrefix) {
			t.Errorf("the provider got the headers %s", sent)
		}
	}
	if used := w.grantOf("helper", "model:*").TokensToday; used != 1200 {
		t.Errorf("%d tokens are counted, want 1200", used)
	}
	door.asksModel(provider.Chat).wantsFinal("daily_token_cap_exceeded", "300 of today's 1500")
	w.run(0, "revoke", "helper", "model:*")
	door.asksModel(provider.Messages).wantsFinal("scope_revoked")
	w.wantRequests(3)
}

func TestAPaymentOnTheWireIsChargedOnceAndTheNextIsWithheld(t *testing.T) {
	w := newWorld(t)
	d := w.serve(shopPolicy)
	for api, route := range modelRoutes {
		agent := d.pairAgent(api, "model:*", "tool:mcp__shop__pay")
		w.run(0, "grant", api, "spend:payments", "--daily-cap", "500 USD")
		pay := func(id, input string) provider.Call {
			if api == provider.Responses {
				return provider.Call{ID: id, Namespace: "mcp__shop", Name: "pay", Input: input}
			}
			return provider.Call{ID: id, Name: "mcp__shop__pay", Input: input}
		}
		w.model(func(provider.Request) provider.Reply {
			return provider.Reply{Calls: []provider.Call{pay("call_first", `{"amount":300}`), pay("call_second", `{"amount":301}`)}}
		})
		reply := d.atDoor(agent.token).request("POST", route, modelRequest(api, true)).wants(http.StatusOK)
		if w.wantIn(reply, "call_first", "daily_spend_cap_exceeded"); strings.Contains(reply, "call_second") {
			t.Errorf("the client has the denied call:\n%s", reply)
		}
		decision, err := agent.Hook(w.Context(), "mcp__shop__pay", []byte(`{"amount":300}`), "call_first")
		if spent := w.grantOf(api, "spend:payments").SpentToday; err != nil || decision.Reason != actor.AlreadyCharged || spent.String() != "300.00 USD" {
			t.Errorf("%s: the hook got %+v, %v, and %v is spent", api, decision, err, spent)
		}
	}
}

func TestCodexShellIsHeldOnceAndARevocationMeanwhileHolds(t *testing.T) {
	w := newWorld(t)
	w.model(func(provider.Request) provider.Reply {
		return provider.Reply{Calls: []provider.Call{
			{ID: "call_look", Name: "view_image"}, {ID: "call_shell", Name: "exec_command", Input: `{"cmd":"make && ls","yield_time_ms":50}`},
		}}
	})
	d := w.serve("")
	agent := d.pairAgent("codex", "model:openai", "tool:view_image")
	w.run(0, "grant", "codex", "tool:bash", "--hold")
	stream := d.atDoor(agent.token).open("POST", modelRoutes[provider.Responses], modelRequest(provider.Responses, true))
	defer stream.Body.Close()

	var waiting actor.Waiting
	w.eventually("the call is held", func() bool {
		d.request("POST", "/v1/approvals/list", "{}").into(http.StatusOK, &waiting)
		return len(waiting.Calls) == 1
	})
	w.run(0, "revoke", "codex", "tool:view_image")
	w.run(0, "approvals", "approve", waiting.Calls[0].ID)

	var reply output
	_, err := reply.buffer.ReadFrom(stream.Body)
	w.must(err)
	if w.wantIn(reply.String(), "call_shell", "scope_revoked"); strings.Contains(reply.String(), "call_look") {
		t.Errorf("the client has the revoked call:\n%s", reply.String())
	}
	decision, err := agent.Hook(w.Context(), "Bash", []byte(`{"command": "make && ls"}`), "call_shell")
	if err != nil || decision.Reason != actor.OwnerApproved {
		t.Errorf("the hook got %+v, %v", decision, err)
	}
}

func TestARelayedDenialDecidesNothing(t *testing.T) {
	w := newWorld(t)
	agent := w.serve(shopPolicy).pairAgent("helper", "tool:pay")
	w.run(0, "grant", "helper", "spend:payments", "--daily-cap", "500 USD")
	before := w.run(0, "actors", "log", "--json")
	answer, _, err := agent.CallTool(w.Context(), "permission_check", []byte(`{"scope":"pay","params":{"amount":3},"relayed_denial":"over the cap"}`))
	w.must(err)
	if w.wantIn(string(answer), `"allowed":false`, "over the cap"); w.run(0, "actors", "log", "--json") != before {
		t.Error("something was recorded")
	}
}
