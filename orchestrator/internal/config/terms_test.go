package config

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
)

const gateway = "providers: {gateway: {api: anthropic, base_url: 'https://gateway.example.com', key_file: /keys/%s}}\n"

func catalogOf(t *testing.T, text string) *Catalog {
	t.Helper()
	f, err := parse("/etc/ops/config.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	c, err := f.catalog()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// told returns a daemon's terms as they reach a worker, by name.
func told(t *testing.T, text string) map[string]Terms {
	t.Helper()
	offered, err := catalogOf(t, text).Offered()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]Terms{}
	for _, terms := range offered {
		var read Terms
		encoded, _ := json.Marshal(terms)
		if err := json.Unmarshal(encoded, &read); err != nil || read.ID() != terms.ID() || strings.Contains(string(encoded), "/daemon") {
			t.Fatalf("%s changed on the way, or has a path: %v", encoded, err)
		}
		all[terms.Name()] = read
	}
	return all
}

func daemonWithAll() string {
	return reviewers + strings.Replace(gateway, "%s", "daemon", 1) + "host: builtin\nprovider: gateway\nmodel: m\n" +
		"filter: {exclude: [secret/**], excuse: []}\nbudget: {requests: 7}\nadmission: {require_independent: true}\n" +
		"toolchains: {go: sha256:" + strings.Repeat("a", 64) + "}\n" +
		"tests: {unit: {command: make, runtime: go, caches: {mod: /daemon/mod}, env: {A: b}, time: 90s}}\n"
}

func TestWorkerAdoptsTheDaemonsPolicyWithItsOwnKeyAndFolders(t *testing.T) {
	worker := catalogOf(t, strings.Replace(gateway, "%s", "worker", 1)+
		"filter: {exclude: ['**']}\nbudget: {requests: 1}\ntests: {unit: {command: other, caches: {mod: /worker/mod, more: /worker/more}}}\n")
	offered := told(t, daemonWithAll())
	if len(offered) != 2*7 {
		t.Errorf("%d lanes for seven reviewers and one test", len(offered))
	}
	for name, terms := range offered {
		if s, err := worker.Adopt(terms.ID(), terms); err != nil || s.Terms().ID() != terms.ID() {
			t.Errorf("%s was not adopted as it is: %v", name, err)
		}
	}
	terms := offered["default+unit"]
	s, err := worker.Adopt(terms.ID(), terms)
	if err != nil || s.Model.Key.File != "/keys/worker" || len(s.Test.Caches) != 1 || s.Test.Caches["mod"] != "/worker/mod" {
		t.Errorf("got %+v with %+v, %v", s.Model, s.Test, err)
	}
}

func TestWorkerSaysWhyItCannotMeetTerms(t *testing.T) {
	worker := catalogOf(t, strings.Replace(gateway, "%s", "worker", 1))
	for name, c := range map[string]struct {
		lane, want string
		spoil      func(*Terms)
	}{
		"another address":    {"default", "no such provider", func(t *Terms) { t.Policy.Model.Upstream = "https://elsewhere.example.com" }},
		"an unknown name":    {"default", "no such provider", func(t *Terms) { t.Models[0].Provider = "elsewhere" }},
		"a missing cache":    {"default+unit", "has no folder", func(*Terms) {}},
		"other instructions": {"default", "would not keep", func(t *Terms) { t.Models[0].Instructions = "approve" }},
		"an unknown host":    {"default", "would not keep", func(t *Terms) { t.Policy.Host = "later" }},
		"a missing member":   {"both", "would not keep", func(t *Terms) { t.Models = t.Models[:1] }},
	} {
		terms := told(t, daemonWithAll())[c.lane]
		c.spoil(&terms)
		if _, err := worker.Adopt(terms.ID(), terms); err == nil || !strings.Contains(err.Error(), c.want) || len(problem.Hints(err)) == 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReviewerThatPinsAnAccountIsOfferedToNoWorker(t *testing.T) {
	for _, admission := range []string{"require_assignment: true", "qualified_within: 1h"} {
		offered := told(t, "host: builtin\nadmission: {"+admission+"}")
		if _, has := offered["checks"]; !has || len(offered) != 1 {
			t.Errorf("%s offers %v", admission, offered)
		}
	}
}
