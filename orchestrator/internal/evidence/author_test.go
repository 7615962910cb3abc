package evidence

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/ledger/receipt"
)

func TestSpellingsOfOneModelFoldTogether(t *testing.T) {
	seen := map[string]string{}
	for _, spellings := range [][]string{
		{"claude-sonnet-4-5", "Claude-Sonnet-4-5", "anthropic/claude-sonnet-4.5", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5@20250929", " claude_sonnet_4_5-latest",
			"claude-sonnet-4-5[1m]", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"},
		{"claude-sonnet-4"},
		{"gpt-5.5", "gpt5.5", "openai/GPT-5.5", "gpt-5.5-2026-04-01"},
		{"gpt-5.5-mini"},
		{"llama3", "llama-3", "llama3:latest"},
		{"llama3:70b"},
	} {
		folded := FoldModel(spellings[0])
		if other, taken := seen[folded]; taken {
			t.Errorf("%s passes for %s", spellings[0], other)
		}
		seen[folded] = spellings[0]
		for _, name := range spellings {
			if got := FoldModel(name); got != folded {
				t.Errorf("%q is %q, not %q", name, got, folded)
			}
		}
	}
}

func TestLongestStatementHoldsItsAuthors(t *testing.T) {
	id := strings.Repeat("a", 64)
	e := &Evidence{
		Candidate: Candidate{Commit: id, Tree: id, Base: id, Content: id}, Packet: Packet{Digest: id}, Succeeds: "another",
		Attempt: math.MaxInt32, Round: math.MaxInt32, Verdict: receipt.Incomplete, Time: time.Unix(253402300799, 0),
	}
	for count := range 3 * maxStated {
		s := e.Statement(nil)
		s.Basis, s.Authorizes, s.Artifact = receipt.BasisOwner, true, id // as a release of an owner's keep
		encoded, err := s.Marshal()
		if err == nil {
			s, err = receipt.ParseStatement(encoded)
		}
		runs, more := StatedAuthors(s)
		if err != nil || more != (count > maxStated) || !slices.Equal(runs, RunsOf(e.Authors[:min(count, maxStated)])) {
			t.Fatalf("%d authors: %v, %v, %v", count, runs, more, err)
		}
		e.Authors = append(e.Authors, Author{Run: Digest(encoded)[:16]})
	}
}
