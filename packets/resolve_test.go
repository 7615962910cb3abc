package packets

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/gitrepo"
)

// forked is checked out at topic:
//
//	first - fork - ahead       main
//	           \- one - two    topic
type forked struct {
	*gitrepo.Repo
	first, fork, ahead, one, two string
}

func newForked(t *testing.T, initArgs ...string) forked {
	r := forked{Repo: gitrepo.New(t, initArgs...)}
	commit := func(name string) string {
		r.Write("dir/"+name, name+"\n")
		return r.Commit(name)
	}
	r.first, r.fork, r.ahead = commit("first"), commit("fork"), commit("ahead")
	r.Git("switch", "--quiet", "--create", "topic", r.fork)
	r.one, r.two = commit("one"), commit("two")
	return r
}

func (r forked) clone(t *testing.T, args ...string) *gitrepo.Repo {
	dir := filepath.Join(t.TempDir(), "clone")
	r.Git(append([]string{"clone", "--quiet", "--template=", "file://" + r.Dir, dir}, args...)...)
	return gitrepo.At(t, dir)
}

func wantCandidate(t *testing.T, c *Candidate, base, commit, branch string) {
	t.Helper()
	if c.Base != base || c.Commit != commit || c.Branch != branch {
		t.Errorf("got %.7s..%.7s on %q, want %.7s..%.7s on %q", c.Base, c.Commit, c.Branch, base, commit, branch)
	}
}

func TestRanges(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	r.Git("tag", "--annotate", "--message=v1", "v1", r.one)
	r.Git("branch", "--set-upstream-to=main")
	r.Git("update-ref", "refs/heads/--output=x", r.one)
	r.Git("update-ref", "ORIG_HEAD", r.one)
	r.Git("pack-refs", "--all")
	for text, want := range map[string][3]string{
		"":              {r.fork, r.two, "topic"},
		"main..topic":   {r.fork, r.two, "topic"},
		"main...topic":  {r.fork, r.two, "topic"},
		"main..":        {r.fork, r.two, "topic"},
		"..main":        {r.fork, r.ahead, ""},
		"@{upstream}..": {r.fork, r.two, "topic"},
		"HEAD":          {r.one, r.two, "topic"},
		"HEAD~1":        {r.fork, r.one, ""},
		"HEAD@{1}":      {r.fork, r.one, ""},
		"ORIG_HEAD":     {r.fork, r.one, ""},
		"v1":            {r.fork, r.one, ""},
		":/ahead":       {r.fork, r.ahead, ""},
		"--output=x":    {r.fork, r.one, "--output=x"},
		r.first[:10]:    {"", r.first, ""},
	} {
		t.Run(text, func(t *testing.T) {
			c := resolve(t, ResolveOptions{Dir: r.Dir, Range: text})
			wantCandidate(t, c, want[0], want[1], want[2])
			if tree := r.Git("rev-parse", want[1]+"^{tree}"); c.Tree != tree || c.Uncommitted {
				t.Errorf("got %+v, want tree %s and nothing uncommitted", c, tree)
			}
		})
	}
}

func TestRepositoryShapes(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	want := buildHead(t, r.Repo, Filter{})
	want.wantSummary("added dir/one shown", "added dir/two shown")
	root := r.Git("rev-parse", "--show-toplevel")
	check := func(t *testing.T, opts ResolveOptions, branch string) *Candidate {
		t.Helper()
		c := resolve(t, opts)
		wantCandidate(t, c, r.fork, r.two, branch)
		if p := build(t, c, BuildOptions{}); p.Digest != want.Digest || p.Content != want.Content || c.Uncommitted {
			t.Errorf("another packet, or a false note: %+v", c)
		}
		return c
	}

	t.Run("subfolder", func(t *testing.T) {
		c := check(t, ResolveOptions{Dir: filepath.Join(r.Dir, "dir")}, "topic")
		if c.Root != root || c.GitDir != root+"/.git" || c.Repository != "repo" {
			t.Errorf("got %+v", c)
		}
	})
	t.Run("linked work tree with a detached head", func(t *testing.T) {
		linked := filepath.Join(t.TempDir(), "linked")
		r.Git("worktree", "add", "--quiet", "--detach", linked, "topic")
		if c := check(t, ResolveOptions{Dir: linked}, ""); c.Root != root || c.GitDir != root+"/.git" {
			t.Errorf("got %+v", c)
		}
	})
	t.Run("bare, without a config file", func(t *testing.T) {
		bare := r.clone(t, "--bare", "--branch=main")
		bare.Remove("config")
		check(t, ResolveOptions{Dir: bare.Dir, Range: "main..topic"}, "topic")
	})
	t.Run("clone", func(t *testing.T) {
		clone := r.clone(t, "--branch=main")
		clone.Git("remote", "set-head", "origin", "main")
		clone.Git("remote", "set-url", "origin", "https://me:pw@Example.com/org/name.git")
		if c := check(t, ResolveOptions{Dir: clone.Dir, Range: "..origin/topic"}, "topic"); c.Repository != "example.com/org/name" {
			t.Errorf("repository = %q", c.Repository)
		}
		wantCandidate(t, resolve(t, ResolveOptions{Dir: clone.Dir}), r.fork, r.ahead, "") // nothing ahead: the last commit
	})
	t.Run("borrowed objects", func(t *testing.T) {
		check(t, ResolveOptions{Dir: r.clone(t, "--reference", r.Dir).Dir, Range: "origin/main.."}, "")
	})
	t.Run("shallow, deep enough", func(t *testing.T) {
		check(t, ResolveOptions{Dir: r.clone(t, "--depth=3").Dir, Range: "HEAD~2.."}, "")
	})
	t.Run("SHA-256", func(t *testing.T) {
		other := newForked(t, "--object-format=sha256")
		c := resolve(t, ResolveOptions{Dir: other.Dir})
		wantCandidate(t, c, other.fork, other.two, "topic")
		if len(c.Commit) != 64 || build(t, c, BuildOptions{}).Digest != want.Digest {
			t.Error("the object format changed the packet")
		}
	})
}

func TestMergeIsReviewedAgainstItsFirstParent(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	r.Git("switch", "--quiet", "main")
	r.Git("merge", "--quiet", "--no-edit", "topic")
	buildHead(t, r.Repo, Filter{}).wantSummary("added dir/one shown", "added dir/two shown")
}

func TestSubmoduleIsNamedAndUnseen(t *testing.T) {
	t.Parallel()
	r := history(t, files{"a": "a\n"})
	point := func(path, digit string) {
		r.Git("read-tree", "--empty")
		r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat(digit, 40)+","+path)
		r.Git("commit", "--quiet", "--message=submodule")
	}
	point("sub", "1")
	point("sub", "2")
	p := buildHead(t, r, Filter{})
	p.wantSummary("modified sub unseen")
	if f := p.file("sub"); f.Mode != ModeSubmodule || f.Fate != Withheld || !strings.Contains(p.diff, "+Subproject commit 2222") {
		t.Errorf("%+v\n%s", f, p.diff)
	}
	point("moved", "2")
	buildHead(t, r, Filter{}).wantSummary("renamed moved shown")
}

// runCure runs the shell command that follows prefix in one of err's hints.
func runCure(t *testing.T, dir string, err error, prefix string) {
	t.Helper()
	wantInputError(t, err, prefix)
	_, command, _ := strings.Cut(strings.Join(problem.Hints(err), "\n"), prefix)
	command, _, _ = strings.Cut(command, "\n")
	command, _, _ = strings.Cut(command, " (")
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

func TestIncompleteCloneSaysWhatToRun(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	r.Git("config", "uploadpack.allowFilter", "true")
	for name, c := range map[string]struct {
		clone        []string
		text, prefix string
	}{
		"no parent":                {[]string{"--depth=1"}, "", "run: "},
		"no merge base":            {[]string{"--depth=1", "--no-single-branch"}, "origin/main..", "run: "},
		"no revision":              {[]string{"--depth=1"}, "HEAD~2..", "run: "},
		"no base branch":           {[]string{"--depth=1", "--branch=topic"}, "origin/main..HEAD", "run: "},
		"single branch":            {[]string{"--single-branch", "--branch=topic"}, "origin/main~1..HEAD", "run: "},
		"commit of another branch": {[]string{"--depth=1", "--branch=topic"}, r.ahead, "run: "},
		"no blobs":                 {[]string{"--filter=blob:none", "--no-checkout"}, "", "what is needed: "},
	} {
		t.Run(name, func(t *testing.T) {
			opts := ResolveOptions{Dir: r.clone(t, c.clone...).Dir, Range: c.text}
			runCure(t, opts.Dir, tryBuild(t, opts), c.prefix)
			must(t, tryBuild(t, opts))
		})
	}
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	orphan := r.Git("commit-tree", "-m", "orphan", "HEAD^{tree}")
	empty := r.Git("commit-tree", "-m", "empty", "-p", "HEAD", "HEAD^{tree}")
	for text, want := range map[string]string{
		"nowhere":         `unknown revision "nowhere"`,
		"nowhere..HEAD":   `unknown revision "nowhere"`,
		"--all":           "unknown revision",
		"HEAD\nHEAD":      "unknown revision",
		"HEAD:dir/one":    "names a blob",
		"@{upstream}":     "no upstream",
		"HEAD..HEAD":      "the range is empty",
		"HEAD..HEAD~1":    "the range is empty",
		"main.." + orphan: "no history in common",
		empty:             "the change is empty",
	} {
		wantInputError(t, tryBuild(t, ResolveOptions{Dir: r.Dir, Range: text}), want)
	}
	wantInputError(t, tryBuild(t, ResolveOptions{Dir: "/"}), "not in a git repository", "-C")
	wantInputError(t, tryBuild(t, ResolveOptions{Dir: filepath.Join(r.Dir, "absent")}), "no such file")
	wantInputError(t, tryBuild(t, ResolveOptions{Dir: gitrepo.New(t).Dir}), "no commit yet")
	wantInputError(t, tryBuild(t, ResolveOptions{Dir: history(t, nil).Dir}), "the change is empty")

	r.Write("moved/.git", "gitdir: /nowhere\n")
	wantInputError(t, tryBuild(t, ResolveOptions{Dir: filepath.Join(r.Dir, "moved")}), "git worktree repair")
}

func TestMissingDefaultBranchIsNoted(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	if notes := resolve(t, ResolveOptions{Dir: r.Dir}).Notes; notes != nil {
		t.Errorf("with a default branch: %q", notes)
	}
	r.Git("branch", "--move", "main", "develop")
	c := resolve(t, ResolveOptions{Dir: r.Dir})
	if c.Base != r.one || len(c.Notes) != 1 || !strings.Contains(c.Notes[0], "only the last commit") {
		t.Errorf("got %+v", c)
	}
	if notes := resolve(t, ResolveOptions{Dir: r.Dir, Range: "HEAD"}).Notes; notes != nil {
		t.Errorf("with a range: %q", notes)
	}
}

func TestScratchFailureNamesTheCallersFolder(t *testing.T) {
	t.Parallel()
	scratch := filepath.Join(t.TempDir(), "absent")
	_, err := Resolve(t.Context(), ResolveOptions{Dir: newForked(t).Dir, ScratchDir: scratch})
	if hints := strings.Join(problem.Hints(err), "\n"); problem.IsInput(err) || !strings.Contains(hints, scratch) || strings.Contains(hints, "TMPDIR") {
		t.Errorf("%v: %s", err, hints)
	}
}

// It is not parallel, because the limit holds for the whole process.
func TestTooFewOpenFilesIsARefusal(t *testing.T) {
	r, scratch := newForked(t), t.TempDir()
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	open, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	refusals := 0
	for spare := 2; spare < 30; spare++ {
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(len(open) + spare), Max: usual.Max}))
		c, err := Resolve(t.Context(), ResolveOptions{Dir: r.Dir, ScratchDir: scratch})
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
		if err == nil {
			must(t, c.Close())
		} else if refusals++; problem.IsInput(err) || !strings.Contains(strings.Join(problem.Hints(err), ""), "ulimit -n") {
			t.Errorf("with %d to spare: %v %q", spare, err, problem.Hints(err))
		}
	}
	if refusals == 0 {
		t.Error("the limit was never reached")
	}
}
