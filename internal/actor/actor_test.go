package actor

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestScopesHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Tool:Bash": "[tool:bash]", " memory:Travel\r\n": "[memory:read:travel memory:write:travel]", "memory:read:*": "[memory:read:*]",
		"*":    "[tool:* memory:read:* memory:write:* spend:* model:*]",
		"bash": "", "memory:read": "", "tool:": "", "tool:a b": "", "tool:\u212aey": "", "memory:read:a:b": "", "tools:x": "",
	} {
		got, err := ParsePatterns([]string{text, text})
		if (err != nil) != (want == "") || err == nil && fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]Scope{"Pay": "tool:pay", "spend:Food": "spend:food", "tool:*": "", "other:x": "", "": ""} {
		if got, _ := ParseScope(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestCoversAgreesWithARegexpAndIsTransitive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) Scope {
		letters := make([]byte, random.IntN(6))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return Scope(letters)
	}
	for range 5000 {
		wide, narrow, name := word("ab**"), word("aab*"), word("ab")
		if want := regexp.MustCompile("^" + strings.ReplaceAll(string(wide), "*", ".*") + "$").MatchString(string(name)); wide.Covers(name) != want {
			t.Fatalf("%q covers %q: want %v", wide, name, want)
		}
		if wide.Covers(narrow) && narrow.Covers(name) && !wide.Covers(name) {
			t.Fatalf("%q covers %q, but not its %q", wide, narrow, name)
		}
	}
}

func TestMoneyIsExact(t *testing.T) {
	for text, want := range map[string]string{
		"0.1 usd": "0.10 USD", "EUR 500": "500.00 EUR", "0 USD": "0.00 USD", "9999999999.99 USD": "9999999999.99 USD",
		"500.0 JPY": "500 JPY", "1.234 KWD": "1.234 KWD", "0.00000001 BTC": "0.00000001 BTC", "7 credits": "7 CREDITS",
		"500": "", "$5 USD": "", "-1 USD": "", "+1 USD": "", "1e3 USD": "", "1,000 USD": "", "1.000 USD": "", "0.5 JPY": "", ".5 USD": "",
		"5. USD": "", "010 USD": "", "10000000000 USD": "", "５ USD": "", "5 US": "", "USD EUR": "",
	} {
		if got, err := ParseMoney(text); got.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func FuzzMoney(f *testing.F) {
	f.Add("12.50 USD")
	f.Fuzz(func(t *testing.T, text string) {
		if money, err := ParseMoney(text); err == nil {
			if again, err := ParseMoney(money.String()); again != money || money.Units < 0 {
				t.Errorf("%q became %v, and then %v, %v", text, money, again, err)
			}
		}
	})
}

var private = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func TestNothingSignedSurvivesAChange(t *testing.T) {
	token := []byte(Token(private))
	request := Request{Key: KeyOf(private), Scope: "tool:unlock", Params: "{}"}.Sign(private)
	for name, c := range map[string]struct {
		data    []byte
		accepts func([]byte) bool
	}{
		"token":   {token, func(data []byte) bool { _, ok := KeyOfToken(string(data)); return ok }},
		"request": {request, func(data []byte) bool { _, err := ParseRequest(data); return err == nil }},
	} {
		if !c.accepts(c.data) || c.accepts(append(bytes.Clone(c.data), 'A')) {
			t.Errorf("%s: the whole is refused, or more is taken", name)
		}
		for i := range c.data {
			changed := bytes.Clone(c.data)
			if changed[i] ^= 0x20; c.accepts(changed) || c.accepts(c.data[:i]) {
				t.Errorf("%s passes with byte %d changed or cut", name, i)
			}
		}
	}
	pairing := NewPairRequest("Lamp", Device, private)
	if name, err := pairing.Check(); name != "lamp" {
		t.Errorf("got %q, %v", name, err)
	}
	pairing.Kind = Agent
	if _, err := pairing.Check(); err == nil {
		t.Error("a pairing passes as another kind")
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(Request{Key: KeyOf(private), Scope: "tool:unlock", Params: "{}"}.Sign(private))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := ParseRequest(data); err == nil && !bytes.HasPrefix(data, []byte(r.signedText())) {
			t.Errorf("%q has a second spelling", data)
		}
	})
}

func TestScopesOverlapIfSomeScopeIsCoveredByBoth(t *testing.T) {
	words := func(alphabet string, longest int) []Scope {
		all := []Scope{"tool:"}
		for i := 0; len(all[i]) < len("tool:")+longest; i++ {
			for _, letter := range alphabet {
				all = append(all, all[i]+Scope(letter))
			}
		}
		return all
	}
	patterns, scopes := words("ab*", 3), words("ab", 6)
	for _, p := range patterns {
		for _, q := range patterns {
			want := slices.ContainsFunc(scopes, func(s Scope) bool { return p.Covers(s) && q.Covers(s) })
			if p.Overlaps(q) != want {
				t.Errorf("%s and %s: want %v", p, q, want)
			}
		}
	}
	if Scope("tool:*").Overlaps("model:*") {
		t.Error("two areas overlap")
	}
}
