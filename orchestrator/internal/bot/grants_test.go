package bot

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

// standing keeps an actor's rules as the authority does. The command's test has the real one.
type standing struct{ actor.Info }

func (s *standing) revoke(scope actor.Scope) {
	s.Grants = slices.DeleteFunc(s.Grants, func(g actor.Grant) bool { return scope.Covers(g.Scope) })
	s.Revoked = append(slices.DeleteFunc(s.Revoked, func(r actor.Scope) bool { return r == scope }), scope)
}

func (s *standing) grant(scope actor.Scope) {
	s.Revoked = slices.DeleteFunc(s.Revoked, func(r actor.Scope) bool { return r == scope })
	s.Grants = append(slices.DeleteFunc(s.Grants, func(g actor.Grant) bool { return g.Scope == scope }), actor.Grant{Scope: scope})
}

func (s *standing) allows(scope actor.Scope) bool {
	return slices.ContainsFunc(s.Grants, func(g actor.Grant) bool {
		return g.Scope.Covers(scope) && !slices.ContainsFunc(s.Revoked, func(r actor.Scope) bool { return r.Covers(scope) && !r.Covers(g.Scope) })
	})
}

func TestGrantsFollowTheDeclarationButNeverUndoTheOwner(t *testing.T) {
	// A step is the tools that are declared, or after - one that the owner revokes. After ! the
	// provision is killed between its revocations and its grants.
	for story, want := range map[string]string{
		"a b, a":            "a",
		"*, a":              "a",
		"* a, a":            "a",
		"a, *":              "a b c",
		"a, *, b":           "b",
		"a, b, *":           "a b c",
		"a, b, *, c":        "c",
		"*, a, *":           "a b c",
		"a, b, a":           "a",
		"* a, !a, a":        "a",
		"a, -a, a":          "",
		"a, -a, b, a":       "",
		"a, -a, *":          "b c",
		"*, -b, a, *":       "a c",
		"a, -*, a b":        "",
		"*, a, -*, a":       "",
		"a, b, -*, *":       "",
		"a, c, -a*, *":      "b c",
		"* a, -a, a":        "",
		"a, !b, a b, -b, *": "a c",
	} {
		var s standing
		record := &Record{}
		for step := range strings.SplitSeq(story, ", ") {
			if name, owners := strings.CutPrefix(step, "-"); owners {
				s.revoke(actor.Scope("tool:" + name))
				continue
			}
			step, killed := strings.CutPrefix(step, "!")
			record.Declaration = &Declaration{}
			for name := range strings.FieldsSeq(step) {
				record.Declaration.Grants = append(record.Declaration.Grants, Grant{Scope: actor.Scope("tool:" + name)})
			}
			change := record.PlanGrants(s.Info, time.Now())
			record.Begin(change)
			for _, scope := range change.Revoke {
				s.revoke(scope)
			}
			if killed {
				continue
			}
			for _, g := range change.Grant {
				s.grant(g.Scope)
			}
			record.End(change)
			if again := record.PlanGrants(s.Info, time.Now()); len(again.Grant)+len(again.Revoke) > 0 {
				t.Errorf("%s: a second provision of %s would do %+v", story, step, again)
			}
		}
		allowed := slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return !s.allows(actor.Scope("tool:" + name)) })
		if got := strings.Join(allowed, " "); got != want {
			t.Errorf("%s: allows %q, want %q", story, got, want)
		}
	}
}

func TestANewCapKeepsTheOwnersExpiry(t *testing.T) {
	now := time.Now()
	record := &Record{Declaration: &Declaration{Grants: []Grant{{"model:p", actor.Terms{DailyTokens: 9}}}}, Applied: []Grant{{Scope: "model:p"}}}
	info := actor.Info{Grants: []actor.Grant{{Scope: "model:p", Terms: actor.Terms{Expires: now}}}}
	if change := record.PlanGrants(info, now.Add(-time.Hour)); !slices.Equal(change.Grant, []Grant{{"model:p", actor.Terms{DailyTokens: 9, Expires: now}}}) {
		t.Errorf("before it: %+v", change)
	}
	if change := record.PlanGrants(info, now); len(change.Grant) > 0 || len(change.Withheld) != 1 {
		t.Errorf("after it: %+v", change)
	}
}
