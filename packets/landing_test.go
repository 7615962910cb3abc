package packets

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
)

// graph makes commits of any shape. A tree is written as "name=content ...".
type graph struct {
	*gitrepo.Repo
	trees map[string]string
}

func newGraph(t *testing.T, initArgs ...string) graph {
	return graph{gitrepo.New(t, initArgs...), map[string]string{}}
}

func (g graph) tree(files string) string {
	if g.trees[files] == "" {
		var list string
		for file := range strings.FieldsSeq(files) {
			name, content, _ := strings.Cut(file, "=")
			list += "100644 blob " + g.GitInput(content, "hash-object", "-w", "--stdin") + "\t" + name + "\n"
		}
		g.trees[files] = g.GitInput(list, "mktree")
	}
	return g.trees[files]
}

func (g graph) commit(message, files string, parents ...string) string {
	args := []string{"commit-tree", "-m", message, g.tree(files)}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return g.Git(args...)
}

func (g graph) cloneOf(t *testing.T, args ...string) string {
	dir := filepath.Join(t.TempDir(), "clone")
	g.Git(append([]string{"clone", "--quiet", "--template=", "--bare", "--no-single-branch", "file://" + g.Dir, dir}, args...)...)
	return dir
}

func wantLanding(t *testing.T, opts LandingOptions, objection string) Landing {
	t.Helper()
	got, err := CheckLanding(t.Context(), opts)
	if err != nil || !strings.Contains(got.Objection, objection) || (got.Objection == "") != (objection == "") {
		t.Errorf("got %+v, %v; want the objection %q", got, err, objection)
	}
	return got
}

const (
	baseFiles     = "app=0 lock=open"
	draftFiles    = "app=1 lock=open"
	reviewedFiles = "app=2 lock=open"
	fixedFiles    = "app=0 lock=shut"
	mergedFiles   = "app=2 lock=shut"
)

func TestOtherCommitLandsOnlyWithTheSameTreeAndBase(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		g := newGraph(t, "--object-format="+format)
		root := g.commit("root", "lock=open")
		base := g.commit("base", baseFiles, root)
		draft := g.commit("draft", draftFiles, base)
		reviewed := g.commit("reviewed", reviewedFiles, draft)
		fix := g.commit("fix", fixedFiles, base)

		squash := g.commit("squash", reviewedFiles, base)
		reworded := g.commit("reworded", reviewedFiles, g.commit("reworded draft", draftFiles, base))
		merge := func(parents ...string) string { return g.commit("merge", reviewedFiles, parents...) }
		undo := g.commit("undo", reviewedFiles, fix)
		foxtrot := merge(base, undo)
		late := merge(base, g.commit("old tree", reviewedFiles, g.commit("fix", mergedFiles, reviewed)))
		side := g.commit("side", "lock=open side=1", root)

		const notChild, notAtBase, others = "neither a child", "does not leave", "merges other commits"
		for _, c := range []struct{ name, commit, onto, objection string }{
			{"squash", squash, "", ""},
			{"squash onto the base", squash, base, ""},
			{"squash while main moved on", squash, fix, ""},
			{"landed squash", squash, g.commit("next", mergedFiles, squash), ""},
			{"squash landed by a merge", squash, g.commit("merge", mergedFiles, fix, squash), ""},
			{"reworded line", reworded, fix, ""},
			{"merge", merge(base, reviewed), "", ""},
			{"merge onto the base", merge(base, reviewed), base, ""},
			{"landed merge", merge(base, reviewed), merge(base, reviewed), ""},
			{"landed merge of a squash", merge(base, squash), merge(base, squash), ""},
			{"landed merge of a reworded line", merge(base, reworded), merge(base, reworded), ""},

			{"other files", draft, base, "other files"},
			{"rebase onto a newer main", g.commit("rebased", mergedFiles, fix), fix, "other files"},
			{"old tree on a newer main", undo, fix, notAtBase},
			{"old tree on a newer main, landed", undo, undo, notChild},
			{"old tree on a newer main, no target", undo, "", notChild},
			{"merge that drops main's side", merge(fix, reviewed), fix, notAtBase},
			{"merge that drops main's side, landed", merge(fix, reviewed), merge(fix, reviewed), notChild},
			{"branch that merged main and dropped it", merge(reviewed, fix), fix, notAtBase},
			{"main hidden in the second parent", foxtrot, fix, notAtBase},
			{"main hidden in the second parent, landed", foxtrot, foxtrot, others},
			{"main hidden in the second parent, no target", foxtrot, "", others},
			{"main as the second parent", merge(base, fix), merge(base, fix), others},
			{"rollback to an old receipt", late, late, others},
			{"main hidden in a third parent", merge(base, reviewed, fix), "", notChild},
			{"second merge base on a side branch", merge(base, side), g.commit("merge", baseFiles+" side=1", base, side), notAtBase},
			{"older base", g.commit("older", reviewedFiles, root), base, notAtBase},
			{"no history", g.commit("orphan", reviewedFiles), base, notAtBase},
			{"no history and no target", g.commit("orphan", reviewedFiles), "", notChild},
			{"landed line", reworded, reworded, notChild},
			{"base that main lacks", squash, root, "not in the history"},
			{"absent commit", strings.Repeat("1", len(base)), base, "not in this repository"},
			{"abbreviation", squash[:len(squash)-1], base, "not in this repository"},
		} {
			t.Run(format+"/"+c.name, func(t *testing.T) {
				wantLanding(t, LandingOptions{Dir: g.Dir, Base: base, Reviewed: reviewed, Tree: g.tree(reviewedFiles), Commit: c.commit, Onto: c.onto}, c.objection)
			})
		}

		first := LandingOptions{Dir: g.Dir, Reviewed: root, Tree: g.tree("lock=open"), Commit: g.commit("reworded root", "lock=open")}
		wantLanding(t, first, "")
		first.Commit = g.commit("wipe", "lock=open", fix)
		wantLanding(t, first, notChild)
	}
}

func TestReviewedCommitMustNotUndoWhatMainGained(t *testing.T) {
	t.Parallel()
	g := newGraph(t)
	root := g.commit("root", "lock=open")
	base := g.commit("base", baseFiles, root)
	fix := g.commit("fix", fixedFiles, base)
	added := g.commit("added", baseFiles+" test=1", base)
	side := g.commit("side", "lock=shut", root)
	withSide := g.commit("merge", fixedFiles, base, side)
	undo := g.commit("undo", reviewedFiles, fix)
	line := g.commit("second", reviewedFiles, g.commit("first", draftFiles, base))
	foreign := g.commit("foreign", "vendor=1")

	for _, c := range []struct{ name, reviewed, onto, objection string }{
		{"main moved on", line, fix, ""},
		{"landed by fast-forward", line, g.commit("next", mergedFiles, line), ""},
		{"landed by a merge", line, g.commit("merge", mergedFiles, fix, line), ""},
		{"builds on main and keeps its work", g.commit("keep", mergedFiles, fix), fix, ""},
		{"merged main and kept its work", g.commit("merge", mergedFiles, line, fix), fix, ""},
		{"kept a side branch", g.commit("merge", mergedFiles, line, side), withSide, ""},

		{"undoes an edit", undo, fix, `changes "lock" again`},
		{"undoes an edit while main moved on", undo, g.commit("next", fixedFiles+" test=1", fix), `changes "lock" again`},
		{"removes a new file", g.commit("remove", reviewedFiles, added), added, `changes "test" again`},
		{"merged main and dropped its work", g.commit("merge", reviewedFiles, line, fix), fix, `changes "lock" again`},
		{"dropped a side branch", g.commit("merge", reviewedFiles, line, side), withSide, `changes "lock" again`},
		{"dropped a foreign history", g.commit("merge", reviewedFiles, line, foreign), g.commit("merge", baseFiles+" vendor=1", base, foreign), `changes "vendor" again`},
		{"is older than its base", g.commit("older", reviewedFiles, root), base, "does not descend"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tree := g.Git("rev-parse", c.reviewed+"^{tree}")
			got := wantLanding(t, LandingOptions{Dir: g.Dir, Base: base, Reviewed: c.reviewed, Tree: tree, Onto: c.onto}, c.objection)
			if strings.Contains(got.Cure, "review against the new base") != (c.objection != "") {
				t.Errorf("got %+v", got)
			}
		})
	}

	opts := LandingOptions{Dir: g.Dir, Base: base, Reviewed: undo, Tree: g.tree(reviewedFiles), Commit: g.commit("merge", reviewedFiles, base, undo)}
	opts.Onto = g.commit("merge", reviewedFiles, fix, opts.Commit)
	wantLanding(t, opts, "gained after the review's base")
}

func TestLandingIgnoresGraftsAndLookalikeNames(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	g := graph{r.Repo, map[string]string{}}
	tree := r.Git("rev-parse", r.two+"^{tree}")
	undo := r.Git("commit-tree", "-m", "undo", "-p", r.ahead, tree)
	long := strings.Repeat("a", 64)
	r.Git("branch", long, r.first)
	shallow := g.cloneOf(t, "--depth=1")

	// Grafts and replacements claim that ahead is a parent of one, and fork the parent of undo.
	r.Git("commit-graph", "write", "--reachable")
	r.Git("replace", "--graft", r.one, r.ahead)
	r.Git("replace", "--graft", undo, r.fork)
	r.Git("config", "core.useReplaceRefs", "true")
	r.Write(".git/info/grafts", r.one+" "+r.ahead+"\n"+undo+" "+r.fork+"\n")
	r.Git("merge-base", "--is-ancestor", r.ahead, "topic") // git believes them

	absent := strings.Repeat("1", 40)
	const notIn = "not in the history"
	for base, objection := range map[string]string{r.first: "", r.one: "", r.two: "", r.ahead: notIn, absent: notIn, long: notIn} {
		opts := LandingOptions{Dir: r.Dir, Base: base, Reviewed: absent, Tree: tree, Onto: "topic"}
		if base == r.first || base == r.one { // in the history, but the absent commit may undo what came since
			_, err := CheckLanding(t.Context(), opts)
			wantInputError(t, err, "git fetch origin "+absent)
			continue
		}
		wantLanding(t, opts, objection)
	}
	opts := LandingOptions{Dir: r.Dir, Base: r.fork, Reviewed: r.two, Tree: tree, Commit: undo}
	wantLanding(t, opts, "could undo")
	opts.Onto = "main"
	wantLanding(t, opts, "could undo")

	opts.Onto = "--nowhere"
	_, err := CheckLanding(t.Context(), opts)
	wantInputError(t, err, "unknown revision")
	_, err = CheckLanding(t.Context(), LandingOptions{Dir: shallow, Base: r.first, Reviewed: r.two, Tree: tree, Onto: "HEAD"})
	wantInputError(t, err, "git fetch --unshallow")
}

func TestLandingInAnIncompleteClone(t *testing.T) {
	t.Parallel()
	g := newGraph(t)
	base := g.commit("base", baseFiles, g.commit("root", "lock=open"))
	fix := g.commit("fix", fixedFiles, base)
	reviewed := g.commit("reviewed", reviewedFiles, g.commit("draft", draftFiles, base))
	squash := g.commit("squash", reviewedFiles, base)
	// At depth 2 the way from foxtrot to fix is hidden, and git takes base for the merge base.
	undo := g.commit("undo", reviewedFiles, fix)
	foxtrot := g.commit("merge", reviewedFiles, base, undo)
	for name, id := range map[string]string{"main": fix, "squash": squash, "foxtrot": foxtrot} {
		g.Git("update-ref", "refs/heads/"+name, id)
	}
	g.Git("config", "uploadpack.allowFilter", "true")
	opts := LandingOptions{Dir: g.cloneOf(t, "--depth=1"), Base: base, Reviewed: reviewed, Tree: g.tree(reviewedFiles), Commit: squash}
	wantLanding(t, opts, "")
	opts.Commit = foxtrot
	_, err := CheckLanding(t.Context(), opts)
	wantInputError(t, err, "fetch-depth: 0")

	opts.Dir, opts.Onto = g.cloneOf(t), "main"
	must(t, os.WriteFile(filepath.Join(opts.Dir, "shallow"), []byte(strings.Join(slices.Sorted(slices.Values([]string{base, undo})), "\n")+"\n"), 0o644))
	if got := gitrepo.At(t, opts.Dir).Git("merge-base", "--all", "main", foxtrot); got != base {
		t.Fatalf("the clone hides nothing: git finds %s", got)
	}
	_, err = CheckLanding(t.Context(), opts)
	wantInputError(t, err, "fetch-depth: 0")
	opts.Commit = squash
	wantLanding(t, opts, "")

	opts.Dir, opts.Reviewed, opts.Commit = g.cloneOf(t, "--filter=tree:0"), undo, ""
	_, err = CheckLanding(t.Context(), opts)
	wantInputError(t, err, "partial clone")
	gitrepo.At(t, opts.Dir).Git("log", "--raw", "-m", undo, base)
	wantLanding(t, opts, `changes "lock" again`)
}

func TestLookalikeRefCannotStandInForTheTarget(t *testing.T) {
	t.Parallel()
	g := newGraph(t)
	main := g.commit("main", baseFiles)
	unreviewed := g.commit("unreviewed", draftFiles, main)
	reviewed := g.commit("reviewed", reviewedFiles, unreviewed)
	opts := LandingOptions{Dir: g.Dir, Base: unreviewed, Reviewed: reviewed, Tree: g.tree(reviewedFiles)}
	g.Git("update-ref", "refs/heads/stable", main)
	g.Git("update-ref", "refs/remotes/origin/trunk", main)

	for _, c := range []struct{ onto, lookalike string }{
		{"stable", "refs/tags/stable"},
		{"stable~0", "refs/tags/stable"},
		{"stable", "refs/stable"},
		{"trunk", "refs/tags/trunk"},
		{"origin/trunk", "refs/tags/origin/trunk"},
		{"origin/trunk", "refs/heads/origin/trunk"},
		{"refs/heads/trunk", "refs/tags/refs/heads/trunk"},
	} {
		g.Git("update-ref", c.lookalike, unreviewed)
		opts.Onto = c.onto
		_, err := CheckLanding(t.Context(), opts)
		wantInputError(t, err, c.lookalike)
		for _, opts.Onto = range []string{"refs/heads/stable", "refs/remotes/origin/trunk"} {
			wantLanding(t, opts, "not in the history")
		}
		g.Git("update-ref", "-d", c.lookalike)
	}

	g.Git("update-ref", "refs/tags/v1", unreviewed)
	g.Git("update-ref", "refs/heads/v1/fixes", main)
	g.Git("update-ref", "refs/heads/trunk", unreviewed)
	for _, opts.Onto = range []string{"v1", "trunk"} {
		wantLanding(t, opts, "")
	}
}
