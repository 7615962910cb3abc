package receipt_test

import (
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/testkit/forge"
	"github.com/sequester/sequester/ledger/receipt"
)

// statement adds a receipt whose proof and signature are faultless.
func (s *vectorSet) statement(name, result, reason, text string) {
	s.receipt("statement-"+name, result, reason, forge.Prove(text, 0, 1, vectorLog))
}

// changed adds a statement for each case: its name, then the changed lines.
func (s *vectorSet) changed(result string, cases [][]string) {
	for _, c := range cases {
		s.statement(c[0], result, fmt.Sprintf("the log holds a statement with the lines %+q", c[1:]), forge.Statement(c[1:]...))
	}
}

func (s *vectorSet) addStatementSyntax() {
	short, long := strings.Repeat("0f", 20), strings.Repeat("9a", 32)
	s.changed("ok", [][]string{
		{"sha256-ids", "commit " + long, "tree " + long, "base " + long},
		{"first-commit", "base none"},
		{"no-artifact", "artifact none"},
		{"largest-numbers", "attempt 2147483647", "round 2147483647", "time 253402300799"},
		{"time-0", "time 0"},
	})
	s.changed("bad-statement", [][]string{
		{"long-commit-only", "commit " + long},
		{"long-tree-only", "tree " + long},
		{"long-base-only", "base " + long},
		{"ids-of-48-digits", "commit " + long[:48], "tree " + long[:48], "base " + long[:48]},
		{"commit-none", "commit none"},
		{"tree-none", "tree none"},
		{"base-empty", "base "},
		{"repo-short", "repo " + short},
		{"content-63-digits", "content " + long[1:]},
		{"packet-65-digits", "packet 0" + long},
		{"policy-upper-case", "policy " + strings.ToUpper(long)},
		{"evidence-not-hex", "evidence " + long[1:] + "g"},
		{"evidence-none", "evidence none"},
		{"artifact-short", "artifact " + short},
		{"artifact-upper-none", "artifact None"},
		{"attempt-2-to-31", "attempt 2147483648"},
		{"attempt-wraps", "attempt 4294967297"},
		{"attempt-leading-zero", "attempt 01"},
		{"attempt-above-9", "attempt 1:"},
		{"attempt-below-0", "attempt 1/"},
		{"round-2-to-31", "round 2147483648"},
		{"round-negative", "round -1"},
		{"time-year-10000", "time 253402300800"},
		{"time-negative", "time -1"},
		{"basis-unknown", "basis models"},
		{"basis-empty", "basis "},
		{"verdict-unknown", "verdict approv"},
		{"authorizes-true", "authorizes true"},
		{"two-spaces", "authorizes  yes"},
		{"trailing-space", "authorizes yes "},
		{"nul", "authorizes yes\x00"},
	})
	good := forge.Statement()
	for _, c := range [][3]string{
		{"version-2", "another version", s.replace(good, "/v1", "/v2")},
		{"other-entry", "an entry of another type", "sequester/attempt/v1\n"},
		{"crlf", "lines that end in CRLF", strings.ReplaceAll(good, "\n", "\r\n")},
		{"no-last-lf", "a last line that is not ended", strings.TrimSuffix(good, "\n")},
		{"empty-last-line", "an empty last line", good + "\n"},
		{"line-missing", "no round", s.replace(good, "round 2\n", "")},
		{"line-repeated", "a second authorizes line", good + "authorizes no\n"},
		{"lines-swapped", "round before attempt", s.replace(good, "attempt 1\nround 2\n", "round 2\nattempt 1\n")},
	} {
		s.statement(c[0], "bad-statement", "the log holds "+c[1], c[2])
	}
}

func (s *vectorSet) addStatementRules() {
	add := func(result, reason, verdict, basis string, attempt, round int, authorizes string, more ...string) {
		lines := append([]string{"artifact none", "verdict " + verdict, "basis " + basis, fmt.Sprint("attempt ", attempt), fmt.Sprint("round ", round), "authorizes " + authorizes}, more...)
		s.statement(fmt.Sprintf("%s-%s-%d-%d-%s", verdict, basis, attempt, round, authorizes), result, reason, forge.Statement(lines...))
	}
	add("ok", "a panel's approval", "approve", "panel", 1, 1, "yes")
	add("ok", "an approval that does not authorize", "approve", "model", 2, 3, "no")
	add("ok", "a rejection", "reject", "model", 1, 1, "no")
	add("ok", "a model asks for changes", "revise", "model", 1, 1, "no")
	add("ok", "the checks ask for changes", "revise", "none", 0, 0, "no")
	add("ok", "the checks found nothing", "checked", "none", 0, 0, "no")
	add("ok", "the owner overrides a rejection", "reject", "owner", 1, 1, "yes")
	add("ok", "the owner authorizes without a model", "checked", "owner", 0, 0, "yes")
	add("ok", "an incomplete may count an attempt alone", "incomplete", "none", 1, 0, "no")
	add("ok", "an incomplete may count a round alone", "incomplete", "model", 0, 1, "no")

	const bad = "bad-statement"
	for _, verdict := range []string{"revise", "reject", "incomplete"} {
		add(bad, "only an approve authorizes, unless the basis is owner", verdict, "model", 1, 1, "yes")
	}
	add(bad, "only an approve authorizes, unless the basis is owner", "checked", "none", 0, 0, "yes")
	add(bad, "only a statement that authorizes names an artifact", "approve", "model", 1, 1, "no", fmt.Sprintf("artifact %x", forge.Digest("artifact")))
	add(bad, "only a statement that authorizes names an artifact", "incomplete", "owner", 1, 1, "no", fmt.Sprintf("artifact %x", forge.Digest("artifact")))
	add(bad, "an approve counts an attempt", "approve", "none", 0, 0, "yes")
	add(bad, "an approve counts an attempt", "approve", "owner", 0, 0, "yes")
	add(bad, "a reject counts an attempt", "reject", "none", 0, 0, "no")
	add(bad, "checked counts no attempt", "checked", "model", 1, 1, "no")
	add(bad, "an attempt needs a round", "approve", "model", 1, 0, "yes")
	add(bad, "a round needs an attempt", "revise", "none", 0, 1, "no")
	add(bad, "basis none counts no attempt", "approve", "none", 1, 1, "yes")
	add(bad, "basis model counts an attempt", "revise", "model", 0, 0, "no")
	add(bad, "basis panel counts an attempt", "checked", "panel", 0, 0, "no")
}

func (s *vectorSet) addExtensions() {
	s.changed("ok", [][]string{
		{"extensions", "x-- !", "x-0 two  words", "x-a ~", "x-a-b 1", "x-ab 1", "x-z9 authorizes no"},
	})
	s.changed("bad-statement", [][]string{
		{"extensions-unsorted", "x-b 1", "x-a 1"},
		{"extension-before-its-prefix", "x-ab 1", "x-a 1"},
		{"extension-twice", "x-a 1", "x-a 2"},
		{"extension-no-prefix", "note 1"},
		{"extension-no-name", "x- 1"},
		{"extension-upper-case", "x-A 1"},
		{"extension-underscore", "x-a_b 1"},
		{"extension-no-value", "x-a"},
		{"extension-empty-value", "x-a "},
		{"extension-leading-space", "x-a  1"},
		{"extension-trailing-space", "x-a 1 "},
		{"extension-tab", "x-a 1\t2"},
		{"extension-del", "x-a \x7f"},
		{"extension-utf8", "x-a é"},
	})
	s.statement("extension-no-last-lf", "bad-statement", "the log holds an extension that is not ended", forge.Statement()+"x-a 1")

	ofSize := func(size int) string {
		return forge.Statement("x-pad " + strings.Repeat("p", size-len(forge.Statement("x-pad "))))
	}
	s.statement("largest", "ok", "1,024 bytes", ofSize(receipt.MaxStatementSize))
	s.statement("too-large", "too-large", "1,025 bytes", ofSize(receipt.MaxStatementSize+1))
}
