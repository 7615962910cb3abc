package orchestrator

import (
	"context"
	"fmt"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// checkKey asks as the broker will, and contacts no provider.
func (a *authoring) checkKey(context.Context) error {
	if err := a.journal.CheckUnsealed(); err != nil {
		return err
	}
	o, err := a.office()
	if err != nil {
		return err
	}
	if _, err := o.policy.Current(); err != nil { // Every call would be denied.
		return err
	}
	provider, err := o.providers.Find(a.Provider)
	if err != nil {
		return err
	}
	if provider.Unfit != nil {
		return provider.Unfit
	}
	return provider.Key.Check()
}

// checkReviewer finds, before the author spends a token, whatever would refuse the review of
// any change of its. The review itself checks all of this again.
func (a *authoring) checkReviewer(ctx context.Context) (err error) {
	if a.reviewer == nil {
		return nil
	}
	a.progress("checking the reviewer")
	defer func() {
		if err != nil {
			err = fmt.Errorf("the run was not begun, as its review would be refused: %w", err)
		}
	}()
	policy := a.reviewer.Policy()
	if policy.Admission.Assignment {
		return problem.Refused("the policy admits a review only under an assignment, which names a commit").
			Hint("leave out --review, and assign the branch once it exists")
	}
	author := evidence.Author{Host: a.Host, Model: a.Model, ModelID: evidence.FoldModel(a.Model)}
	if err := journal.CheckIndependent(policy, []evidence.Author{author}, evidence.FoldModel); err != nil {
		return err
	}
	for _, member := range a.reviewer.Members() {
		if err := a.checkMember(ctx, member); err != nil {
			return err
		}
	}
	if err := a.checkLineageCap(); err != nil {
		return err
	}
	return a.checkTest(ctx)
}

func (a *authoring) checkMember(ctx context.Context, member *config.Settings) error {
	if err := member.Model.Key.Check(); err != nil {
		return err
	}
	admitted := &evidence.Evidence{}
	if member.Model.Outside != nil {
		runtime, err := openRuntime(ctx, a.state, member)
		if err != nil {
			return err
		}
		runtime.Close()
		admitted.Host = &evidence.Host{Runtime: runtime.Digest}
	}
	within := a.reviewer.Admission.QualifiedWithin
	if within == 0 {
		return nil
	}
	route, err := routeOf(member, admitted)
	if err == nil {
		_, _, err = a.journal.Qualified(route, within)
	}
	return err
}

// checkLineageCap is for a branch that has had the name before.
func (a *authoring) checkLineageCap() error {
	if a.lineage == "" || !a.reviewer.ByModel() {
		return nil
	}
	lineage := evidence.Lineage{Name: lineageName(a.repository, a.lineage, ""), Submitter: submitterOf(a.by)}
	refusal, err := a.journal.Admit(&evidence.Evidence{Job: "JOB", Lineage: lineage}, a.reviewer.Caps())
	if refusal != nil {
		return problem.Refused("%w", refusal).Hint("or choose another --branch")
	}
	return err
}

func (a *authoring) checkTest(ctx context.Context) error {
	test := a.reviewer.Test
	if test == nil {
		return nil
	}
	if _, err := checkCaches(ctx, a.state, a.reviewer, test.Caches, a.private...); err != nil {
		return err
	}
	runtime, err := openToolchain(a.state, test.Runtime)
	if err == nil {
		runtime.Close()
	}
	return err
}
