package tiles

import (
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/tilelog"
	"github.com/sequester/sequester/ledger/internal/remote"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHostileFolder(t *testing.T) {
	log := tilelog.New(3)
	const bundle = "tile/entries/000.p/3"
	for name, c := range map[string]struct {
		path    string
		replace func(path, moved string) error
		want    string
	}{
		"FIFO":           {bundle, func(path, _ string) error { return syscall.Mkfifo(path, 0o600) }, "not a regular file"},
		"FIFO as folder": {"tile/entries", func(path, _ string) error { return syscall.Mkfifo(path, 0o600) }, "not a directory"},
		"folder":         {bundle, func(path, _ string) error { return os.Mkdir(path, 0o700) }, "not a regular file"},
		"link":           {bundle, func(path, moved string) error { return os.Symlink(moved, path) }, "not a regular file"},
		"link as folder": {"tile/entries", func(path, moved string) error { return os.Symlink(moved, path) }, "escapes"},
		"huge": {bundle, func(path, _ string) error {
			check(t, os.WriteFile(path, nil, 0o600))
			return os.Truncate(path, 1<<30)
		}, "too long"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, moved := exported(t, log), filepath.Join(t.TempDir(), "moved")
			check(t, os.Rename(filepath.Join(dir, c.path), moved))
			check(t, c.replace(filepath.Join(dir, c.path), moved))
			_, err := scan(t, read(t, log, must(Open(Options{Location: dir}))), log, 0)
			wantError(t, err, nil, c.want)
		})
	}
}

func TestOpenRefusesBadLocationsAndRepeatsNoSecret(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	check(t, syscall.Mkfifo(fifo, 0o600))
	for _, o := range []Options{
		{Location: ""}, {Location: fifo}, {Location: "user:hunter2@log.invalid/path"},
		{Location: "ftp://user:hunter2@log.invalid"}, {Location: "https://user:hunter2@log.invalid:port"},
		{Location: "https://user:123/hunter2@log.invalid"}, {Location: "https://log.invalid/?token=hunter2"},
		{Location: "http://user:hunter2@log.invalid"}, {Location: "http://log.invalid", Token: "hunter2"},
		{Location: "http://localhost.log.invalid", Token: "hunter2"}, {Location: "https://log.invalid", Token: "hunter2\nX: y"},
		{Location: "https://user:hunter2@log.invalid", Token: "hunter2"},
	} {
		if _, err := Open(o); !problem.IsInput(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", o, err)
		}
	}
}

func TestOverHTTP(t *testing.T) {
	log := tilelog.New(3000)
	url := serve(t, http.StripPrefix("/a/log", RequireToken("open-sesame", Handler(log.Files))))
	wantWhole(t, log, must(Open(Options{Location: url + "/a/log/", Token: "open-sesame"})))

	_, err := NewReader(t.Context(), must(Open(Options{Location: strings.Replace(url, "//", "//user:hunter2@", 1) + "/a/log"})), log.Trust())
	if wantError(t, err, nil, "401"); strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestRedirectOfALogIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	url := serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))
	_, err := must(Open(Options{Location: url, Token: "open-sesame"})).ReadFile(t.Context(), checkpointFile)
	wantError(t, err, nil, "redirects to")
}

func TestEndlessAnswerIsCutOff(t *testing.T) {
	for _, packed := range []bool{false, true} {
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			write := w.Write
			if packed {
				w.Header().Set("Content-Encoding", "gzip")
				write = gzip.NewWriter(w).Write
			}
			for err := error(nil); err == nil; {
				_, err = write(make([]byte, 64<<10))
			}
		}))
		_, err := must(Open(Options{Location: url})).ReadFile(t.Context(), "tile/0/000")
		wantError(t, err, remote.ErrTooLarge, "8192 bytes")
	}
}

func TestBusyServerIsAskedAgain(t *testing.T) {
	log := tilelog.New(3)
	var requests atomic.Int64
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			tilelog.Down(w, r)
			return
		}
		Handler(log.Files).ServeHTTP(w, r)
	}))
	wantWhole(t, log, must(Open(Options{Location: url})))
}
