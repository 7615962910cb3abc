package scopes

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sequester/sequester/internal/actor"
)

func TestIndexFindsWhatTryingEachRuleDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anyScope := func() actor.Scope {
		scope := "tool:"
		for range 1 + random.IntN(4) {
			scope += string("ab*"[random.IntN(3)])
		}
		return actor.Scope(scope)
	}
	var set Set
	for range 2000 {
		set.Delete(anyScope(), anyScope())
		set.Put(Rule{Scope: anyScope()})
		asked := anyScope()
		var got, want []actor.Scope
		for rule := range set.covering(asked) {
			got = append(got, rule.Scope)
		}
		for rule := range set.All() {
			if rule.Scope.Covers(asked) {
				want = append(want, rule.Scope)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("%s is covered by %v, want %v", asked, got, want)
		}
	}
}
