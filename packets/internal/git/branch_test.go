package git

import (
	"testing"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
)

func TestABranchThatAppearsMeanwhileIsNotMoved(t *testing.T) {
	made := gitrepo.New(t)
	first, second := made.Commit("first"), made.Commit("second")
	repo, err := Open(t.Context(), Options{Dir: made.Dir})
	if err != nil {
		t.Fatal(err)
	}
	defer repo.Close()
	made.Git("branch", "theirs", first)
	made.Git("pack-refs", "--all")
	if err := repo.CreateBranch(t.Context(), "theirs", ID(second)); err == nil || made.Git("rev-parse", "theirs") != first {
		t.Errorf("the branch was moved: %v", err)
	}
}
