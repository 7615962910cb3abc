package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
)

const (
	// defaultReviewer is the name of the reviewer that runs when none is chosen.
	defaultReviewer = "default"
	maxNameBytes    = 40
)

// reviewer is an entry under `reviewers`: one host with its model, or a panel.
type reviewer struct {
	Host     keyword   `key:"host"`
	Provider keyword   `key:"provider"`
	Model    string    `key:"model"`
	Panel    []keyword `key:"panel"`
	Quorum   count     `key:"quorum"`
}

func (r reviewer) host() keyword { return cmp.Or(r.Host, adapters.Builtin) }

func (r reviewer) isPanel() bool { return r.Panel != nil }

func reviewerKey(name keyword) string { return "reviewers." + string(name) }

// namedReviewers returns the names under `reviewers`, sorted.
func (f *file) namedReviewers() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(f.Reviewers)) {
		names = append(names, string(name))
	}
	return names
}

func (f *file) reviewerNames() []string {
	return append(f.namedReviewers(), adapters.Checks, defaultReviewer)
}

func (f *file) validateReviewers() error {
	for _, name := range slices.Sorted(maps.Keys(f.Reviewers)) {
		if err := f.validateReviewer(name); err != nil {
			return err
		}
	}
	if f.Reviewer == "" {
		return nil
	}
	if err := oneOf("reviewer", f.Reviewer, append(f.namedReviewers(), adapters.Checks)); err != nil {
		return f.at("reviewer", err)
	}
	for _, key := range []string{"host", "provider", "model"} {
		if f.lines[key] != 0 {
			return f.at(key, problem.Input("%s is set, and so is reviewer on line %d", key, f.lines["reviewer"]).
				Hint("keep one; a named reviewer has its own host, provider and model"))
		}
	}
	return nil
}

func (f *file) validateReviewer(name keyword) error {
	r, at := f.Reviewers[name], reviewerKey(name)
	switch {
	case name == adapters.Checks || name == defaultReviewer:
		return f.at(at, problem.Input("the reviewer name %q is built in", name).Hint("choose another"))
	case name == "" || len(name) > maxNameBytes || strings.ContainsFunc(string(name), notInReviewerName):
		return f.at(at, problem.Input("a reviewer's name is up to %d letters, digits, dots, dashes and underscores", maxNameBytes))
	case r.isPanel():
		return f.validatePanel(name)
	case r.Quorum != 0:
		return f.at(at+".quorum", problem.Input("reviewer %q has a quorum and no panel", name).Hint("list its members, as in panel: [one, other]"))
	case r.Host == "" && r.Provider == "" && r.Model == "":
		return f.at(at, problem.Input("reviewer %q is empty", name).Hint("give it a host, a provider or a model, or else a panel"))
	case r.Host == adapters.Checks && (r.Provider != "" || r.Model != ""):
		return f.at(at+".host", problem.Input("the checks host uses no provider or model"))
	}
	if err := oneOf("host", r.host(), adapters.Hosts()); err != nil {
		return f.at(at+".host", err)
	}
	if err := oneOf("provider", r.Provider, f.providerNames()); err != nil && r.Provider != "" {
		return f.at(at+".provider", err)
	}
	return nil
}

func notInReviewerName(r rune) bool { return r != '-' && r != '.' && notInVariableName(r) }

// choose returns the settings of the reviewer that the flags or the config name,
// and else those of the config's top level.
func (f *file) choose(flags Flags) (*Settings, error) {
	name, adjusted := toKeyword(flags.Reviewer), flags.Host != "" || flags.Provider != "" || flags.Model != ""
	if name != "" && adjusted {
		return nil, problem.Input("--reviewer stands for a host, a provider and a model").Hint("pass either it, or --host, --provider and --model")
	}
	if name == "" || name == defaultReviewer {
		name = f.Reviewer
	}
	r, named := f.Reviewers[name]
	switch {
	case name == "", r.isPanel() && flags.Host != "":
		return f.settings(flags)
	case r.isPanel() && adjusted:
		return nil, problem.Input("the config's reviewer is the panel %q, which has no one provider or model", name).
			Hint("add --host, or choose with --reviewer")
	case r.isPanel():
		return f.panel(name, flags)
	case name == adapters.Checks:
		r.Host = adapters.Checks
	case !named:
		return nil, oneOf("reviewer", name, f.reviewerNames())
	}

	s, err := f.with(r).settings(flags)
	switch {
	case err == nil && !adjusted:
		s.Reviewer = string(name)
	case err != nil && named && !adjusted && checkBackend(toKeyword(flags.Backend)) == nil && !strings.HasPrefix(err.Error(), f.path):
		err = f.at(reviewerKey(name), err) // What has no line of its own is the reviewer's fault.
	}
	return s, err
}

// with returns the config as it would be with r at its top level.
func (f *file) with(r reviewer) *file {
	g := *f
	g.Host, g.Provider, g.Model = r.host(), r.Provider, r.Model
	return &g
}
