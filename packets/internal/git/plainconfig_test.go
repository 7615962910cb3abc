package git

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
)

func TestWhatGitWritesIsPlain(t *testing.T) {
	repo := gitrepo.New(t, "--object-format=sha256")
	repo.Git("remote", "add", "origin", "git@example.com:org/name.git")
	repo.Git("config", "branch.Fix/One.merge", "refs/heads/Fix/One")
	r := &Repo{program: "/nonexistent", Location: Location{CommonDir: filepath.Join(repo.Dir, ".git")}}
	got, err := r.readConfig(t.Context())
	if want := parseConfig(repo.Git("config", "--local", "--null", "--list")); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func FuzzPlainConfigAgreesWithGit(f *testing.F) {
	for _, line := range []string{
		"", "Key-1 =   a  b = [c] ", "# k = v", "; k = v", `[A "B.c] d"]`, `[a ""]`,
		"k", "k =", "k=v", `k = "v"`, "k = v # c", "k = v;", "k = a\\\nb = c", "k = a\tb", "k = v\r", "1 = v", "k.l = v",
		"[a.B]", "[a] k = v", `[a "b"c"]`, `[a "b\"]`, `[a  "b"]`, "[a", "[]",
	} {
		f.Add("[Core]\n\tbare = false\n" + line + "\nlast = 1")
	}
	f.Add("k = v")
	f.Add("\uFEFF[core]\nk = v")
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := parsePlainConfig(text)
		if !ok {
			return
		}
		outside := gitrepo.At(t, t.TempDir())
		outside.Write("config", text)
		if want := parseConfig(outside.Git("config", "--file", "config", "--no-includes", "--null", "--list")); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q from %q", got, want, text)
		}
	})
}
