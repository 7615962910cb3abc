//go:build interop

package main

import (
	"fmt"

	"github.com/sequester/sequester/internal/testkit/provider"
)

var everydayOpenClaw = everydayHost{
	name: "openclaw", program: "openclaw-*/bin/openclaw", trusting: true,
	args: []string{"agent", "--local", "--agent", "main", "--message", "Book a trip."},
	files: func(shopURL string) map[string]string {
		return map[string]string{
			".openclaw/.env": "OPENAI_API_KEY=" + madeUpKey + "\n",
			".openclaw/openclaw.json": `{ // as a person writes it
  update: {checkOnStart: false},
  agents: {defaults: {model: 'openai/m', skipBootstrap: true}},
  plugins: {allow: ['openai'], slots: {memory: 'none'}},
  mcp: {$include: './mcp.json5'},
}`,
			".openclaw/mcp.json5": fmt.Sprintf(`{servers: {shop: {url: %q, transport: 'streamable-http'}}}`, shopURL),
		}
	},
	direct: func(k desk) []string {
		k.edit(".openclaw/openclaw.json", "openai/m", "p/m")
		k.edit(".openclaw/openclaw.json", "update:", fmt.Sprintf(
			"models: {providers: {p: {baseUrl: %q, apiKey: 'none', api: 'openai-completions', models: [{id: 'm', name: 'm'}]}}}, update:",
			k.provider.BaseURL(provider.Chat)))
		return nil
	},
	call: func(server, tool string) provider.Call { return provider.Call{Name: server + "__" + tool} },
	hides: func(call provider.Call) provider.Call {
		return provider.Call{Name: "tool_call", Input: fmt.Sprintf(`{"id": %q, "args": %s}`, call.Name, call.Input)}
	},
}
