package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// Panel is several reviewers, of whom Quorum must approve.
type Panel struct {
	Quorum int
	// Members each have a Model. Their order does not depend on that of the config.
	Members []*Settings
}

// Members returns the settings of each model that a review would ask: a panel's
// members, s itself, or none for the checks host.
func (s *Settings) Members() []*Settings {
	switch {
	case s.Panel != nil:
		return s.Panel.Members
	case s.Model != nil:
		return []*Settings{s}
	}
	return nil
}

// ByModel reports whether a review asks any model, and so is an attempt.
func (s *Settings) ByModel() bool { return len(s.Members()) > 0 }

// Caps returns the caps on attempts, which all of a config's reviewers share.
func (s *Settings) Caps() journal.Caps {
	if !s.ByModel() {
		return journal.Caps{}
	}
	return s.Members()[0].Model.Caps
}

func (f *file) validatePanel(name keyword) error {
	r, at := f.Reviewers[name], reviewerKey(name)
	switch {
	case r.Host != "" || r.Provider != "" || r.Model != "":
		return f.at(at, problem.Input("panel %q has a host, a provider or a model", name).Hint("each member has its own"))
	case len(r.Panel) < entry.MinSeats || len(r.Panel) > entry.MaxSeats:
		return f.at(at+".panel", problem.Input("panel %q has %s", name, evidence.Count(len(r.Panel), "member")).
			Hint("list from %d to %d, as in panel: [one, other]", entry.MinSeats, entry.MaxSeats))
	case int(r.Quorum) > len(r.Panel):
		return f.at(at+".quorum", problem.Input("the %d members of panel %q cannot reach a quorum of %d", len(r.Panel), name, r.Quorum).
			Hint("remove the line to require them all"))
	}
	for i, memberName := range r.Panel {
		var err error
		switch member, named := f.Reviewers[memberName]; {
		case memberName == adapters.Checks || member.Host == adapters.Checks:
			err = problem.Input("%q is no model, and cannot vote", memberName).Hint("the checks run before every panel anyway")
		case !named:
			err = oneOf("reviewer", memberName, f.namedReviewers())
		case member.isPanel():
			err = problem.Input("%q is a panel, and cannot sit on one", memberName).Hint("list its members instead")
		case slices.Contains(r.Panel[:i], memberName):
			err = problem.Input("%q sits twice on panel %q", memberName, name).Hint("list each member once")
		}
		if err != nil {
			return f.at(item(at+".panel", i), err)
		}
	}
	return nil
}

// panel returns settings that have no Model: the panel's own sandbox runs only
// the checks.
func (f *file) panel(name keyword, flags Flags) (*Settings, error) {
	s, err := f.with(reviewer{Host: adapters.Checks}).settings(flags)
	if err != nil {
		return nil, err
	}
	r := f.Reviewers[name]
	s.Reviewer, s.Host, s.Panel = string(name), entry.PanelHost, &Panel{Quorum: cmp.Or(int(r.Quorum), len(r.Panel))}
	for i, memberName := range r.Panel {
		flags.Reviewer = string(memberName)
		member, err := f.choose(flags)
		if err != nil {
			return nil, err
		}
		place, taken := slices.BinarySearchFunc(s.Panel.Members, member, compareMembers)
		if taken {
			return nil, f.at(item(reviewerKey(name)+".panel", i),
				problem.Input("%q and %q are the same reviewer, and cannot both sit on panel %q", s.Panel.Members[place].Reviewer, memberName, name).
					Hint("members must differ in host, model or the provider's address"))
		}
		s.Panel.Members = slices.Insert(s.Panel.Members, place, member)
	}
	return s, nil
}

// compareMembers ignores keys and APIs: they do not make one model into two.
func compareMembers(a, b *Settings) int {
	x, y := a.Model.Upstream, b.Model.Upstream
	return cmp.Or(
		cmp.Compare(a.Host, b.Host),
		cmp.Compare(strings.ToLower(x.Model), strings.ToLower(y.Model)),
		cmp.Compare(strings.ToLower(x.BaseURL), strings.ToLower(y.BaseURL)),
	)
}

func (p *Panel) policy() *evidence.PanelPolicy {
	if p == nil {
		return nil
	}
	policy := &evidence.PanelPolicy{Quorum: p.Quorum}
	for _, member := range p.Members {
		policy.Members = append(policy.Members, member.Policy())
	}
	return policy
}
