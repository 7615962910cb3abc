// Package secrets finds and masks secrets with the rules of gitleaks.
//
// It runs those rules itself, because gitleaks' detector compiles them all at
// start and then runs each over whole files. Here a rule costs nothing until one
// of its keywords occurs, and its expression sees only the stretches of text
// that have the shape of a match.
//
// The text under review has no way to opt out: "gitleaks:allow" comments and
// the allow-lists by path are ignored.
package secrets

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"

	"github.com/sequester/sequester/internal/lazy"
)

// Rules that get treatment of their own.
const (
	GenericRule    = "generic-api-key" // too noisy to mask by; see Scanner.Generic
	PrivateKeyRule = "private-key"
)

// Version names the set of rules.
func Version() string {
	sum := sha256.Sum256([]byte(gitleaks.DefaultConfig))
	return fmt.Sprintf("gitleaks/%x", sum[:8])
}

// Scanner is safe for concurrent use.
type Scanner struct {
	rules           []func() *rule // those that mask
	byName          []*rule        // those of them that apply to some file names only
	keywords        *matcher
	generic         func() *rule
	genericKeywords *matcher
}

// Default returns the scanner. Decoding every rule would be much of a small review,
// so it picks out their keywords by the layout of gitleaks' generated file, and
// decodes a rule when one occurs. A test compares that with decoding the whole file.
var Default = sync.OnceValue(func() *Scanner {
	sections := strings.Split(gitleaks.DefaultConfig, "\n"+ruleHeader)
	global := sync.OnceValue(func() *allowlist { return decode(sections[0]).Allowlist })
	s := new(Scanner)
	var keywords [][]string
	for _, section := range sections[1:] {
		load := sync.OnceValue(func() *rule {
			r := decode(ruleHeader + section).Rules[0]
			r.prepare(global())
			return r
		})
		switch {
		case !strings.Contains(section, "\nregex = "): // it names binary key stores, which are withheld anyway
		case strings.HasPrefix(section, `id = "`+GenericRule+`"`):
			s.generic, s.genericKeywords = load, newMatcher([][]string{keywordsIn(section)})
		default:
			s.rules, keywords = append(s.rules, load), append(keywords, keywordsIn(section))
			if strings.Contains(section, "\npath = ") {
				s.byName = append(s.byName, load())
			}
		}
	}
	s.keywords = newMatcher(keywords)
	return s
})

const ruleHeader = "[[rules]]\n"

func keywordsIn(section string) (keywords []string) {
	_, list, _ := strings.Cut(section, "\nkeywords = [")
	list, _, _ = strings.Cut(list, "]")
	for i, part := range strings.Split(list, `"`) {
		if quoted := i%2 == 1; quoted {
			keywords = append(keywords, part)
		}
	}
	return keywords
}

type ruleFile struct {
	Allowlist *allowlist
	Rules     []*rule
}

// decode can only panic on a rule of the linked gitleaks, and a test decodes them all.
func decode(text string) (file ruleFile) {
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		panic(fmt.Errorf("read the secret rules: %w", err))
	}
	return file
}

// A rule has the exported fields of gitleaks' format, and what is derived from them on demand.
type rule struct {
	ID, Regex, Path string
	SecretGroup     int
	Entropy         float64
	Keywords        []string
	Allowlists      []*allowlist

	hasNamePrefix    bool
	vague            bool // names and base64 can pass for its secret; see widenBounds
	expression, path func() *regexp.Regexp
	sieve, pathSieve func() sieve
}

// namePrefix opens many expressions, to put a variable's whole name in the
// match. It never changes the secret and costs most of the time, so it is cut
// out here, and rule.context puts the name back.
const namePrefix = `[\w.-]{0,50}?`

func (r *rule) prepare(global *allowlist) {
	r.hasNamePrefix = strings.Contains(r.Regex, namePrefix)
	r.Regex = strings.ReplaceAll(r.Regex, namePrefix, "")
	// A rule whose secret can be any 40 hex digits would mask every commit id in
	// a file that mentions the vendor, so here the vendor must be on that line.
	if r.ID == "sourcegraph-access-token" {
		r.Regex = strings.Replace(r.Regex, `|[a-fA-F0-9]{40})`, `)`, 1) + `|sourcegraph.{0,80}?\b([a-f0-9]{40})\b`
	}
	r.widenBounds()
	r.expression, r.path = lazy.Regexp(r.Regex), lazy.Regexp(r.Path)
	r.sieve = sync.OnceValue(func() sieve { return newSieve(r.Regex) })
	r.pathSieve = sync.OnceValue(func() sieve { return newSieve(r.Path) })
	r.Allowlists = slices.DeleteFunc(r.Allowlists, func(a *allowlist) bool { return a.Condition == "AND" && len(a.Paths) > 0 })
	r.Allowlists = append(r.Allowlists, global)
}

// An allowlist names the placeholders and examples that a rule would take for secrets.
type allowlist struct {
	Condition, RegexTarget    string
	Paths, Regexes, Stopwords []string

	once       sync.Once
	expression *regexp.Regexp
}

func (a *allowlist) allows(secret, match, line []byte) bool {
	lower := strings.ToLower(string(secret))
	if slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) }) {
		return true
	}
	if len(a.Regexes) == 0 {
		return false
	}
	a.once.Do(func() { a.expression = regexp.MustCompile("(?:" + strings.Join(a.Regexes, ")|(?:") + ")") })
	switch a.RegexTarget {
	case "match":
		return a.expression.Match(match)
	case "line":
		return a.expression.Match(line)
	}
	return a.expression.Match(secret)
}
