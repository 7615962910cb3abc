package git

import (
	"bufio"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/gitrepo"
)

func TestAnotherUsersRepositoryNeedsSafeDirectory(t *testing.T) {
	repo, home := gitrepo.New(t), gitrepo.At(t, t.TempDir())
	repo.Git("config", "safe.directory", "*") // the repository cannot vouch for itself
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home.Dir, "config"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_COUNT", "0")
	r, err := Open(t.Context(), Options{Dir: repo.Dir})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()

	stranger := []int{os.Geteuid() + 1}
	err = r.checkOwner(t.Context(), stranger)
	if hints := problem.Hints(err); len(hints) != 1 || !strings.HasSuffix(hints[0], "--add safe.directory '"+r.WorkTree+"'") {
		t.Errorf("got %v, %q", err, hints)
	}
	for values, want := range map[string]bool{
		r.WorkTree: true, "*": true, filepath.Dir(r.WorkTree) + "/*": true,
		filepath.Dir(r.WorkTree): false, r.WorkTree + "x": false, "*\ndirectory =": false,
	} {
		home.Write("config", "[safe]\ndirectory = "+values+"\n")
		if err := r.checkOwner(t.Context(), stranger); (err == nil) != want {
			t.Errorf("safe.directory = %q: %v", values, err)
		}
	}
}

func TestNormalURL(t *testing.T) {
	for raw, want := range map[string]string{
		"https://me:pw@Example.com:443/org/Name.git/?t=pw": "example.com/org/Name",
		"ssh://git@example.com:22/org/Name":                "example.com/org/Name",
		"git@example.com:org/Name.git":                     "example.com/org/Name",
		"example.com:/org/Name/":                           "example.com/org/Name",
		"https://example.com:8443/a":                       "example.com:8443/a",
		"file:///srv/a.git":                                "/srv/a",
		"/srv/a/.git":                                      "/srv/a",
		"me:pw@example.com:a":                              "",
		"https://me:p/w@example.com/a":                     "",
		"https://me:12#w@example.com/a":                    "",
		"helper::https://me:pw@example.com/a":              "",
	} {
		if got := NormalURL(raw); got != want {
			t.Errorf("NormalURL(%q) = %q, want %q", raw, got, want)
		}
	}
}

const idSize = 20

var someID = strings.Repeat("ab", idSize)

func FuzzParseTree(f *testing.F) {
	f.Add(tree{"a": {File, ID(someID)}, "a.b": {folder, ID(someID)}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseTree(Object{Data: data}, idSize)
		if err != nil {
			return
		}
		for name := range parsed {
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Errorf("%q is accepted", name)
			}
		}
		if again, err := parseTree(Object{Data: parsed.encode()}, idSize); err != nil || !maps.Equal(parsed, again) {
			t.Errorf("%v became %v, %v", parsed, again, err)
		}
	})
}

func FuzzParseCommit(f *testing.F) {
	f.Add("tree " + someID + "\nparent " + someID + "\nauthor a\n\n")
	f.Add("tree " + someID + "\nauthor a\n\nparent " + someID + "\n")
	f.Fuzz(func(t *testing.T, data string) {
		c, err := parseCommit(Object{Data: []byte(data)}, idSize)
		start := "tree " + string(c.Tree) + "\nparent " + string(c.Parent)
		if err == nil && (!validID(string(c.Tree), idSize) || strings.HasPrefix(data, start) != (c.Parent != "")) {
			t.Errorf("%+v from %q", c, data)
		}
	})
}

func FuzzReadReply(f *testing.F) {
	f.Add(someID + " blob 2\nab\n")
	f.Add("name missing\n")
	f.Fuzz(func(t *testing.T, reply string) {
		o, err := readReply(bufio.NewReader(strings.NewReader(reply)), "name", idSize)
		if err == nil && (!validID(string(o.ID), idSize) || !strings.Contains(reply, "\n"+string(o.Data))) {
			t.Errorf("%+v from %q", o, reply)
		}
	})
}

func FuzzNormalURL(f *testing.F) {
	f.Add("https://me:", "@example.com/a")
	f.Add("ssh://me:", "@example.com:22/a.git")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "hunter2"
		scheme, user, found := strings.Cut(before, "://")
		inUserInfo := found && !strings.ContainsAny(scheme, ":/") && !strings.ContainsAny(user, "/?#") && strings.HasPrefix(after, "@")
		if name := NormalURL(before + password + after); inUserInfo && strings.Contains(name, password) && !strings.Contains(after, password) {
			t.Errorf("%q keeps the password", name)
		}
	})
}
