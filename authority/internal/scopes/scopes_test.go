package scopes

import (
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

// Each step is +grant, !grant that holds, ~grant that has expired, or -revocation.
func TestRevocationsOutrankWiderGrants(t *testing.T) {
	now := time.Now()
	for steps, want := range map[string]string{
		"":                   "scope_not_granted",
		"+git":               "scope_not_granted",
		"+git_*":             "git_*",
		"+* +git_* +*_pull":  "git_*",
		"!* +git_push":       "git_push",
		"+git_* !*_push":     "*_push",
		"~git_push":          "scope_expired",
		"~git_push +*":       "*",
		"+* -git_push":       "scope_revoked",
		"+* -git_push +*":    "scope_revoked",
		"+git_* -*_push":     "scope_revoked",
		"+git_push -*":       "scope_revoked",
		"-* +git_*":          "git_*",
		"-git_push -* +*":    "scope_revoked",
		"-git_* +git_push":   "git_push",
		"+* -git_* +git_*":   "git_*",
		"-* +git_* -*h +g*h": "g*h",
	} {
		var set Set
		for _, step := range strings.Fields(steps) {
			rule := Rule{Scope: actor.Scope("tool:" + step[1:]), Revoked: step[0] == '-', Terms: actor.Terms{Hold: step[0] == '!'}}
			if step[0] == '~' {
				rule.Expires = now
			}
			if rule.Revoked {
				set.Delete(set.Within(rule.Scope)...)
			}
			set.Put(rule)
		}
		grant, why := set.Find("tool:git_push", now)
		got := strings.TrimPrefix(string(grant.Scope), "tool:")
		if why != actor.Granted {
			got = string(why)
		}
		if got != want {
			t.Errorf("after %q: got %s, want %s", steps, got, want)
		}
	}
}
