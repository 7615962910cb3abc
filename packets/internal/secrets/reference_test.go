package secrets

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/zricethezav/gitleaks/v8/config"
	"github.com/zricethezav/gitleaks/v8/detect"
	"github.com/zricethezav/gitleaks/v8/report"
)

// allRules returns the rules that mask, and last the generic one.
func allRules() (rules []*rule) {
	for _, load := range Default().rules {
		rules = append(rules, load())
	}
	return append(rules, Default().generic())
}

func TestDecodingRuleByRuleEqualsDecodingTheFile(t *testing.T) {
	t.Parallel()
	file, s := decode(config.DefaultConfig), Default()
	want := slices.DeleteFunc(file.Rules, func(r *rule) bool { return r.Regex == "" })
	generic := slices.IndexFunc(want, func(r *rule) bool { return r.ID == GenericRule })
	want = slices.Concat(want[:generic], want[generic+1:], want[generic:generic+1])
	var keywords [][]string
	var byName []*rule
	for _, r := range want {
		r.prepare(file.Allowlist)
		if keywords = append(keywords, r.Keywords); r.Path != "" {
			byName = append(byName, r)
		}
	}
	asJSON := func(rules []*rule) string {
		text, err := json.Marshal(rules)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if asJSON(allRules()) != asJSON(want) || asJSON(s.byName) != asJSON(byName) {
		t.Error("the rules differ")
	}
	last := len(keywords) - 1
	if !reflect.DeepEqual(s.keywords, newMatcher(keywords[:last])) || !reflect.DeepEqual(s.genericKeywords, newMatcher(keywords[last:])) {
		t.Error("the keywords differ")
	}
}

// sample appends random text that re is likely to match.
func sample(out []byte, re *syntax.Regexp, random *rand.Rand) []byte {
	switch re.Op {
	case syntax.OpLiteral:
		return append(out, string(re.Rune)...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return append(out, byte('a'+random.IntN(26)))
	case syntax.OpCharClass:
		var members []byte
		for span := range slices.Chunk(re.Rune, 2) {
			for r := max(span[0], '\t'); r <= min(span[1], '~'); r++ {
				members = append(members, byte(r))
			}
		}
		return append(out, members[random.IntN(len(members))])
	case syntax.OpAlternate:
		return sample(out, re.Sub[random.IntN(len(re.Sub))], random)
	case syntax.OpQuest, syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		least, most := repeats(re)
		for range least + random.IntN(min(most-least, 12)+1) {
			out = sample(out, re.Sub[0], random)
		}
		return out
	}
	for _, sub := range re.Sub {
		out = sample(out, sub, random)
	}
	return out
}

func sampleOf(t testing.TB, expression string, random *rand.Rand) []byte {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		t.Fatal(err)
	}
	return sample(nil, re, random)
}

// The samples come from gitleaks' own expressions, so a new rule in a new
// version is tested without anyone writing an example for it.
func TestEveryRuleAgreesWithGitleaks(t *testing.T) {
	t.Parallel()
	reference, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		t.Fatal(err)
	}
	s, random, all := Default(), rand.New(rand.NewPCG(1, 1)), reference.Config.Rules
	for _, r := range allRules() {
		if r.ID == PrivateKeyRule {
			continue // masks less than it matches; see TestPrivateKeys
		}
		path := "file"
		for _, name := range []string{"a.php", "a.tf", "a.yaml", "nuget.config"} {
			if r.Path != "" && r.appliesTo(name) {
				path = name
			}
		}
		reference.Config.Rules = map[string]config.Rule{r.ID: all[r.ID]}
		agreed := 0
		for try := 0; try < 400 && (agreed < 8 || r == s.generic()); try++ {
			text := sampleOf(t, all[r.ID].Regex.String(), random)
			if text = slices.Concat([]byte(strings.Join(r.Keywords, " ")+" "), text, []byte(" end\n")); r == s.generic() && bytes.Count(text, []byte("\n")) > 1 {
				continue
			}
			want := reference.Detect(detect.Fragment{Raw: string(text), FilePath: path}) //nolint:staticcheck // v8's only way to give a path
			got := scan{text: text}
			got.run(r)
			if (len(want) > 0) != (len(got.matches) > 0) {
				t.Errorf("%s: gitleaks finds %q, we find %v in %q", r.ID, secretsOf(want), got.matches, text)
			}
			masked := string(Mask(text, got.matches))
			for _, secret := range secretsOf(want) {
				if agreed++; strings.Contains(masked, secret) || strings.Count(masked, "\n") != bytes.Count(text, []byte("\n")) {
					t.Errorf("%s: %q is masked as %q", r.ID, text, masked)
				}
			}
			if r == s.generic() && len(s.Generic(text)) != len(want) {
				t.Errorf("gitleaks finds %q in the line %q", secretsOf(want), text)
			}
			if found, _ := s.Scan(path, text); len(want) > 0 && r != s.generic() && !slices.ContainsFunc(found, func(m Match) bool { return m.Rule == r.ID }) {
				t.Errorf("%s: the keywords miss %q", r.ID, text)
			}
		}
		if agreed == 0 {
			t.Errorf("%s: no sample is a secret, so the rule is not tested", r.ID)
		}
	}
}

func secretsOf(findings []report.Finding) []string {
	var secrets []string
	for _, f := range findings {
		secrets = append(secrets, f.Secret)
	}
	return secrets
}

// The scanner leaves out parts of gitleaks' format that its rules do not use.
func TestRulesUseOnlyWhatTheScannerReads(t *testing.T) {
	t.Parallel()
	for _, unread := range []string{"[[rules.required]]", "skipReport", "[rules.allowlist]", "\n[[allowlists]]", "commits ="} {
		if strings.Contains(config.DefaultConfig, unread) {
			t.Errorf("the rules use %q", unread)
		}
	}
	for _, r := range allRules() {
		if len(r.Keywords) == 0 || strings.Contains(r.Path, "/") || r.expression().MatchString("") {
			t.Errorf("%s has no keyword, names a folder, or matches nothing at all", r.ID)
		}
		for _, a := range r.Allowlists {
			if a.allows([]byte("Zq9"), nil, nil) || a.Condition == "AND" {
				t.Errorf("%s allows too much: %+v", r.ID, a)
			}
		}
	}
}
