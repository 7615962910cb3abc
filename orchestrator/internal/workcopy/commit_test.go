package workcopy

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/packets"
)

func changeOf(t *testing.T, repo *gitrepo.Repo) *Change {
	t.Helper()
	d := newDesk(t, lay(t, repo, packets.Filter{}))
	d.Write("a.txt", "the agent's\n")
	return d.readOut()
}

// filesOf returns each file below dir, with its content.
func filesOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, path))
			files[path] = string(data)
		}
		return err
	}))
	return files
}

func TestCommitAddsObjectsAndOneRef(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, map[string]string{"a.txt": "one\n", ".gitattributes": "* filter=x diff=x\n"})
	repo.Write("a.txt", "stashed\n")
	repo.Git("stash", "--quiet")
	repo.Write("a.txt", "staged\n")
	repo.Git("add", "a.txt")
	repo.Git("pack-refs", "--all")
	run := "touch " + repo.Dir + "/ran"
	repo.Write(".git/hooks/reference-transaction", "#!/bin/sh\n"+run+"\n")
	repo.Chmod(".git/hooks/reference-transaction", 0o755)
	for _, key := range []string{"filter.x.clean", "diff.x.textconv", "diff.external", "core.fsmonitor"} {
		repo.Git("config", key, run)
	}
	before := filesOf(t, repo.Dir)
	change := changeOf(t, repo)

	_, patch, err := change.Commit(t.Context(), repo.Dir, "", "Only a patch")
	if err != nil || !bytes.Contains(patch, []byte("-one\n+the agent's\n")) || len(filesOf(t, repo.Dir)) != len(before) {
		t.Errorf("with no branch: %v, %d files for %d, and the patch\n%s", err, len(filesOf(t, repo.Dir)), len(before), patch)
	}
	commit, _, err := change.Commit(t.Context(), repo.Dir, "agent/x", "Do it")
	check(t, err)
	after := filesOf(t, repo.Dir)
	for path, content := range after {
		expected := strings.HasPrefix(path, ".git/objects/") || strings.HasSuffix(path, "refs/heads/agent/x")
		if old, existed := before[path]; existed && old != content || !existed && !expected {
			t.Errorf("%s was written", path)
		}
	}
	if after[".git/refs/heads/agent/x"] != commit+"\n" {
		t.Errorf("the branch is not at %s", commit)
	}
}

func TestOnlyANewBranchIsMade(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, map[string]string{"a.txt": "one\n"})
	repo.Git("branch", "fix/one")
	repo.Git("pack-refs", "--all")
	change := changeOf(t, repo)
	repo.Git("symbolic-ref", "HEAD", "refs/heads/unborn")
	for _, name := range []string{"main", "MAIN", "main/x", "fix", "fix/one", "unborn"} {
		wantError(t, CheckBranch(t.Context(), repo.Dir, name), "is taken")
	}
	for _, name := range []string{"", "-f", "HEAD", "a..b", "../../HEAD", "a b", "x.lock", "refs/heads/y", "a\u202eb"} {
		wantError(t, CheckBranch(t.Context(), repo.Dir, name), "not a valid name")
	}
	_, _, err := change.Commit(t.Context(), repo.Dir, "unborn", "Do it")
	wantError(t, err, "is taken")
	check(t, CheckBranch(t.Context(), repo.Dir, "fix/two"))
}

func TestAMessageSmugglesNothingIntoThePatch(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, map[string]string{"a.txt": "one\n"})
	change := changeOf(t, repo)
	const diff = "diff --git a/evil b/evil\nnew file mode 100644\n--- /dev/null\n+++ b/evil\n@@ -0,0 +1 @@\n+evil\n"
	_, patch, err := change.Commit(t.Context(), repo.Dir, "", "Do it\n\nFrom: Someone <else@example.com>\n\n\x1b[2J\x00\n"+diff)
	check(t, err)
	if stat := repo.GitInput(string(patch), "apply", "--numstat"); stat != "1\t1\ta.txt" || bytes.ContainsAny(patch, "\x1b\x00") {
		t.Errorf("git apply would change %q of\n%q", stat, patch)
	}
	repo.GitInput(string(patch), "am")
	if got := repo.Git("log", "-1", "--format=%an %T"); got != "Sequester "+change.Tree {
		t.Errorf("git am made %s", got)
	}
}

func TestCommitBelievesNoChange(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, map[string]string{"a.txt": "one\n", "dir/b": "b\n"})
	sound := changeOf(t, repo)
	with := func(f edit.File) func(*Change) { return func(c *Change) { c.Files = append(c.Files, f) } }
	for _, c := range []struct {
		forge func(*Change)
		want  string
	}{
		{func(c *Change) { c.Files[0].Data = []byte("other\n") }, "do not give"},
		{func(c *Change) { c.Files[0].Old = c.Files[0].New }, "do not give"},
		{func(c *Change) { c.Content = strings.Repeat("0", 64) }, "do not give"},
		{func(c *Change) { c.Base = strings.Repeat("0", 40) }, "not in the repository"},
		{func(c *Change) { c.Files = nil }, "empty"},
		{with(edit.File{Path: "dir/.GIT/config", Mode: edit.Regular}), whyGitFolder},
		{with(edit.File{Path: "link", Mode: edit.Link, Data: []byte("/etc")}), whyLink},
		{with(edit.File{Path: "dir", Mode: edit.Regular}), whyInTheWay},
		{with(edit.File{Path: "dir/b/c", Mode: edit.Regular}), whyInTheWay},
		{with(edit.File{Path: "never"}), "neither commit has"},
	} {
		forged := *sound
		forged.Files = []edit.File{sound.Files[0]}
		c.forge(&forged)
		_, _, err := forged.Commit(t.Context(), repo.Dir, "x", "Do it")
		wantError(t, err, c.want)
	}
	if branches := repo.Git("branch", "--list", "x"); branches != "" {
		t.Errorf("there is the branch %s", branches)
	}
}

func TestAmendTouchesNoOtherPath(t *testing.T) {
	t.Parallel()
	c := lay(t, repoWith(t, map[string]string{"dir/kept": "k"}), packets.Filter{})
	_, err := c.candidate.Amend(t.Context(), []edit.File{{Path: "dir", Mode: edit.Regular}})
	wantError(t, err, "what becomes of dir/kept")
}

func TestALinkedWorkTreeWithBorrowedObjects(t *testing.T) {
	t.Parallel()
	origin, dir := repoWith(t, map[string]string{"a.txt": "one\n"}), t.TempDir()
	origin.Git("clone", "--quiet", "--shared", origin.Dir, dir+"/a:b")
	clone, linked := gitrepo.At(t, dir+"/a:b"), gitrepo.At(t, dir+"/linked")
	clone.Git("worktree", "add", "--quiet", linked.Dir)
	commit, patch, err := changeOf(t, linked).Commit(t.Context(), linked.Dir, "x", "Do it")
	if check(t, err); clone.Git("rev-parse", "x") != commit || !bytes.Contains(patch, []byte("\n-one\n")) {
		t.Errorf("the branch is not at %s, or the patch is wrong:\n%s", commit, patch)
	}
}

func TestAnUploadedCommitOfAShallowClone(t *testing.T) {
	t.Parallel()
	origin := repoWith(t, map[string]string{"a.txt": "one\n", ".gitignore": "*.o\n"}, "--object-format=sha256")
	head := origin.Commit("It changes nothing")
	repo := gitrepo.At(t, filepath.Join(t.TempDir(), "clone"))
	origin.Git("clone", "--quiet", "--depth=1", "file://"+origin.Dir, repo.Dir)
	_, err := packets.Resolve(t.Context(), packets.ResolveOptions{Dir: repo.Dir, Range: "HEAD..main", Alone: true})
	wantError(t, err, "not one commit")
	local, err := packets.Resolve(t.Context(), packets.ResolveOptions{Dir: repo.Dir, Alone: true})
	check(t, err)
	defer local.Close()
	var upload bytes.Buffer
	check(t, packets.Pack(t.Context(), local, &upload))
	options, err := packets.Unpack(t.Context(), &upload, packets.UnpackOptions{Dir: t.TempDir(), Commit: head, Alone: true})
	check(t, err)
	remote, err := packets.Resolve(t.Context(), options)
	check(t, err)
	defer remote.Close()
	c, err := Lay(t.Context(), remote, packets.Filter{}, t.TempDir(), 0)
	check(t, err)

	d := newDesk(t, c)
	d.Write("a.txt", "two\n")
	d.Write("a.o", "built")
	_, _, err = d.readOut().Commit(t.Context(), repo.Dir, "x", "Do it")
	check(t, err)
	if parent, changed := repo.Git("rev-parse", "x^"), repo.Git("diff", "--name-only", "x^", "x"); parent != head || changed != "a.txt" {
		t.Errorf("the branch changes %q of %s", changed, parent)
	}
}
