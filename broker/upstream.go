package broker

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/broker/internal/transport"
	"github.com/sequester/sequester/broker/internal/wire"
	"github.com/sequester/sequester/internal/problem"
)

// API names a provider's wire format.
type API string

// The formats that the broker speaks.
const (
	Messages  API = "anthropic"   // Anthropic Messages
	Responses API = "openai"      // OpenAI Responses
	Chat      API = "openai-chat" // Chat Completions, also Ollama, vLLM and llama.cpp
)

func (api API) format() *wire.Format {
	switch api {
	case Messages:
		return wire.Messages()
	case Responses:
		return wire.Responses()
	case Chat:
		return wire.Chat()
	}
	return nil
}

// Upstream is the one provider and model that a Broker talks to. It holds no
// secret.
type Upstream struct {
	API API
	// BaseURL is read as the SDKs read it: https://api.anthropic.com for
	// Messages, https://api.openai.com/v1 for the others.
	BaseURL string
	Model   string
	// Proxy is an http, https or socks5 URL. The environment's is never used.
	Proxy string
	// AllowHTTP lets the key and the source travel unencrypted beyond loopback.
	AllowHTTP bool
	// CapField names the request field that carries the output cap, for a
	// server that understands only one, or is "none" for a server that accepts
	// none. When empty, the client's own field is used, or else the usual one.
	CapField string
}

// Validate reports an upstream that is malformed or would expose the key.
// Its errors never quote a URL, which might hold a password.
func (u Upstream) Validate() error {
	_, _, err := u.parse()
	return err
}

// parse returns the base URL, and the proxy's if there is one.
func (u Upstream) parse() (base, proxy *url.URL, err error) {
	format := u.API.format()
	if format == nil {
		return nil, nil, problem.Input("unknown provider API %q", u.API).Hint("use %s, %s or %s", Messages, Responses, Chat)
	}
	if u.Model == "" {
		return nil, nil, problem.Input("no model is named").Hint("pass --model, or set the model in the config")
	}
	if fields := format.CapFields(); u.CapField != "" && !slices.Contains(fields, u.CapField) {
		return nil, nil, problem.Input("%s has no output cap field %q", u.API, u.CapField).
			Hint("leave it out, or use one of: %s", strings.Join(fields, ", "))
	}
	if base, err = parseURL("base URL", u.BaseURL, "https", "http"); err != nil {
		return nil, nil, err
	}
	if u.Proxy != "" {
		if proxy, err = parseURL("proxy URL", u.Proxy, "https", "http", "socks5"); err != nil {
			return nil, nil, err
		}
	}
	if base.Scheme == "http" && !u.AllowHTTP && (proxy != nil || !isLoopback(base.Hostname())) {
		return nil, nil, problem.Input("the provider's base URL would carry the key and the source unencrypted beyond loopback").
			Hint("use https, or allow plain http for this provider in the config")
	}
	return base, proxy, nil
}

func parseURL(what, text string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme):
		return nil, problem.Input("the provider's %s is not valid", what).
			Hint("write it as SCHEME://HOST[:PORT][/PATH], with one of: %s", strings.Join(schemes, ", "))
	case u.User != nil || strings.ContainsAny(text, "?#"):
		return nil, problem.Input("the provider's %s has a user, password, query or fragment", what).
			Hint("the URL goes on record, so remove that part; a key belongs in a variable or a file")
	}
	return u, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (u Upstream) reach(base, proxy *url.URL) transport.Options {
	return transport.Options{Proxy: proxy, LoopbackOnly: base.Scheme == "http" && !u.AllowHTTP}
}

// rules are what every request to base must keep to.
func (u Upstream) rules(base *url.URL, outputTokens int64) wire.Rules {
	host := strings.ToLower(base.Hostname())
	return wire.Rules{
		Model: u.Model, OutputTokens: outputTokens, CapField: u.CapField,
		OpenAI: strings.HasSuffix(host, ".openai.com") || strings.HasSuffix(host, ".azure.com"),
	}
}

// RequestBytes returns the size that a request's body has when it leaves for u, once the
// broker has put its own limits in. That is what a budget is charged. It needs no key.
func (u Upstream) RequestBytes(body []byte, outputTokens int64) (int64, error) {
	base, _, err := u.parse()
	if err != nil || len(body) > maxRequestBytes { // It would never be read.
		return int64(len(body)), err
	}
	request, err := u.API.format().ReadRequest(body, u.rules(base, outputTokens))
	if err != nil {
		return 0, err
	}
	return int64(len(request.Body)), nil
}

// KeySource says where the provider's API key is. File wins over Env, and Env over Stored.
type KeySource struct {
	Env, File string
	Optional  bool // a local server may need no key
	Stored    KeySlot
}

// KeySlot is the place of a key that the owner has stored, encrypted. It takes a key and
// gives none back.
type KeySlot = credential.Slot

// Slot returns the place, in the authority's folder dir, of a key that goes to u alone.
func (u Upstream) Slot(provider, dir, masterKey string) KeySlot {
	destination := u.BaseURL
	if u.Proxy != "" && !strings.HasPrefix(strings.ToLower(u.BaseURL), "https:") {
		destination += " through " + u.Proxy // It reads what it carries.
	}
	return KeySlot{Dir: dir, MasterKey: masterKey, Provider: provider, Destination: destination}
}

// StoredKeys lists the providers that have a key in the authority's folder.
func StoredKeys(dir string) ([]string, error) { return credential.FilledSlots(dir) }

// Check reports whether the key is there, without opening its file. New reads it.
func (s KeySource) Check() error { return credential.Source(s).Check() }
