package workcopy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/packets"
)

// scramble does the same random edits to each folder.
func scramble(random *rand.Rand, steps int, folders ...*gitrepo.Repo) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range steps {
		path := pick("a", "a.b", "a-", "b c", "é", ":x", "-n", "*", "#", `"q"`, "x.o", "keep.o", "logs", "50%")
		for range random.IntN(3) {
			path = pick("a", "b c", "out", "gen", "é") + "/" + path
		}
		content := pick("", "one\n", "one\r\ntwo\r\n", "no end", "\x00\x01\xff", "-- \n", strings.Repeat("line\n", 500)) + pick("", "", "more\n")
		action, target := random.IntN(6), pick("a", "nowhere", "b c/x.o")
		for _, f := range folders {
			for parent := range above(path) {
				if info, err := os.Lstat(filepath.Join(f.Dir, parent)); err == nil && !info.IsDir() {
					_ = os.Remove(filepath.Join(f.Dir, parent)) // The next step fails if it stays.
				}
			}
			_ = os.RemoveAll(filepath.Join(f.Dir, path)) // It may lie below a link to nothing.
			switch action {
			case 0:
			case 1:
				f.Symlink(path, "to/"+target)
			case 2:
				f.Write(path, content)
				f.Chmod(path, 0o755)
			default:
				f.Write(path, content)
			}
		}
	}
}

func TestTheChangeIsWhatGitWouldCommit(t *testing.T) {
	for seed, hash := range []string{"sha1", "sha256", "sha1", "sha256"} {
		t.Run(fmt.Sprint(seed, hash), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 7))
			repo := gitrepo.New(t, "--object-format="+hash)
			repo.Write(".gitignore", "*.o\r\n!keep.o\nout/\n/gen/*\n!/gen/a\n")
			scramble(random, 60, repo)
			repo.Git("add", "--all", "--force")
			base := repo.Commit("base")
			d := newDesk(t, lay(t, repo, packets.Filter{}))
			if change := d.readOut(); len(change.Files)+len(change.Dropped) > 0 || change.Tree != repo.Git("rev-parse", "HEAD^{tree}") {
				t.Fatalf("an untouched copy gave %+v", change)
			}

			scramble(random, 80, repo, d.Repo)
			change := d.readOut()
			commit, patch, err := change.Commit(t.Context(), repo.Dir, "agent/x", "Do it\n\nWhy.")
			check(t, err)
			repo.Git("add", "--all")
			if want := repo.Git("write-tree"); change.Tree != want || repo.Git("rev-parse", "agent/x^{tree}") != want {
				t.Fatalf("the tree is not git's:\n%s", repo.Git("diff", "--stat", want, commit))
			}
			reviewed, err := packets.Resolve(t.Context(), packets.ResolveOptions{Dir: repo.Dir, Range: commit})
			check(t, err)
			defer reviewed.Close()
			if content, err := reviewed.Content(t.Context()); err != nil || content != change.Content || reviewed.Base != base {
				t.Errorf("a review has the content %s on %s (%v), the change %s on %s", content, reviewed.Base, err, change.Content, base)
			}
			repo.Git("fsck", "--strict", "--no-dangling")
			for _, apply := range [][]string{{"apply", "--index"}, {"am", "--keep-cr"}} {
				repo.Git("reset", "--hard", "--quiet", base)
				repo.Git("clean", "-dfxq")
				repo.GitInput(string(patch), apply...)
				if repo.Git("write-tree") != change.Tree {
					t.Errorf("git %s made another tree of the patch", apply[0])
				}
			}
		})
	}
}
