package reach

import (
	"encoding/json"
	"errors"
	"net/netip"
	"net/url"
	"path"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/internal/problem"
)

func decode(t *testing.T, text string) (Policy, error) {
	t.Helper()
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	return Decode(document.Content[0])
}

const everything = `Hosts: [PyPI.org., "*.Example.com:8443", bücher.example, "[2606:4700::1]", "10.1.2.3:5432", pypi.org]
networks: [10.1.2.0/24, "fd00::1"]
ports: 8931
services:
  Forge: {url: "https://forge.example/api/", secret: FORGE_TOKEN, methods: [get, POST]}
  keyed: {url: "https://keyed.example", secret: k, header: "x-api-key:{secret}"}
  pathed: {url: "http://localhost:81/v1/{secret}", secret: k}
telegram:
  secret: bot-token
  users: [7, "8"]
  chats: -100
`

func TestDecodeReadsEveryKey(t *testing.T) {
	want := Policy{
		Hosts:    []Host{{"pypi.org", 443}, {"*.example.com", 8443}, {"xn--bcher-kva.example", 443}, {"2606:4700::1", 443}, {"10.1.2.3", 5432}},
		Networks: []netip.Prefix{netip.MustParsePrefix("10.1.2.0/24"), netip.MustParsePrefix("fd00::1/128")},
		Ports:    []uint16{8931},
		Services: []Service{
			{Name: "forge", URL: "https://forge.example/api", Secret: "forge_token", Header: "Authorization: Bearer {secret}", Methods: []string{"GET", "POST"}},
			{Name: "keyed", URL: "https://keyed.example", Secret: "k", Header: "X-Api-Key: {secret}"},
			{Name: "pathed", URL: "http://localhost:81/v1/{secret}", Secret: "k"},
			{Name: "telegram", URL: "https://api.telegram.org", Secret: "bot-token", Telegram: &Telegram{Users: []int64{7, 8}, Chats: []int64{-100}}},
		},
	}
	got, err := decode(t, "\uFEFF"+strings.ReplaceAll(everything, "\n", "\r\n"))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if p, err := Decode(nil); err != nil || !p.Empty() || got.Empty() {
		t.Errorf("no block gives %+v, %v", p, err)
	}
}

func TestDecodeRefusesWithTheLine(t *testing.T) {
	const token = "123456:AAHpastedByMistake"
	for text, want := range map[string]string{
		"host: a.example":                      "unknown key",
		"ports: 2":                             "already set",
		"hosts: ['*']":                         "not a pattern",
		"hosts: ['a.*.example']":               "not a pattern",
		"hosts: ['*.com']":                     "too wide",
		"hosts: ['*.8.8.8.8']":                 "too wide",
		"hosts: ['https://a.example']":         "no scheme",
		"hosts: ['a.example:0']":               "not a port",
		"hosts: ['a.example:65536']":           "not a port",
		"hosts: ['a..example']":                "not a host",
		"hosts: ['u:1@a.example:1']":           "no user",
		"hosts: ['fe80::1%eth0']":              "not a host",
		"hosts: [2130706433]":                  "unusual spelling",
		"hosts: [0x7f.0x1]":                    "unusual spelling",
		"hosts: [0177.0.0.1]":                  "unusual spelling",
		"hosts: [１２７.0.0.1]":                   "unusual spelling",
		"hosts: [10.0.0.1]":                    "own entry, as private",
		"hosts: [LocalHost]":                   "own entry, as loopback",
		"hosts: ['[::ffff:169.254.1.1]:80']":   "own entry, as link-local",
		"hosts: [{a: b}]":                      "plain text",
		"hosts: [!x a.example]":                "plain text",
		"networks: [0.0.0.0/0]":                "within one",
		"networks: ['::/3']":                   "within one",
		"networks: [8.8.8.0/24]":               "within one",
		"networks: [10.0.0.1/8]":               "bits set",
		"networks: ['::ffff:10.0.0.0/104']":    "not a network",
		"services: [a]":                        "must be a set",
		"services: {a: {secret: s}}":           "needs `url`",
		"services: {telegram: {}}":             "form of its own",
		"services: {a/b: {}}":                  "service's name",
		"telegram: {secret: s}":                "needs `users`",
		"telegram: {secret: s, users: ['@a']}": "not the id",
		"telegram: {secret: s, users: [-1]}":   "not the id",

		"telegram: {secret: s, users: 1, chats: 1}":                                   "not the id",
		"telegram: {secret: '" + token + "', users: 1}":                               "not the name of a secret",
		"telegram: {secret: s, users: 1, url: 'https://t.example/bot{secret}'}":       "ends before",
		"hosts: ['*.telegram.org']\ntelegram: {secret: s, users: 1}":                  "past the list",
		"services: {a: {secret: s, url: 'https://API.telegram.org./bot{secret}'}}":    "what anybody writes",
		"services: {a: {secret: s, url: 'http://a.example'}}":                         "unencrypted",
		"services: {a: {secret: s, url: 'https://a.example/?k=" + token + "'}}":       "no query",
		"services: {a: {secret: s, url: 'https://" + token + "@a.example'}}":          "no user",
		"services: {a: {secret: s, url: 'https://{secret}.example'}}":                 "not a host",
		"services: {a: {secret: s, url: 'https://a.example/x/../y'}}":                 "dot segment",
		"services: {a: {secret: s, url: 'https://a.example', methods: trace}}":        "not a method",
		"services: {a: {secret: s, url: 'https://a.example', methods: []}}":           "is empty",
		"services: {a: {secret: s, url: 'https://a.example', header: " + token + "}}": "once",
		"services: {a: {secret: s, url: 'https://a.b', header: 'host: {secret}'}}":    "cannot carry",
		"services: {a: {secret: s, url: 'https://a.b/{secret}', header: x}}":          "both",
		"services: {a: &s {secret: s, url: 'https://a.b'}, A: *s}":                    "twice",
	} {
		_, err := decode(t, "ports: 1\n"+text)
		fault, ok := errors.AsType[*Error](err)
		if !ok || fault.Line != 2 || !problem.IsInput(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pasted") {
			t.Errorf("%s: got %v, want %q on line 2", text, err, want)
		}
	}
}

func TestListsMatchesWholeLabelsAndThePort(t *testing.T) {
	p, err := decode(t, `hosts: [a.example, "*.b.example", "bücher.example:80"]`)
	if err != nil {
		t.Fatal(err)
	}
	for target, want := range map[string]bool{
		"a.example": true, "A.EXAMPLE.:443": true, "x.b.example": true, "x.y.b.example": true, "xn--bcher-kva.example:80": true, "BÜCHER.example:80": true,
		"a.example:80": false, "x.a.example": false, "b.example": false, "xb.example": false, "a.example.evil.test": false,
		"*.b.example": false, ".b.example": false, "a.example..": false, "x.b.example:444": false, "[a.example]:443": false,
	} {
		if host, err := ParseHost(target, 443); (err == nil && p.Lists(host)) != want {
			t.Errorf("%s: listed is not %v (%v)", target, want, err)
		}
	}
}

func TestSpecialAddressesNeedTheirOwnEntry(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("93.184.216.7")}
	for _, c := range []struct{ address, networks, want string }{
		{"93.184.216.34", "", ""},
		{"2606:4700::1", "", ""},
		{"172.32.0.1", "", ""},
		{"127.9.9.9", "", "loopback"},
		{"::1", "127.0.0.0/8", "loopback"},
		{"0.0.0.0", "127.0.0.0/8", "unspecified"},
		{"::", "", "unspecified"},
		{"172.31.255.255", "10.0.0.0/8", "private"},
		{"::ffff:192.168.0.1", "", "private"},
		{"::ffff:192.168.0.1", "192.168.0.0/24", ""},
		{"::10.0.0.1", "", "unassigned"},
		{"fec0::1", "", "unassigned"},
		{"fd12::1", "", "private"},
		{"fe80::1", "", "link-local"},
		{"fe80::1%lo", "fe80::/10", "malformed"},
		{"169.254.1.1", "0.0.0.0/0", "link-local"},
		{"169.254.169.254", "169.254.0.0/16", "cloud metadata"},
		{"100.100.100.200", "100.64.0.0/10", "cloud metadata"},
		{"100.100.100.201", "100.64.0.0/10", ""},
		{"100.64.0.1", "", "carrier-grade NAT"},
		{"239.1.1.1", "", "multicast"},
		{"255.255.255.255", "", "reserved"},
		{"64:ff9b::808:808", "", "translated"},
		{"64:ff9b::808:808", "64:ff9b::/96", ""},
		{"64:ff9b::a00:1", "64:ff9b::/96", "private"},
		{"2002:7f00:1::", "2002::/16", "loopback"},
		{"2001::1", "", "translated"},
		{"93.184.216.7", "", "local"},
		{"93.184.216.7", "93.184.216.7/32", ""},
	} {
		var p Policy
		for network := range strings.FieldsSeq(c.networks) {
			p.Networks = append(p.Networks, netip.MustParsePrefix(network))
		}
		if got := p.Bars(netip.MustParseAddr(c.address), own); got != c.want {
			t.Errorf("%s with [%s]: got %q, want %q", c.address, c.networks, got, c.want)
		}
	}
}

func TestPlainPath(t *testing.T) {
	for _, text := range []string{"", "/", "/a/b.c/", "/.github/a..b", "/a%20b/100%25", "/caf%C3%A9", "/a;v=1"} {
		if !PlainPath(text) {
			t.Errorf("%q is refused", text)
		}
	}
	for _, text := range []string{
		"a", "@evil.test", "/..", "/a/./b", "/%2e%2E/", "/.%2e", "/..;x/", "/..%20/", "/a%2Fb", "/a%5cb", `/a\b`, "/%252e%252e/", "/%25u002e",
		"/a%00", "/a%3Fb", "/a%", "/%c0%ae%c0%ae/", "/%EF%BC%8E%EF%BC%8E/", "/a b",
	} {
		if PlainPath(text) {
			t.Errorf("%q is taken", text)
		}
	}
}

func FuzzPlainPath(f *testing.F) {
	f.Add("/a/%252e%252e/b;c")
	f.Fuzz(func(t *testing.T, text string) {
		for layer, ok := 0, PlainPath(text); ok && layer < 4; layer++ {
			if !strings.HasPrefix(path.Clean("/base"+strings.ReplaceAll(text, `\`, "/"))+"/", "/base/") {
				t.Fatalf("%q leaves its base", text)
			}
			text, _ = url.PathUnescape(text)
		}
	})
}

func FuzzParseHost(f *testing.F) {
	for _, seed := range []string{"Bücher.example.:80", "[::ffff:1.2.3.4]:1", "::1", "0x7f.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		host, err := ParseHost(text, 443)
		if err != nil {
			return
		}
		if again, err := ParseHost(host.String(), 1); err != nil || again != host || host.IsPattern() {
			t.Fatalf("%q gives %v, and that %v, %v", text, host, again, err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(everything)
	f.Add("&a {hosts: *a, services: {b: *a}}")
	f.Fuzz(func(t *testing.T, text string) {
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
			return
		}
		p, err := Decode(document.Content[0])
		if err != nil {
			if fault, ok := errors.AsType[*Error](err); !ok || fault.Line < 1 || !problem.IsInput(err) {
				t.Fatalf("no line, or not bad input: %v", err)
			}
			return
		}
		var again Policy
		if data, err := json.Marshal(p); err != nil || json.Unmarshal(data, &again) != nil || !reflect.DeepEqual(p, again) {
			t.Fatalf("%+v comes back as %+v", p, again)
		}
	})
}
