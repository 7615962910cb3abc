package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func TestAuthorIsChosenApartFromTheReviewer(t *testing.T) {
	s, err := loadTested("host: builtin\nmodel: judge\nprices: {judge: {input: 1, output: 1}}\nbudget: {money: 1}\n"+
		"run: {host: Claude, model: writer, scopes: [], egress: {hosts: [example.com]}}\n", "")
	if err != nil {
		t.Fatal(err)
	}
	for chosen, want := range map[wire.AuthorChoice]string{
		{}:                           "claude anthropic writer",
		{Host: "CLAUDE", Model: "m"}: "claude anthropic m",
		{Host: "codex"}:              "codex openai gpt-5.5",
	} {
		r, err := s.Run(chosen)
		if err != nil {
			t.Fatal(err)
		}
		got := r.Host + " " + r.Model.Provider + " " + r.Model.Upstream.Model
		if got != want || !slices.Equal(r.Scopes, []string{"model:" + r.Model.Provider}) || len(r.Egress.Hosts) != 1 {
			t.Errorf("%+v gives %s with %v and %+v", chosen, got, r.Scopes, r.Egress)
		}
	}
}

func TestOnlyIndependenceIsInThePolicy(t *testing.T) {
	policy := func(text string) string {
		return string(mustLoad(t, "host: builtin\n"+text, Flags{}).Policy().Canonical())
	}
	plain := policy("")
	if policy("run: {host: codex}\nadmission: {require_independent: false}") != plain || strings.Contains(plain, "admission") {
		t.Errorf("a policy without the demand has changed: %s", plain)
	}
	if demanding := policy("admission: {require_independent: true}"); !strings.Contains(demanding, `"independent":true`) {
		t.Error(demanding)
	}
}

func TestBadRunsAreRefusedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"host: builtin":            "unknown agent program",
		"provider: nobody":         "unknown provider",
		"toolchain: go":            "no name under `toolchains`",
		"scopes: [spend:payments]": "only tools and memory",
		"scopes: ['*']":            "only tools and memory",
		"caches: {a/b: /a}":        "cache's name",
		"env: {HOME: /}":           "cannot set",
		"memory: 1M":               "at least",
		"egress: {ports: [8787]}":  "8787",
		"egress: {host: a}":        "host",
	} {
		_, err := loadTested("version: 1\nrun: {"+text+"}\n", "")
		if !problem.IsInput(err) || !strings.Contains(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
