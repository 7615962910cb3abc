package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/testkit/tlscert"
	"github.com/sequester/sequester/internal/unixsocket"
)

// pairedAgent is an actor with an identity file, and a client on the door's socket.
type pairedAgent struct {
	*actorclient.Client
	w                 *world
	name, file, token string
}

// holdUsualPort has each world's door take a port of its own. They would all try for the
// usual one, and take it from a world whose daemon is restarting.
var holdUsualPort = sync.OnceValue(func() net.Listener {
	held, _ := net.Listen("tcp", "127.0.0.1:8479") // If another program has it, that will do.
	return held
})

// doorSocket is the path of the actors' socket.
func (d *daemonProcess) doorSocket() string {
	var config struct{ Authority struct{ Socket string } }
	text, _ := os.ReadFile(filepath.Join(d.w.state, "config.yaml")) // There may be none.
	if d.w.must(yaml.Unmarshal(text, &config)); config.Authority.Socket != "" {
		return config.Authority.Socket
	}
	return filepath.Join(d.w.state, "actors.sock")
}

// doorURL opens the actors' door on TCP, if it is not open there.
func (d *daemonProcess) doorURL() string {
	d.w.Helper()
	var at actor.Door
	d.request("POST", "/v1/actors/door", "{}").into(http.StatusOK, &at)
	return at.URL
}

// atDoor makes raw requests on the actors' socket, where "" is no credential.
func (d *daemonProcess) atDoor(token string) apiCaller {
	socket := d.doorSocket()
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return unixsocket.Dial(ctx, socket) }
	return apiCaller{world: d.w, base: "http://localhost", bearer: token, client: d.w.httpClient(&http.Transport{DialContext: dial})}
}

// atDoorURL is atDoor over TCP.
func (d *daemonProcess) atDoorURL(token string) apiCaller {
	d.w.Helper()
	transport := &http.Transport{}
	if d.caFile != "" {
		transport.TLSClientConfig = tlscert.Trusting(d.w, d.caFile)
	}
	return apiCaller{world: d.w, base: d.doorURL(), bearer: token, client: d.w.httpClient(transport)}
}

// askToPair returns an agent that the owner has yet to approve, and its code.
func (d *daemonProcess) askToPair(name string) (*pairedAgent, string) {
	w := d.w
	w.Helper()
	identity, err := actorclient.New(name)
	w.must(err)
	identity.Socket = d.doorSocket()
	a := &pairedAgent{w: w, name: name, file: filepath.Join(w.TempDir(), name+".json"), token: identity.Token()}
	w.must(identity.Save(a.file))
	a.Client, err = actorclient.Open(a.file)
	w.must(err)
	w.Cleanup(a.Close)
	pairing, err := a.Pair(w.Context())
	w.must(err)
	return a, pairing.Code
}

// pairAgent makes an actor, and grants it some scopes with no terms.
func (d *daemonProcess) pairAgent(name string, scopes ...string) *pairedAgent {
	d.w.Helper()
	a, code := d.askToPair(name)
	d.w.run(0, "actors", "approve", code)
	if len(scopes) > 0 {
		d.w.run(0, append([]string{"grant", name}, scopes...)...)
	}
	return a
}

// hooks asks about a tool's call as a host's hook does, and demands a reason.
func (a *pairedAgent) hooks(tool, input string, want actor.Reason) actor.Decision {
	a.w.Helper()
	decision, err := a.Hook(a.w.Context(), tool, []byte(input), "")
	if err != nil || decision.Reason != want {
		a.w.Fatalf("%s %s: %+v, %v; want %s", tool, input, decision, err, want)
	}
	return decision
}

// toolResult is what the MCP tools answer.
type toolResult struct {
	actor.Decision
	Name, Content, Cap string
	CapID              string `json:"cap_id"`
	Grants             []actor.Grant
}

// uses calls one of the MCP tools on the door, and demands a reason.
func (a *pairedAgent) uses(tool, arguments string, want actor.Reason) (result toolResult) {
	a.w.Helper()
	answer, isError, err := a.CallTool(a.w.Context(), tool, []byte(arguments))
	if err != nil || json.Unmarshal(answer, &result) != nil || result.Reason != want || isError && want != actor.BadRequest {
		a.w.Fatalf("%s %s: %s, isError %v, %v; want %s", tool, arguments, answer, isError, err, want)
	}
	return result
}

// mints returns the holder of a new capability, and its id.
func (a *pairedAgent) mints(arguments string) (*pairedAgent, string) {
	a.w.Helper()
	minted := a.uses("cap_mint", arguments, actor.Granted)
	return &pairedAgent{Client: a.With(minted.Cap), w: a.w, name: a.name, token: minted.Cap}, minted.CapID
}
