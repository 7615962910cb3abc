package secrets

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// checkSieve compares the matches in the windows with those in the whole text.
func checkSieve(t *testing.T, r *rule, text []byte) {
	t.Helper()
	var got [][]int
	for _, w := range r.sieve().windows(text) {
		for _, match := range r.expression().FindAllIndex(text[w.Start:w.End], -1) {
			got = append(got, []int{w.Start + match[0], w.Start + match[1]})
		}
	}
	if want := r.expression().FindAllIndex(text, -1); !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v in %q", r.ID, got, want, text)
	}
}

func TestSieveLosesAndInventsNoMatch(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2, 2))
	for _, r := range allRules() {
		for range 4 {
			var text []byte
			for range 6 {
				piece := sampleOf(t, r.Regex, random)
				if random.IntN(3) == 0 {
					piece = piece[random.IntN(len(piece)):]
				}
				filler := []string{"", " ", "\n", "x", "é", strings.Repeat("-\n", 150), strings.Repeat(" ", 700)}
				text = append(append(text, piece...), filler[random.IntN(len(filler))]...)
			}
			checkSieve(t, r, text)
		}
	}
}

func FuzzScan(f *testing.F) {
	s, rules, random := Default(), allRules(), rand.New(rand.NewPCG(3, 3))
	for i, r := range rules {
		if i%20 == 0 || r.sieve()[0].reach.newlines > 9 {
			f.Add(uint8(i), append(sampleOf(f, r.Regex, random), '\n'))
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, text []byte) {
		if !bytes.ContainsAny(text, "\u212A\u017F") { // see shapeOf
			checkSieve(t, rules[int(n)%len(rules)], text)
		}
		matches, _ := s.Scan("a.yaml", text)
		if masked := Mask(text, matches); bytes.Count(masked, []byte("\n")) != bytes.Count(text, []byte("\n")) {
			t.Errorf("masking %q moves lines: %q", text, masked)
		}
	})
}

func FuzzMatcher(f *testing.F) {
	f.Add("he she his hers", "USHERS")
	f.Add("aab ab b abc", "aaab")
	f.Add("sk s. ey", "no keyword")
	f.Fuzz(func(t *testing.T, keywords, text string) {
		fold := func(s string) string {
			folded := []byte(s)
			for i, c := range folded {
				if 'A' <= c && c <= 'Z' {
					folded[i] += 'a' - 'A'
				}
			}
			return string(folded)
		}
		var groups [][]string
		for _, keyword := range strings.FieldsFunc(keywords, func(r rune) bool { return r <= ' ' || r > '~' }) {
			groups = append(groups, []string{keyword})
		}
		found := newMatcher(groups).find([]byte(text))
		for i, group := range groups {
			if got := found != nil && found[i]; got != strings.Contains(fold(text), fold(group[0])) {
				t.Errorf("%q in %q: %v", group[0], text, got)
			}
		}
	})
}

func TestMatcherFindsAKeywordAtEveryPlace(t *testing.T) {
	t.Parallel()
	const keyword = "longest"
	m := newMatcher([][]string{{keyword}, {"absent"}})
	for before := range 40 {
		for after := range 40 {
			text := strings.Repeat(".", before) + keyword + strings.Repeat(".", after)
			if found := m.find([]byte(text)); !slices.Equal(found, []bool{true, false}) {
				t.Fatalf("%q: %v", text, found)
			}
		}
	}
}

func TestFinderAgreesWithTryingEveryPlace(t *testing.T) {
	t.Parallel()
	const alphabet = "a.K"
	random := rand.New(rand.NewPCG(4, 4))
	for range 5000 {
		s, text := make(shape, 1+random.IntN(5)), make([]byte, random.IntN(40))
		for i := range s {
			for range 1 + random.IntN(3) {
				s[i].add(rune(alphabet[random.IntN(len(alphabet))]))
			}
		}
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		f, want := newFinder(s), -1
		for from := len(text); from >= 0; from-- {
			fitting := 0
			for fitting < len(s) && from+fitting < len(text) && s[fitting].has(text[from+fitting]) {
				fitting++
			}
			if fitting == len(s) {
				want = from
			}
			if got := f.index(text, from); got != want {
				t.Fatalf("%x in %q from %d: got %d, want %d", s, text, from, got, want)
			}
		}
	}
}
