package secrets

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"path"
	"slices"
	"strings"
)

// Bounds on the work for one file. They count bytes and not time, so a file
// meets the same fate on every machine.
const (
	maxWindowBytes = 16 << 20 // given to expressions
	maxMatches     = 10_000
)

// Match is one secret.
type Match struct {
	Rule        string
	Fingerprint string // names the value, wherever it is and whichever rule finds it
	Spans       []Span // what to mask: in order, at least one, none with a line break
}

// FingerprintSize is the number of hex digits in a fingerprint.
const FingerprintSize = 32

// Scan returns the secrets of a file in order, leaving out the generic rule. It
// reports false for a file that has too much that looks like secrets to scan it all.
func (s *Scanner) Scan(filePath string, text []byte) ([]Match, bool) {
	scan, hasKey := scan{text: text}, false
	for i, hit := range s.keywords.find(text) {
		if !hit {
			continue
		}
		r := s.rules[i]()
		if r.appliesTo(filePath) && !scan.run(r) {
			return nil, false
		}
		hasKey = hasKey || r.ID == PrivateKeyRule
	}
	if hasKey && !scan.findCutKeys() || !scan.findRepeats() {
		return nil, false
	}
	slices.SortStableFunc(scan.matches, func(a, b Match) int { return a.Spans[0].Start - b.Spans[0].Start })
	return scan.matches, true
}

// Generic returns the fingerprints of what the generic rule finds in one line.
func (s *Scanner) Generic(line []byte) []string {
	if s.genericKeywords.find(line) == nil || !hasRandomWord(line) {
		return nil
	}
	scan := scan{text: line}
	scan.run(s.generic()) // the rule only advises, so part of its findings will do
	var fingerprints []string
	for _, m := range scan.matches {
		fingerprints = append(fingerprints, m.Fingerprint)
	}
	return fingerprints
}

// hasRandomWord spares the generic rule most lines with a keyword. That rule
// wants more than 3.5 bits of entropy, which takes twelve different characters,
// and passes over values that are only letters and punctuation.
func hasRandomWord(line []byte) bool {
	var seen class
	plain := true
	for _, c := range line {
		if !isAlphanumeric(c) && strings.IndexByte("_.-=+/", c) < 0 {
			seen, plain = class{}, true
			continue
		}
		seen.add(rune(c))
		plain = plain && (c >= 'A' || c == '.' || c == '-')
		if !plain && seen.size() >= 12 {
			return true
		}
	}
	return false
}

// Variant is equal for two paths when Scan treats them alike.
func (s *Scanner) Variant(filePath string) int {
	variant := 0
	for i, r := range s.byName {
		if r.appliesTo(filePath) {
			variant |= 1 << i
		}
	}
	return variant
}

func (r *rule) appliesTo(filePath string) bool {
	if r.Path == "" {
		return true
	}
	name := []byte(path.Base(filePath))
	return len(r.pathSieve().windows(name)) > 0 && r.path().Match(name)
}

type scan struct {
	text               []byte
	matches            []Match
	windowBytes, tried int
}

// run applies one rule, and reports whether it stayed within the bounds.
func (s *scan) run(r *rule) bool {
	for _, window := range r.sieve().windows(s.text) {
		if s.windowBytes += window.End - window.Start; s.windowBytes > maxWindowBytes {
			return false
		}
		for _, groups := range r.findAll(s.text[window.Start:window.End], maxMatches+1-s.tried) {
			if s.tried++; s.tried > maxMatches {
				return false
			}
			group := func(n int) Span { return Span{window.Start + groups[2*n], window.Start + groups[2*n+1]} }
			s.consider(r, group(0), group(r.secretGroup(groups)))
		}
	}
	return true
}

// findAll returns up to limit matches with their groups. Matches of a private
// key may overlap, or a stray opening marker would use up that of a real key.
func (r *rule) findAll(text []byte, limit int) [][]int {
	if r.ID != PrivateKeyRule {
		return r.expression().FindAllSubmatchIndex(text, limit)
	}
	var all [][]int
	for from := 0; len(all) < limit; {
		match := r.expression().FindIndex(text[from:])
		if match == nil {
			break
		}
		all = append(all, []int{from + match[0], from + match[1]})
		from += match[0] + 1
	}
	return all
}

// secretGroup picks as gitleaks does: the rule's group, else the first with text, else the match.
func (r *rule) secretGroup(groups []int) int {
	for n := max(r.SecretGroup, 1); 2*n < len(groups); n++ {
		if groups[2*n] < groups[2*n+1] {
			return n
		}
	}
	return 0
}

func (s *scan) consider(r *rule, match, secret Span) {
	value := s.text[secret.Start:secret.End]
	// The margin keeps a tie from going either way with the processor's rounding.
	if r.Entropy > 0 && entropy(value) <= r.Entropy+1e-9 || r.isName(s.text, secret) {
		return
	}
	named, line := r.context(s.text, match)
	if slices.ContainsFunc(r.Allowlists, func(a *allowlist) bool { return a.allows(value, named, line) }) {
		return
	}
	s.add(r.ID, r.spansToMask(s.text, match, secret))
}

func (s *scan) add(rule string, spans []Span) {
	if len(spans) == 0 {
		return
	}
	h := sha256.New()
	h.Write([]byte("sequester/secret/v1\n"))
	for _, span := range spans {
		h.Write(s.text[span.Start:span.End])
	}
	s.matches = append(s.matches, Match{rule, hex.EncodeToString(h.Sum(nil))[:FingerprintSize], spans})
}

// context returns a match with the name that namePrefix would have added, and
// up to a screenful of its line.
func (r *rule) context(text []byte, match Span) (named, line []byte) {
	start := match.Start
	for r.hasNamePrefix && start > max(0, match.Start-50) && (isAlphanumeric(text[start-1]) || strings.IndexByte("_.-", text[start-1]) >= 0) {
		start--
	}
	before := text[max(0, match.Start-1024):match.Start]
	after, _, _ := bytes.Cut(text[match.End:min(len(text), match.End+1024)], []byte("\n"))
	lineStart := match.Start - len(before) + bytes.LastIndexByte(before, '\n') + 1
	return text[start:match.End], text[lineStart : match.End+len(after)]
}

// entropy is Shannon's, in bits for each byte.
func entropy(value []byte) float64 {
	var counts [256]int
	for _, c := range value {
		counts[c]++
	}
	var sum float64
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(value))
			sum -= share * math.Log2(share)
		}
	}
	return sum
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
