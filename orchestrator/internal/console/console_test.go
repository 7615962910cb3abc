package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func get(path string, header http.Header) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header = header
	Handler().ServeHTTP(answer, request)
	return answer
}

func eachAsset(t *testing.T, check func(name, content string)) {
	t.Helper()
	err := fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := assets.ReadFile(name)
		check(name, string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	eachAsset(t, func(name, content string) {
		path := strings.Replace("/"+name, "/assets/index.html", "/", 1)
		answer := get(path, nil)
		if answer.Code != http.StatusOK || answer.Body.String() != content || answer.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: %d %v", path, answer.Code, answer.Header())
		}
		sent := answer.Header().Get("Content-Security-Policy")
		for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(sent, directive) || strings.Contains(sent, "unsafe") {
				t.Errorf("%s has the policy %q", path, sent)
			}
		}
		if again := get(path, http.Header{"If-None-Match": {answer.Header().Get("ETag")}}); again.Code != http.StatusNotModified {
			t.Errorf("%s, asked for again: %d", path, again.Code)
		}
	})
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/main.js", "/assets/", "/assets/pages", "/assets/absent.js", "/assets/%2e%2e/console.go", "/assets/pages/%2e%2e/main.js"} {
		if answer := get(path, nil); answer.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, answer.Code)
		}
	}
}

// Not every browser enforces Trusted Types, so the scripts must not need it.
func TestNoScriptParsesText(t *testing.T) {
	banned := regexp.MustCompile(`(inner|outer|Adjacent|set|parse)HTML|srcdoc|DOMParser|createContextualFragment|document\.write|\beval\b|\bFunction\(|https?://`)
	eachAsset(t, func(name, content string) {
		if found := banned.FindString(strings.Replace(content, `xmlns="http://www.w3.org/2000/svg"`, "", 1)); found != "" {
			t.Errorf("%s has %s", name, found)
		}
	})
}
