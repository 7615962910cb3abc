package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Catalog is the reviewers among which a submitter may choose. It never changes,
// and neither may the Settings that it returns, so jobs can share them.
type Catalog struct {
	reviewers []*Settings // the default one first
}

// LoadCatalog reads the config once. It fails if any reviewer cannot be used.
func LoadCatalog(path string) (*Catalog, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	return f.catalog()
}

func (f *file) catalog() (*Catalog, error) {
	c := &Catalog{}
	for _, name := range append([]string{defaultReviewer, adapters.Checks}, f.namedReviewers()...) {
		s, err := f.tested(Flags{Reviewer: name})
		if err != nil {
			return nil, err
		}
		switch {
		case s.Reviewer != "":
		case s.ByModel():
			s.Reviewer = defaultReviewer
		default:
			s.Reviewer = adapters.Checks
		}
		if !slices.Contains(namesOf(c.reviewers), s.Reviewer) {
			c.reviewers = append(c.reviewers, s)
		}
	}
	return c, nil
}

// Reviewers describes each reviewer, the default one first.
func (c *Catalog) Reviewers() []wire.Reviewer {
	described := make([]wire.Reviewer, len(c.reviewers))
	for i, s := range c.reviewers {
		var models []string
		for _, member := range s.Members() {
			models = append(models, member.Model.Upstream.Model)
		}
		described[i] = wire.Reviewer{Name: s.Reviewer, Default: i == 0, Host: s.Host, Model: strings.Join(models, ", "), Policy: s.Policy().Digest()}
	}
	return described
}

// Choose returns the reviewer that has all that a request asks for: of several,
// the default one. It never makes one up.
func (c *Catalog) Choose(request wire.Submit) (name string, settings *Settings, err error) {
	if toKeyword(request.Reviewer) == defaultReviewer {
		request.Reviewer = c.reviewers[0].Reviewer
	}
	fitting := slices.DeleteFunc(slices.Clone(c.reviewers), func(s *Settings) bool { return !s.fits(request) })
	if len(fitting) == 0 {
		return "", nil, problem.Input("the daemon's config has no reviewer with %s", describeChoice(request)).
			Hint("choose with --reviewer: %s", strings.Join(namesOf(c.reviewers), ", "))
	}
	first := fitting[0]
	differs := func(s *Settings) bool { return s.Policy().Digest() != first.Policy().Digest() }
	if first != c.reviewers[0] && slices.ContainsFunc(fitting[1:], differs) {
		return "", nil, problem.Input("the daemon's config has more than one reviewer with %s", describeChoice(request)).
			Hint("choose with --reviewer: %s", strings.Join(namesOf(fitting), ", "))
	}
	return first.Reviewer, first, nil
}

func (s *Settings) fits(request wire.Submit) bool {
	model := cmp.Or(s.Model, &Model{})
	same := func(asked keyword, have string) bool { return asked == "" || string(asked) == have }
	return same(toKeyword(request.Reviewer), s.Reviewer) && same(toKeyword(request.Host), s.Host) &&
		same(toKeyword(request.Provider), model.Provider) && same(keyword(request.Model), model.Upstream.Model)
}

func describeChoice(request wire.Submit) string {
	var parts []string
	for _, part := range [][2]string{{"name", request.Reviewer}, {"host", request.Host}, {"provider", request.Provider}, {"model", request.Model}} {
		if part[1] != "" {
			parts = append(parts, "the "+part[0]+` "`+safetext.Clip(part[1], 60)+`"`)
		}
	}
	return strings.Join(parts, " and ")
}

func namesOf(reviewers []*Settings) []string {
	names := make([]string, len(reviewers))
	for i, s := range reviewers {
		names[i] = s.Reviewer
	}
	return names
}
