package hermes

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/problem"
)

const ourProvider = "custom:" + host.ServerName

// broker is a provider of its own, so that the user's entries stay as they are.
func (u userFiles) broker(e *wiring.Editor) error {
	managed := u.managed("config.yaml")
	if chosen := wiring.Peek(managed, splice.YAML, "model", "provider"); chosen != nil && chosen != ourProvider {
		return wiring.PastBroker("model.provider", managed)
	}
	config, env := u.config(e), e.Open(filepath.Join(u.folder, ".env"), splice.Dotenv)
	u.takeKeys(e, config, env)

	provider := document.Table{"base_url": u.Broker.URL + "/v1", "key_env": wiring.TokenVariable, "api_mode": apiMode(u.Broker.API)}
	if u.Broker.CAFile != "" {
		provider["ssl_ca_cert"] = u.Broker.CAFile
	}
	config.Set(provider, "providers", host.ServerName)
	env.Set(u.Broker.Token, wiring.TokenVariable)
	// Behind tool_call, the broker would see neither a tool's name nor its amount.
	if _, short := config.Get("tools", "tool_search").(bool); short {
		config.Set(false, "tools", "tool_search")
	} else {
		config.Set(false, "tools", "tool_search", "enabled")
	}
	for _, name := range []string{"fallback_model", "fallback_providers"} {
		if value := config.Get(name); value != nil && !document.Empty(value) {
			e.Note("%s in %s goes past the broker, where only the hook guards it", name, config.Path)
		}
	}
	return u.chooseModel(e, config)
}

// chooseModel keeps the user's model, if there is one.
func (u userFiles) chooseModel(e *wiring.Editor, config *wiring.File) error {
	if name, short := config.Get("model").(string); short {
		config.Set(document.Table{"default": cmp.Or(name, u.Broker.Model)}, "model")
	}
	config.Keep("model")
	config.Keep("model", "default")
	name := cmp.Or(config.Text("model", "default"), config.Text("model", "model"), config.Text("model", "name"))
	switch {
	case name == "" && u.Broker.Model == "":
		return problem.Input("neither Hermes nor the provider %s names a model", u.Broker.Provider).
			Hint("set model.default in %s, or pass --no-broker", config.Path)
	case name == "":
		config.Set(u.Broker.Model, "model", "default")
	case config.Text("model", "provider") != ourProvider:
		e.Note("Hermes will ask the provider %s for the model %.80q", u.Broker.Provider, name)
	}
	config.Set(ourProvider, "model", "provider")
	// These describe the provider that was, and some of Hermes would still use them.
	config.Delete("model", "base_url")
	config.Delete("model", "api_mode")
	return nil
}

// takeKeys takes the keys of the provider that Hermes has used so far, those of the
// broker's, and their copies.
func (u userFiles) takeKeys(e *wiring.Editor, config, env *wiring.File) {
	present := strings.ToLower(cmp.Or(config.Text("model", "provider"), "auto"))
	login := e.Open(filepath.Join(u.folder, "auth.json"), document.JSON{})
	// take has the keys that `hermes auth add` has pooled, too.
	take := func(provider, vendor, address, name string) {
		env.TakeKnownKey(u.Broker.KeyOf(vendor, address), env, name)
		pool, _ := login.Get("credential_pool", provider).(document.List)
		for i, entry := range pool {
			if field(entry, "auth_type") == "api_key" {
				key := u.Broker.KeyOf(vendor, cmp.Or(field(entry, "base_url"), address))
				login.TakeKnownKey(key, env, "credential_pool", provider, strconv.Itoa(i), "access_token")
			}
		}
	}

	variable := func(name string) string { return cmp.Or(env.Text(name), u.Getenv(name)) }
	vendor, address := "", config.Text("model", "base_url")
	switch present {
	case "openai-api":
		vendor, address = "openai", cmp.Or(address, variable("OPENAI_BASE_URL"))
		take(present, vendor, address, "OPENAI_API_KEY")
	case "anthropic":
		vendor, address = present, cmp.Or(address, variable("ANTHROPIC_BASE_URL"))
		take(present, vendor, address, "ANTHROPIC_API_KEY")
	case "auto", "openrouter":
		take("openrouter", "", cmp.Or(variable("OPENROUTER_BASE_URL"), "https://openrouter.ai/api/v1"), "OPENROUTER_API_KEY")
	case ourProvider:
	default:
		name := strings.TrimPrefix(present, "custom:")
		at := customProvider(config, name)
		entry := config.Get(at...)
		address = cmp.Or(field(entry, "api"), field(entry, "url"), field(entry, "base_url"), address)
		config.TakeKnownKey(u.Broker.KeyOf("", address), env, at.Child("api_key")...)
		take("custom:"+name, "", address, field(entry, "key_env"))
	}
	config.TakeKnownKey(u.Broker.KeyOf(vendor, address), env, "model", "api_key")
	env.TakeCopies() // A copy under OpenAI's name is not OpenAI's.
	if u.Broker.StandsFor("openai") {
		take("openai-api", "openai", variable("OPENAI_BASE_URL"), "OPENAI_API_KEY")
	}
	for _, file := range []*wiring.File{config, env, login} {
		file.TakeCopies()
	}
	env.NoteOtherKeys()
}

// customProvider returns the place of a provider's entry, in the old list or the new table.
func customProvider(config *wiring.File, name string) document.Path {
	old, _ := config.Get("custom_providers").(document.List)
	for i, entry := range old {
		if strings.EqualFold(strings.ReplaceAll(field(entry, "name"), " ", "-"), name) {
			return document.Path{"custom_providers"}.Item(i)
		}
	}
	return document.Path{"providers", name}
}
