package reach

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// Decode reads an `egress` block. A nil or null node is the zero Policy. Every error is an *Error.
func Decode(node *yaml.Node) (Policy, error) {
	block, err := section(node, "egress", "hosts", "networks", "ports", "services", "telegram")
	if err != nil {
		return Policy{}, err
	}
	var p Policy
	if p.Networks, err = list(block["networks"], "networks", parseNetwork); err != nil {
		return Policy{}, err
	}
	if p.Ports, err = list(block["ports"], "ports", parsePort); err != nil {
		return Policy{}, err
	}
	if p.Services, err = decodeServices(block["services"]); err != nil {
		return Policy{}, err
	}
	if !isNull(block["telegram"]) {
		telegram, err := decodeTelegram(block["telegram"])
		if err != nil {
			return Policy{}, err
		}
		p.Services = append(p.Services, telegram)
	}
	if p.Hosts, err = list(block["hosts"], "hosts", p.parseListed); err != nil {
		return Policy{}, err
	}
	return p, nil
}

// parseListed reads an entry of `hosts`, and refuses one that the rest of p contradicts.
func (p Policy) parseListed(text string) (Host, error) {
	host, err := parsePattern(text)
	if err != nil {
		return Host{}, err
	}
	if address, ok := host.Address(); ok {
		if kind := p.Bars(address, nil); kind != "" {
			return Host{}, problem.Input("%s needs its own entry, as %s addresses do", address, kind).
				Hint("add it to `networks`; a port of this machine's loopback is better listed under `ports`")
		}
	}
	if telegram, ok := p.Telegram(); ok {
		if endpoint, _ := telegram.Endpoint(); host.covers(endpoint.Host) {
			return Host{}, problem.Input("%s would let the bot talk to Telegram past the list of users", host).
				Hint("remove it; `telegram` needs no entry under `hosts`")
		}
	}
	return host, nil
}

func decodeServices(node *yaml.Node) ([]Service, error) {
	entries, err := pairs(node, "services")
	if err != nil {
		return nil, err
	}
	var services []Service
	for _, entry := range entries {
		name, err := actor.ParseName(entry.key.Value)
		switch {
		case err != nil:
			return nil, at(entry.key, problem.Input("%.80q cannot be a service's name", entry.key.Value).Hint("use letters, digits and - _ ."))
		case name == TelegramService:
			return nil, at(entry.key, problem.Input("telegram has a form of its own, which lists its users").Hint("move it up, beside `services`"))
		case slices.ContainsFunc(services, func(s Service) bool { return s.Name == name }):
			return nil, at(entry.key, problem.Input("the service %s is declared twice", name))
		}
		service, err := decodeService(name, entry)
		if err != nil {
			return nil, err
		}
		services = append(services, service)
	}
	return services, nil
}

func decodeService(name string, entry pair) (Service, error) {
	what := "the service " + name
	block, err := section(entry.value, what, "url", "secret", "header", "methods")
	if err != nil {
		return Service{}, err
	}
	if err := require(block, entry.key, what, "url", "secret"); err != nil {
		return Service{}, err
	}
	s := Service{Name: name}
	if s.URL, err = scalar(block["url"], "url", parseURL); err != nil {
		return Service{}, err
	}
	if endpoint, _ := s.Endpoint(); endpoint.Origin() == telegramURL+":443" {
		return Service{}, at(block["url"], problem.Input("as a plain service, Telegram would pass on what anybody writes").Hint("use `telegram`, beside `services`"))
	}
	if s.Secret, err = scalar(block["secret"], "secret", ParseSecretName); err != nil {
		return Service{}, err
	}
	if s.Methods, err = list(block["methods"], "methods", parseMethod); err != nil {
		return Service{}, err
	}
	if block["methods"] != nil && len(s.Methods) == 0 {
		return Service{}, at(block["methods"], problem.Input("methods is empty").Hint("list some, or remove the line to allow all"))
	}
	switch header, inPath := block["header"], strings.Contains(s.URL, Placeholder); {
	case header != nil && inPath:
		err = at(header, problem.Input("%s has its secret both in the URL and in a header", what).Hint("keep one"))
	case header != nil:
		s.Header, err = scalar(header, "header", parseHeader)
	case !inPath:
		s.Header = defaultHeader
	}
	return s, err
}

func decodeTelegram(node *yaml.Node) (Service, error) {
	block, err := section(node, "telegram", "secret", "users", "chats", "url")
	if err != nil {
		return Service{}, err
	}
	if err := require(block, node, "telegram", "secret", "users"); err != nil {
		return Service{}, err
	}
	s := Service{Name: TelegramService, URL: telegramURL, Telegram: &Telegram{}}
	if s.Secret, err = scalar(block["secret"], "secret", ParseSecretName); err != nil {
		return Service{}, err
	}
	if s.Telegram.Users, err = list(block["users"], "users", parseUser); err != nil {
		return Service{}, err
	}
	if s.Telegram.Chats, err = list(block["chats"], "chats", parseChat); err != nil {
		return Service{}, err
	}
	if url := block["url"]; url != nil {
		if s.URL, err = scalar(url, "url", parseURL); err != nil {
			return Service{}, err
		}
		if strings.Contains(s.URL, Placeholder) {
			return Service{}, at(url, problem.Input("the URL of a Bot API server ends before /bot").Hint("the broker adds that part"))
		}
	}
	return s, nil
}

func parseURL(text string) (string, error) {
	_, err := Service{URL: text}.Endpoint()
	return strings.TrimRight(text, "/"), err
}

// ParseSecretName returns the one spelling of a secret's name. Its error does not quote
// the text, which may be the secret itself.
func ParseSecretName(text string) (string, error) {
	name, err := actor.ParseName(text)
	if err != nil || len(name) > maxSecretName {
		return "", problem.Input("that is not the name of a secret").
			Hint("use up to %d letters, digits and - _ . for the name, and give the value to `sequester secret add NAME`", maxSecretName)
	}
	return name, nil
}

// maxSecretName is shorter than most tokens, so that a pasted one is not taken for a name.
const maxSecretName = 31

func parseUser(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id <= 0 || strconv.FormatInt(id, 10) != text {
		return 0, problem.Input("%.20q is not the id of a Telegram user", text).
			Hint("give the number, as a @name can pass to somebody else; groups and channels go under `chats`")
	}
	return id, nil
}

func parseChat(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id >= 0 || strconv.FormatInt(id, 10) != text {
		return 0, problem.Input("%.20q is not the id of a Telegram group or channel", text).Hint("such an id is a negative number; people go under `users`")
	}
	return id, nil
}
