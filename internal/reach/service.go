package reach

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sequester/sequester/internal/problem"
)

const (
	// Placeholder marks where a service's secret goes, in its URL's path or in its header.
	Placeholder = "{secret}"
	// ServiceRoot begins the door's path of every service.
	ServiceRoot = "/service/"
	// TelegramService is the name of the service that the short form `telegram` declares.
	TelegramService = "telegram"

	telegramURL   = "https://api.telegram.org"
	defaultHeader = "Authorization: Bearer " + Placeholder
)

// ServicePath returns the path at which the door serves a service. What follows it in a
// request is added to the service's URL.
func ServicePath(name string) string { return ServiceRoot + name }

// Service is an HTTP API to which the broker adds a credential.
type Service struct {
	Name string `json:"name"`
	// URL has no final slash. Its path may hold Placeholder.
	URL string `json:"url"`
	// Secret is the credential's name.
	Secret string `json:"secret"`
	// Header is "Name: value" with Placeholder in the value, or "" if the secret goes in the path.
	Header string `json:"header,omitempty"`
	// Methods are in upper case. None means all that a service can have.
	Methods  []string  `json:"methods,omitempty"`
	Telegram *Telegram `json:"telegram,omitempty"`
}

// Telegram says whom a bot hears and to whom it writes.
type Telegram struct {
	// Users are heard, in their private chats and in Chats.
	Users []int64 `json:"users"`
	// Chats are groups and channels. Their ids are negative.
	Chats []int64 `json:"chats,omitempty"`
}

// HasChat reports whether the bot may write to a chat. A private chat has its user's id.
func (t *Telegram) HasChat(id int64) bool {
	return slices.Contains(t.Users, id) || slices.Contains(t.Chats, id)
}

// Endpoint is a service's URL in parts.
type Endpoint struct {
	Scheme string
	Host   Host
	// Path is escaped, but for Placeholder.
	Path string
}

// Origin names whoever gets to see the secret.
func (e Endpoint) Origin() string { return e.Scheme + "://" + e.Host.String() }

// Endpoint parses s.URL. Its errors quote no more than the host, as people paste tokens into URLs.
func (s Service) Endpoint() (Endpoint, error) {
	scheme, rest, _ := strings.Cut(s.URL, "://")
	scheme = strings.ToLower(scheme)
	port, known := map[string]uint16{"https": httpsPort, "http": 80}[scheme]
	if !known || strings.ContainsAny(rest, "?#") {
		return Endpoint{}, problem.Input("a service's URL must be https://HOST[:PORT][/PATH], with no query or fragment")
	}
	authority, _, _ := strings.Cut(rest, "/")
	host, err := ParseHost(authority, port)
	if err != nil {
		return Endpoint{}, err
	}
	if address, _ := host.Address(); scheme == "http" && !address.IsLoopback() {
		return Endpoint{}, problem.Input("the secret would travel unencrypted to %s", host.Name).Hint("use https; plain http is for loopback alone")
	}
	path := strings.TrimRight(rest[len(authority):], "/")
	if !PlainPath(strings.Replace(path, Placeholder, "x", 1)) {
		return Endpoint{}, problem.Input("the path of a service's URL has a dot segment, a second %s or a character that needs escaping", Placeholder)
	}
	return Endpoint{scheme, host, path}, nil
}

// PlainPath reports whether an escaped path stays below whatever it is added to, however
// a server reads it: escapes undone once or twice, backslashes as slashes, parameters cut off.
func PlainPath(path string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~!$&'()*+,;=:@%/[]"
	if path != "" && path[0] != '/' || strings.Trim(path, allowed) != "" {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		plain, err := url.PathUnescape(segment)
		if err != nil || !plainSegment(plain) {
			return false
		}
	}
	return true
}

func plainSegment(segment string) bool {
	name, _, _ := strings.Cut(segment, ";")
	if strings.HasPrefix(name, ".") && strings.Trim(name, ". ") == "" ||
		strings.ContainsFunc(segment, func(r rune) bool { return r < ' ' || strings.ContainsRune("/\\?#\x7f\uFFFD\uFF0E\uFF0F\uFF3C", r) }) {
		return false
	}
	for rest := segment; ; { // A second layer of escapes.
		var found bool
		if _, rest, found = strings.Cut(rest, "%"); !found {
			return true
		}
		if len(rest) >= 2 && strings.Trim(rest[:2], "0123456789abcdefABCDEF") == "" || strings.HasPrefix(rest, "u") {
			return false
		}
	}
}

// Allows reports whether the service may be asked with an HTTP method.
func (s Service) Allows(method string) bool {
	return slices.Contains(serviceMethods(), method) && (len(s.Methods) == 0 || slices.Contains(s.Methods, method))
}

// serviceMethods leaves out TRACE, which sends the credential back.
func serviceMethods() []string {
	return []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
}

func parseMethod(text string) (string, error) {
	method := strings.ToUpper(text)
	if !slices.Contains(serviceMethods(), method) {
		return "", problem.Input("%.40q is not a method that a service can have", text).Hint("use %s", strings.Join(serviceMethods(), ", "))
	}
	return method, nil
}

// parseHeader quotes nothing, as the text may be the credential itself.
func parseHeader(text string) (string, error) {
	name, value, _ := strings.Cut(text, ":")
	name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
	switch {
	case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || strings.Count(value, Placeholder) != 1:
		return "", problem.Input("a header must have a name, a colon and %s once", Placeholder).Hint("write it in quotes, as in %q", defaultHeader)
	case slices.Contains([]string{"Host", "Connection", "Content-Length", "Transfer-Encoding", "Accept-Encoding", "Trailer", "Upgrade"}, name):
		return "", problem.Input("the header %s cannot carry a secret", name)
	}
	return name + ": " + value, nil
}
