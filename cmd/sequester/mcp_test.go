package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/internal/actor"
)

const paysWithPay = "authority: {spending: [{scope: payments, tools: [pay]}]}"

// payingAgent is named pi, and may use the tool pay, within a cap.
func (d *daemonProcess) payingAgent(dailyCap string, scopes ...string) *pairedAgent {
	d.w.Helper()
	a := d.pairAgent("pi")
	d.w.run(0, append([]string{"grant", "pi", "tool:pay", "spend:payments", "--daily-cap", dailyCap}, scopes...)...)
	return a
}

// mcpHost is the Go SDK's client.
type mcpHost struct {
	*mcp.ClientSession
	w *world
}

func (w *world) connectMCP(transport mcp.Transport) mcpHost {
	w.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(w.Context(), transport, nil)
	w.must(err)
	w.Cleanup(func() { _ = session.Close() })
	return mcpHost{session, w}
}

func (w *world) overStdio(env []string, args ...string) mcpHost {
	w.Helper()
	cmd := exec.Command("sequester", append([]string{"mcp"}, args...)...)
	cmd.Dir, cmd.Env = w.TempDir(), env
	return w.connectMCP(&mcp.CommandTransport{Command: cmd})
}

func (a *pairedAgent) overHTTP() mcpHost {
	a.w.Helper()
	client, base := a.HTTP()
	return a.w.connectMCP(&mcp.StreamableClientTransport{Endpoint: base + actor.MCPRoute, HTTPClient: client})
}

// call demands a reason, and that text and structure agree.
func (h mcpHost) call(tool, arguments string, want actor.Reason) (result toolResult) {
	h.w.Helper()
	answer, err := h.CallTool(h.w.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	h.w.must(err)
	text := answer.Content[0].(*mcp.TextContent).Text
	h.w.must(json.Unmarshal([]byte(text), &result))
	structure, _ := answer.StructuredContent.(map[string]any)
	unjudged := want == actor.BadRequest || want == actor.AuthorityUnreachable || want == actor.PairingPending
	if result.Reason != want || structure["reason"] != string(want) || structure["allowed"] != result.Allowed || answer.IsError != unjudged {
		h.w.Fatalf("%s %s: %s, %v, isError %v; want %s", tool, arguments, text, structure, answer.IsError, want)
	}
	return result
}

func (h mcpHost) listsTheSevenTools() {
	h.w.Helper()
	listed, err := h.ListTools(h.w.Context(), nil)
	h.w.must(err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	if slices.Sort(names); !slices.Equal(names, slices.Sorted(slices.Values(actor.Tools()))) {
		h.w.Errorf("the tools are %v", names)
	}
}

func overEachTransport(t *testing.T, test func(*world, *pairedAgent, mcpHost)) {
	t.Parallel()
	for name, connect := range map[string]func(*pairedAgent) mcpHost{
		"stdio": func(a *pairedAgent) mcpHost { return a.w.overStdio(nil, "--identity", a.file) },
		"http":  (*pairedAgent).overHTTP,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.serve(paysWithPay).payingAgent("9999999999.99 USD", "memory:travel")
			test(w, a, connect(a))
		})
	}
}

func TestEachToolDoesItsJob(t *testing.T) {
	overEachTransport(t, func(w *world, a *pairedAgent, host mcpHost) {
		host.listsTheSevenTools()
		if self := host.call("identity_whoami", "{}", actor.OwnTool); self.Name != "pi" || len(self.Grants) != 4 {
			w.Errorf("%+v", self)
		}
		host.call("memory_put", `{"namespace":"Travel","content":"<aisle>"}`, actor.Granted)
		host.call("memory_put", `{"namespace":"travel","content":"no fish","append":true}`, actor.Granted)
		w.wantIn(host.call("memory_get", `{"namespace":"travel"}`, actor.Granted).Content, "<aisle>\nno fish")
		host.call("memory_put", `{"namespace":"health","content":"x"}`, actor.NotGranted)

		const payment = `{"amount":12.50,"currency":"USD"}`
		if checked := host.call("permission_check", `{"scope":"pay","params":`+payment+`}`, actor.WithinDailyCap); checked.Charged.String() != "12.50 USD" {
			w.Errorf("%+v", checked)
		}
		a.hooks("pay", payment, actor.AlreadyCharged)
		a.hooks("pay", payment, actor.WithinDailyCap)

		minted := host.call("cap_mint", `{"scope":"memory:read:travel tool:pay","ttl":60}`, actor.Granted)
		host.call("cap_revoke", `{"cap_id":"`+minted.CapID+`"}`, actor.Granted)
		host.call("cap_revoke", `{"cap_id":"`+minted.CapID+`"}`, actor.CapabilityUnknown)
		host.call("audit_append", `{"event":"booked the flight"}`, actor.Granted)
		host.call("audit_append", `{"event":{"seat":1.10}}`, actor.Granted)
		w.wantIn(w.run(0, "actors", "log"), "claim", "booked the flight", "1.10")

		w.run(0, "revoke", "pi", "memory:travel")
		if denied := host.call("memory_get", `{"namespace":"travel"}`, actor.ScopeRevoked); denied.Allowed || denied.Content != "" {
			w.Errorf("%+v", denied)
		}
		w.run(0, "actors", "remove", "pi")
		host.call("identity_whoami", "{}", actor.Removed)
		host.call("audit_append", `{"event":"still here"}`, actor.Removed)
	})
}

func TestParamsReachTheAuthorityAsTheyWereWritten(t *testing.T) {
	overEachTransport(t, func(w *world, a *pairedAgent, host mcpHost) {
		for params, want := range map[string]actor.Reason{
			// By way of a float64 or a map, each of the first four would be an honest 1 or 100.
			`{"amount":900,"amount":1,"currency":"USD"}`:                      actor.AmbiguousAmount,
			`{"amount":1.0000000000000000001,"currency":"USD"}`:               actor.AmbiguousAmount,
			`{"amount":1e2,"currency":"USD"}`:                                 actor.AmbiguousAmount,
			`{"amount":1.000,"currency":"USD"}`:                               actor.AmbiguousAmount,
			`{"amount":-0,"currency":"USD"}`:                                  actor.NegativeAmount,
			`{"z":9007199254740993,"currency":"USD","a":"\u00e9","amount":1}`: actor.WithinDailyCap,
		} {
			host.call("permission_check", `{"scope":"spend:payments","params":`+params+`}`, want)
			w.wantIn(w.run(0, "actors", "log", "--json"), actor.SHA256([]byte(params)))
		}
		// The SDK's client would drop these spaces.
		const spaced = "{ \"amount\" : 2 ,\t\"currency\":\"USD\",\"memo\":\"<&>\" }"
		a.uses("permission_check", `{"scope":"pay","params": `+spaced+` }`, actor.WithinDailyCap)
		w.wantIn(w.run(0, "actors", "log", "--json"), actor.SHA256([]byte(spaced)))
		a.hooks("pay", `{"amount":900,"amount":1,"currency":"USD"}`, actor.AmbiguousAmount)
	})
}

func TestBadArgumentsAreRefusedAndChangeNothing(t *testing.T) {
	overEachTransport(t, func(w *world, _ *pairedAgent, host mcpHost) {
		before := w.run(0, "ledger", "log")
		for _, tool := range actor.Tools() {
			w.wantIn(host.call(tool, `{"actor":"another"}`, actor.BadRequest).Explanation, `"actor" is unknown`)
			host.call(tool, "[]", actor.BadRequest)
			if tool != "identity_whoami" {
				w.wantIn(host.call(tool, "{}", actor.BadRequest).Explanation, "is missing")
			}
		}
		for _, bad := range [][3]string{
			{"memory_get", `{"namespace":"health","namespace":"travel"}`, "twice"},
			{"memory_get", `{"Namespace":"travel"}`, "unknown"},
			{"memory_get", `{"namespace":"../travel"}`, "cannot be a namespace"},
			{"memory_put", `{"namespace":"travel"}`, `"content" is missing`},
			{"memory_put", `{"namespace":"travel","content":7}`, "wrong type"},
			{"memory_put", `{"namespace":"travel","content":"` + strings.Repeat("x", actor.MaxMemory+1) + `"}`, "at most"},
			{"permission_check", `{"scope":"pay","params":"{}"}`, "must be a JSON object"},
			{"cap_mint", `{"scope":"tool:pay","ttl":0}`, "at least"},
			{"cap_mint", `{"scope":"tool:pay","ttl":1801}`, "1800"},
			{"cap_mint", `{"scope":"tool:pay","ttl":18446744074}`, "wrong type"},
			{"audit_append", `{"event":[1]}`, "string or a JSON object"},
		} {
			w.wantIn(host.call(bad[0], bad[1], actor.BadRequest).Explanation, bad[2])
		}
		if after := w.run(0, "ledger", "log"); after != before {
			w.Errorf("the ledger has grown:\n%s", after)
		}
	})
}

func toolCall(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
}

func TestDenialDoesNotShowWhetherANamespaceExists(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a := d.pairAgent("pi", "memory:read:travel")
	w.run(0, "memory", "put", "health", "a secret")
	entry := regexp.MustCompile(`(entry\\?":)\d+`)
	for tool, more := range map[string]string{"memory_get": "", "memory_put": `,"content":"x"`} {
		ask := func(namespace string) string {
			answer := d.atDoor(a.token).request("POST", "/mcp", toolCall(tool, `{"namespace":"`+namespace+`"`+more+`}`)).wants(http.StatusOK)
			return entry.ReplaceAllString(strings.ReplaceAll(answer, namespace, "NAME"), "${1}N")
		}
		if present, absent := ask("health"), ask("wealth"); present != absent || !strings.Contains(present, string(actor.NotGranted)) {
			t.Errorf("%s:\n%s\n%s", tool, present, absent)
		}
	}
	told := d.atDoor(a.token).request("POST", "/v1/recall", "{}").wants(http.StatusOK) + d.atDoor(a.token).request("GET", "/v1/whoami", "").wants(http.StatusOK)
	if strings.Contains(told, "health") {
		t.Error(told)
	}
}

func TestCapabilitiesNarrowExpireAndDieWithTheirMintersScope(t *testing.T) {
	w := newWorld(t)
	d := w.serve(paysWithPay)
	a := d.payingAgent("10 USD", "tool:git_*", "memory:travel")
	brief, _ := a.mints(`{"scope":"tool:git_log","ttl":1}`)
	a.uses("cap_mint", `{"scope":"tool:*"}`, actor.NotGranted)

	helper, id := a.mints(`{"scope":"tool:git_* tool:pay spend:payments memory:read:travel"}`)
	helper.uses("memory_get", `{"namespace":"travel"}`, actor.Granted)
	helper.uses("memory_put", `{"namespace":"travel","content":"x"}`, actor.OutsideCapability)
	helper.uses("cap_mint", `{"scope":"memory:write:travel"}`, actor.OutsideCapability)
	helper.hooks("pay", `{"amount":6,"currency":"USD"}`, actor.WithinDailyCap)
	a.hooks("pay", `{"amount":6,"currency":"USD"}`, actor.SpendCapExceeded)

	inner, _ := helper.mints(`{"scope":"tool:git_log memory:read:travel"}`)
	inner.hooks("git_push", "{}", actor.OutsideCapability)
	inner.uses("cap_revoke", `{"cap_id":"`+id+`"}`, actor.CapabilityUnknown)
	d.pairAgent("other", "tool:*").uses("cap_revoke", `{"cap_id":"`+id+`"}`, actor.CapabilityUnknown)

	// Over stdio the capability stands in for the identity, with a file or without one.
	env := []string{"SEQUESTER_CAPABILITY=" + inner.token}
	for _, host := range []mcpHost{w.overStdio(env, "--identity", a.file), w.overStdio(env, "--authority", d.doorURL())} {
		host.call("permission_check", `{"scope":"git_log"}`, actor.Granted)
		host.call("permission_check", `{"scope":"git_push"}`, actor.OutsideCapability)
	}

	w.run(0, "revoke", "pi", "memory:read:travel")
	inner.uses("memory_get", `{"namespace":"travel"}`, actor.ScopeRevoked)
	inner.hooks("git_log", "{}", actor.Granted)
	a.uses("cap_revoke", `{"cap_id":"`+id+`"}`, actor.Granted)
	inner.hooks("git_log", "{}", actor.CapabilityRevoked)

	w.eventually("the brief capability ends", func() bool {
		_, err := brief.WhoAmI(t.Context())
		return err != nil
	})
	brief.hooks("git_log", "{}", actor.CapabilityExpired)
}

func TestStdioServerStartsBeforeTheDaemonAndOutlastsIt(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a := d.pairAgent("pi", "tool:ls")
	waiting, _ := d.askToPair("late")
	w.overStdio(nil, "--identity", waiting.file).call("identity_whoami", "{}", actor.PairingPending)
	d.kill()

	host := w.overStdio(nil, "--identity", a.file)
	host.listsTheSevenTools()
	for _, tool := range actor.Tools() {
		w.wantIn(host.call(tool, "{}", actor.AuthorityUnreachable).Explanation, "`sequester serve`")
	}
	for range 2 {
		d = w.serve("")
		host.call("permission_check", `{"scope":"ls"}`, actor.Granted)
		d.stop()
	}
}

func TestStdioServerNeedsASoundCredential(t *testing.T) {
	w := newWorld(t)
	a := w.serve("").pairAgent("pi")
	w.run(0, "mcp", "--identity", a.file) // Its input ends at once.
	w.run(2, "mcp")
	w.run(2, "mcp", "--identity", a.file+".absent")
	w.run(2, "mcp", "--identity", a.file, "--authority", "./other.sock")
	for _, capability := range []string{"", a.token, actor.CapabilityPrefix + "a\nb"} {
		w.env = append(w.env, "SEQUESTER_CAPABILITY="+capability)
		p := w.start("mcp", "--identity", a.file)
		if p.exits(2); !strings.Contains(p.stderr.String(), "holds no capability") || strings.Contains(p.stderr.String(), a.token) {
			t.Error(p.stderr.String())
		}
	}
}

func TestMCPKeepsNoSessionAndTakesNoBatch(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	first, second := d.atDoor(d.pairAgent("first").token), d.atDoor(d.pairAgent("second").token)
	hello := first.request("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`)
	if hello.wants(http.StatusOK); hello.header.Get("Mcp-Session-Id") != "" {
		t.Errorf("there is a session: %v", hello.header)
	}
	whoAmI := toolCall("identity_whoami", "{}")
	w.wantIn(first.request("POST", "/mcp", whoAmI, "Mcp-Session-Id", "shared").wants(http.StatusOK), `"name":"first"`)
	w.wantIn(second.request("POST", "/mcp", whoAmI, "Mcp-Session-Id", "shared").wants(http.StatusOK), `"name":"second"`)
	d.atDoor("").request("POST", "/mcp", whoAmI, "Mcp-Session-Id", "shared").wants(http.StatusUnauthorized)
	first.request("GET", "/mcp", "").wants(http.StatusMethodNotAllowed)
	w.wantIn(first.request("POST", "/mcp", " ["+whoAmI+"]").wants(http.StatusBadRequest), "batch")
}

func TestTwoHundredParallelPaymentsAreAllAnsweredAndKeepTheCap(t *testing.T) {
	w := newWorld(t)
	a := w.serve(paysWithPay).payingAgent("100 USD")
	var (
		payers sync.WaitGroup
		paid   atomic.Int32
	)
	for range 200 {
		payers.Go(func() {
			var decision actor.Decision
			answer, _, err := a.CallTool(t.Context(), "permission_check", []byte(`{"scope":"pay","params":{"amount":3,"currency":"USD"}}`))
			if err != nil || json.Unmarshal(answer, &decision) != nil || !decision.Allowed && decision.Reason != actor.SpendCapExceeded {
				t.Errorf("%s, %v", answer, err)
			}
			if decision.Allowed {
				paid.Add(1)
			}
		})
	}
	if payers.Wait(); paid.Load() != 33 {
		t.Errorf("%d payments of 3 were allowed under a cap of 100", paid.Load())
	}
}
