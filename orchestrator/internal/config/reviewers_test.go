package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// reviewers ends on line 6.
const reviewers = `reviewers:
  Quick: {model: small}
  deep: {model: large}
  agent: {host: codex}
  most: {panel: [quick, DEEP, agent], quorum: 2}
  both: {panel: [quick, deep]}
`

func choose(text string, flags Flags) (*Settings, error) {
	f, err := parse("/etc/ops/config.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return f.choose(flags)
}

func mustChoose(t *testing.T, text string, flags Flags) *Settings {
	t.Helper()
	s, err := choose(text, flags)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func describe(s *Settings) string {
	text := s.Host
	for _, member := range s.Members() {
		text += " " + member.Model.Upstream.Model
	}
	return text
}

func TestReviewerIsChosenByFlagsThenByTheConfig(t *testing.T) {
	for _, c := range []struct {
		config string
		flags  Flags
		want   string
	}{
		{"", Flags{}, "checks"},
		{"", Flags{Reviewer: "QUICK"}, "builtin small"},
		{"", Flags{Reviewer: "most"}, "panel large small gpt-5.5"},
		{"host: claude\nmodel: top", Flags{Reviewer: "default"}, "claude top"},
		{"provider: openai\nmodel: top", Flags{Reviewer: "agent"}, "codex gpt-5.5"},
		{"reviewer: deep", Flags{}, "builtin large"},
		{"reviewer: deep", Flags{Host: "claude"}, "claude large"},
		{"reviewer: deep", Flags{Model: "other"}, "builtin other"},
		{"reviewer: deep", Flags{Reviewer: "checks"}, "checks"},
		{"reviewer: both", Flags{}, "panel large small"},
		{"reviewer: both", Flags{Host: "builtin", Model: "other"}, "builtin other"},
	} {
		if got := describe(mustChoose(t, reviewers+c.config, c.flags)); got != c.want {
			t.Errorf("%q with %+v: got %s, want %s", c.config, c.flags, got, c.want)
		}
	}
}

func TestBadReviewersAreRefusedWithTheirLine(t *testing.T) {
	x := Flags{Reviewer: "x"}
	for _, c := range []struct {
		config string
		flags  Flags
		want   string
	}{
		{"  x:", Flags{}, `line 7: reviewer "x" is empty`},
		{"  checks: {model: m}", Flags{}, `line 7: the reviewer name "checks" is built in`},
		{"  a b: {model: m}", Flags{}, "line 7: a reviewer's name"},
		{"  quick: {model: m}", Flags{}, "line 7: reviewers.quick is already set on line 2"},
		{"  x:\n    host: claud", Flags{}, `line 8: unknown host "claud"`},
		{"  x:\n    provider: opnai", Flags{}, `line 8: unknown provider "opnai"`},
		{"  x: {host: checks, model: m}", Flags{}, "line 7: the checks host uses no"},
		{"  x: {host: claude, provider: openai}", x, "line 7: claude does not speak"},
		{"  x: {model: m, quorum: 1}", Flags{}, `line 7: reviewer "x" has a quorum and no panel`},
		{"  x: {model: m, panel: [quick, deep]}", Flags{}, `line 7: panel "x" has a host`},
		{"  x: {panel: []}", Flags{}, `line 7: panel "x" has 0 members`},
		{"  x:\n    panel: quick, deep", Flags{}, `line 8: panel "x" has 1 member`},
		{"  x: {panel: [a, b, c, d, e, f, g, h, i, j]}", Flags{}, "has 10 members"},
		{"  x: {panel: [quick, deep], quorum: 0}", Flags{}, "line 7: reviewers.x.quorum must be"},
		{"  x:\n    panel: [quick, deep]\n    quorum: 3", Flags{}, "line 9: the 2 members"},
		{"  x:\n    panel:\n      - quick\n      - depe", Flags{}, `line 10: unknown reviewer "depe"; did you mean "deep"?`},
		{"  x: {panel: [quick, checks]}", Flags{}, `line 7: "checks" is no model`},
		{"  x: {panel: [quick, x]}", Flags{}, `line 7: "x" is a panel`},
		{"  x: {panel: [quick, Quick]}", Flags{}, `line 7: "quick" sits twice`},
		{"  twin: {host: builtin, provider: anthropic, model: Small}\n  x: {panel: [quick, twin]}", x, `line 8: "quick" and "twin" are the same reviewer`},
		{"  y: {provider: openai}\n  z: {provider: openai-chat}\n  x: {panel: [y, z]}", x, `line 9: "y" and "z" are the same reviewer`},
		{"reviewer: moost", Flags{}, `line 7: unknown reviewer "moost"; did you mean "most"?`},
		{"reviewer: most\nhost: builtin", Flags{}, "line 8: host is set, and so is reviewer on line 7"},
		{"", Flags{Reviewer: "moost"}, `unknown reviewer "moost"; did you mean "most"?`},
		{"", Flags{Reviewer: "deep", Model: "m"}, "--reviewer stands for"},
		{"reviewer: most", Flags{Model: "m"}, "has no one provider or model"},
	} {
		if _, err := choose(reviewers+c.config, c.flags); !problem.IsInput(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %+v: got %v, want %q", c.config, c.flags, err, c.want)
		}
	}
}

func TestPanelsDigestCoversItsMembersAndQuorumAndNoName(t *testing.T) {
	digest := func(text string) string { return mustChoose(t, text, Flags{Reviewer: "most"}).Policy().Digest() }
	seen := []string{digest(reviewers)}
	for _, edit := range [][2]string{{"quorum: 2", "quorum: 3"}, {", agent]", "]"}, {"model: large", "model: huge"}, {"{model: large", "{host: claude, model: large"}} {
		edited := digest(strings.Replace(reviewers, edit[0], edit[1], 1))
		if slices.Contains(seen, edited) {
			t.Errorf("%v keeps the digest", edit)
		}
		seen = append(seen, edited)
	}
	if digest(strings.NewReplacer("[quick, DEEP, agent]", "[other, deep, quick]", "agent:", "other:").Replace(reviewers)) != seen[0] {
		t.Error("the members' names or order change the digest")
	}
}

func TestPanelReservesEveryMembersBudget(t *testing.T) {
	s := mustChoose(t, reviewers+"budget: {tokens: 1000}", Flags{Reviewer: "most"})
	if got := s.Reservation(); got != (Allowance{Jobs: 1, Tokens: 3000}) {
		t.Errorf("got %+v", got)
	}
}

func TestCatalogHasOnlyWhatTheConfigNames(t *testing.T) {
	for config, cases := range map[string]map[wire.Submit]string{
		"": {
			{}: "checks", {Reviewer: "Most"}: "most", {Reviewer: "default"}: "checks", {Host: "codex"}: "agent", {Model: "large"}: "deep",
			{Host: "builtin"}: "", {Host: "claude"}: "", {Model: "dear"}: "", {Reviewer: "deep", Model: "small"}: "", {Reviewer: "nobody"}: "",
		},
		"host: builtin":  {{}: "default", {Host: "builtin"}: "default", {Host: "checks"}: "checks", {Provider: "openai-chat"}: ""},
		"reviewer: deep": {{}: "deep", {Host: "builtin"}: "deep", {Host: "builtin", Model: "small"}: "quick"},
	} {
		f, err := parse("config.yaml", []byte(reviewers+config))
		if err != nil {
			t.Fatal(err)
		}
		catalog, err := f.catalog()
		if err != nil {
			t.Fatal(err)
		}
		listed := catalog.Reviewers()
		if listed[0].Name != cases[wire.Submit{}] || !listed[0].Default || listed[1].Default {
			t.Errorf("%q lists %+v", config, listed)
		}
		for request, want := range cases {
			if name, _, err := catalog.Choose(request); name != want || problem.IsInput(err) != (want == "") {
				t.Errorf("%q, %+v: got %q, %v", config, request, name, err)
			}
		}
	}
}
