package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/sequester/sequester/packets"
)

// checkLanding holds the statement to the commit, and to where that lands. The
// statement's own commit needs a repository only with Onto.
func (o VerifyOptions) checkLanding(ctx context.Context, v *Verification) error {
	s := v.Statement
	commit := cmp.Or(strings.ToLower(o.Commit), s.Commit)
	switch base := cmp.Or(s.Base, noBase); {
	case o.Base != "" && !strings.EqualFold(o.Base, base):
		return notVerified("the review's base is %s", base)
	case o.Onto != "" && s.Base == "":
		return notVerified("it is for a first commit, which has no base; --base none accepts that")
	case o.Onto == "" && commit == s.Commit:
		return nil
	}

	landing, err := packets.CheckLanding(ctx, packets.LandingOptions{
		Dir: o.Dir, Base: s.Base, Reviewed: s.Commit, Tree: s.Tree, Commit: commit, Onto: o.Onto,
	})
	switch {
	case errors.Is(err, packets.ErrNoRepository) && o.Onto == "":
		return notVerified("it is for commit %s", s.Commit).Hint("inside the repository, or with -C DIR, a commit with the same tree and base is accepted too")
	case err != nil:
		return err
	case landing.Objection != "":
		if commit != s.Commit {
			landing.Objection = "it is for commit " + s.Commit + "; " + landing.Objection
		}
		refusal := notVerified("%s", landing.Objection)
		if landing.Cure != "" {
			return refusal.Hint("%s", landing.Cure)
		}
		return refusal
	case commit != s.Commit:
		v.AcceptedByTree = commit
	}
	return nil
}
