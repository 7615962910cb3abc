package hermes

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation/runtimes"
)

const (
	// telegramLibrary is the version that the tested Hermes asks for.
	telegramLibrary = "python-telegram-bot==22.6"
	// placeholderToken has the form of a bot's token. The broker puts the real one in its place.
	placeholderToken = "0:" + host.PlaceholderKey
	// noFallback is an address for documentation, which is never dialled. With none,
	// Hermes would ask public resolvers for Telegram's.
	noFallback = "233.252.0.1"
)

// leftBehind names processes, and a new sandbox gives their numbers to others.
func leftBehind() []string {
	return []string{".hermes/*.pid", ".hermes/gateway.lock", ".hermes/gateway_state.json", ".hermes/.gateway-*.json", ".hermes/processes.json"}
}

// Bot describes what Hermes keeps in HOME.
func (Adapter) Bot() *shift.BotHost {
	return &shift.BotHost{
		Starter: func(shift.Work) []shift.File {
			return []shift.File{{Path: ".hermes/config.yaml", Content: starterConfig}}
		},
		Rebuildable: append(leftBehind(),
			".cache", ".npm", ".hermes/plugins/"+host.ServerName, ".hermes/logs", ".hermes/cache", ".hermes/*_cache", ".hermes/*_cache.*",
			".hermes/bin", ".hermes/sandboxes", ".hermes/gateway-starts.log", ".hermes/shell-hooks-allowlist.json*",
			".hermes/*.lock", ".hermes/*/*.lock", ".hermes/*.db-shm", ".hermes/.update_check", ".hermes/.skills_prompt_snapshot.json",
			".hermes/state/gateway.heartbeat", ".hermes/cron/ticker_*",
		),
		Caches: []string{".cache/huggingface/hub", ".cache/pip", ".cache/uv", ".npm/_cacache"},
		Secrets: []string{
			".hermes/.env*", ".hermes/.op.env", ".hermes/auth.json*", ".hermes/auth", ".hermes/.anthropic_oauth.json",
			".hermes/mcp-tokens", ".hermes/webhook_subscriptions.json",
			".hermes/profiles/*/.env*", ".hermes/profiles/*/auth.json*", ".hermes/profiles/*/mcp-tokens",
		},
	}
}

func (m *managed) forGateway(runtime *runtimes.Runtime, g shift.Gateway, post *host.Post) error {
	post.Args = []string{"--profile", "default", "gateway", "run"}
	// Without a config in HOME, the gateway reads no managed one.
	post.Files = append(post.Files, host.File{Path: configPath, Content: starterConfig, Yields: true})
	for _, pattern := range leftBehind() {
		post.Stale = append(post.Stale, host.Home+"/"+pattern)
	}
	// Whoever starts the bot also paces its restarts.
	m.env = append(m.env, "HERMES_GATEWAY_LOCK_DIR=/tmp/hermes-locks", "HERMES_GATEWAY_MAX_STARTS=0", "GATEWAY_ALLOW_ALL_USERS=false")

	servers, _ := m.config["mcp_servers"].(object)
	for _, server := range g.MCP {
		if servers[server.Name] != nil {
			return problem.Input("the name of the MCP server %.40q is taken", server.Name).Hint("give it another")
		}
		servers[server.Name] = mcpSettings(server)
	}
	if g.Telegram == nil {
		return nil
	}
	// Where an image keeps its packages is unknown.
	if runtime.Has(packagesDir) && !runtime.Has(packagesDir+"/telegram") {
		return problem.Input("the installed hermes lacks its library for Telegram").
			Hint("add it, and provision again: pipx inject hermes-agent '%s'", telegramLibrary)
	}
	m.addTelegram(*g.Telegram)
	post.Unproxied = []string{noFallback} // Hermes decides by this, not by its base URL.
	return nil
}

func mcpSettings(server shift.MCPServer) object {
	if server.Port != 0 {
		return object{"enabled": true, "url": fmt.Sprintf("http://127.0.0.1:%d%s", server.Port, cmp.Or(server.Path, "/mcp"))}
	}
	env := map[string]string{}
	for _, variable := range server.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return object{"enabled": true, "command": server.Command[0], "args": server.Command[1:], "env": env}
}

func (m *managed) addTelegram(t shift.Telegram) {
	base := host.Door + reach.ServicePath(t.Service)
	m.config["platforms"] = object{"telegram": object{
		"enabled": true, "extra": object{"base_url": base + "/bot", "base_file_url": base + "/file/bot", "local_mode": false},
	}}
	m.config["unauthorized_dm_behavior"] = "ignore"
	var users []string
	for _, user := range t.Users {
		users = append(users, strconv.FormatInt(user, 10))
	}
	m.env = append(m.env,
		"TELEGRAM_BOT_TOKEN="+placeholderToken, "TELEGRAM_ALLOWED_USERS="+strings.Join(users, ","), "TELEGRAM_ALLOW_ALL_USERS=false",
		"TELEGRAM_WEBHOOK_URL=", "TELEGRAM_FALLBACK_IPS="+noFallback, "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=1",
	)
	if t.HomeChannel != "" {
		m.env = append(m.env, "TELEGRAM_HOME_CHANNEL="+t.HomeChannel)
	}
}
