package packets

import "testing"

func TestAllowedPathsStartAtTheRoot(t *testing.T) {
	allowed, err := MatchPaths([]string{"README.md", "src/", "docs/**/*.md", "*.txt", "!src/keys", ExcusePattern("a[1].go")})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"README.md": true, "vendor/README.md": false, "README.md/run.sh": false, "readme.md": false,
		"src/a/b.go": true, "src": false, "lib/src/b.go": false, "src/keys": false, "src/keys/a": false,
		"docs/a.md": true, "docs/x/a.md": true, "docs/a.md/run.sh": false, "a.txt": true, "x/a.txt": false,
		"a[1].go": true, "a1.go": false,
	} {
		if allowed(path) != want {
			t.Errorf("%s is allowed: %t", path, !want)
		}
	}
	if all, err := MatchPaths([]string{"**"}); err != nil || !all("a") || !all(".b/c/d") {
		t.Errorf("** does not allow everything: %v", err)
	}
	for _, bad := range []string{"", "!", "/", "./src", "../x", "a//b", "[a"} {
		if _, err := MatchPaths([]string{bad}); err == nil {
			t.Errorf("%q passed", bad)
		}
	}
}
