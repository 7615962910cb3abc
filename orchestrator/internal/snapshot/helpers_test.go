package snapshot

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

const (
	declaration = "version: 1\nhost: hermes\nhost_version: 0.19.0\nprovider: openai-chat\nmodel: m\nscopes: [\"memory:ada\", \"memory:ada-team\"]\n"
	secret      = "made-up-secret-of-ada"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func wantPaths(t *testing.T, what string, l List, want string) {
	t.Helper()
	var paths []string
	for _, note := range l.First {
		paths = append(paths, note.Path)
	}
	if got := strings.Join(paths, " "); got != want || l.Count != len(paths) {
		t.Errorf("%s: %q, want %q", what, got, want)
	}
}

// A user has a HOME of their own, and a bot that is yet to be restored.
type user struct {
	Target
	remembered string
}

func newUser(t *testing.T, name string) *user {
	t.Helper()
	home := t.TempDir()
	for _, variable := range []string{"SEQUESTER_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", home)
	d, _, err := bot.LoadOrReserve(name)
	check(t, err)
	u := &user{Target: Target{Bot: d, Site: Site{Folder: d.WorkFolder, Home: home}}}
	u.Remember = func(text string) error { u.remembered += text; return nil }
	return u
}

func (u *user) restore(t *testing.T, archive []byte) (*Restored, error) {
	a, err := Open(t.Context(), bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	return a.Restore(u.Target)
}

// fill makes files, and links where the content is "-> TARGET".
func fill(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			check(t, os.Symlink(target, path))
		} else {
			check(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

// filesOf undoes fill.
func filesOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		var data []byte
		if target, errLink := os.Readlink(path); errLink == nil {
			data = []byte("-> " + target)
		} else {
			data, err = os.ReadFile(path)
		}
		files[strings.TrimPrefix(path, dir+"/")] = string(data)
		return err
	}))
	return files
}

func findSecret(data []byte) string {
	if bytes.Contains(data, []byte(secret)) {
		return "the secret s"
	}
	return ""
}

func take(t *testing.T, m Manifest) ([]byte, *Taken) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "ada.tar.gz")
	host := &shift.BotHost{Rebuildable: []string{".cache", ".host/*.pid"}, Secrets: []string{".host/.env*"}}
	taken, err := Take(t.Context(), file, m, host, findSecret)
	check(t, err)
	data, err := os.ReadFile(file)
	check(t, err)
	return data, taken
}

// forge returns an archive without its compression. Each file is full of x.
func forge(t testing.TB, edit func(*Manifest), headers ...tar.Header) []byte {
	m := Manifest{Format: format, Bot: "ada", Declaration: declaration, Entries: len(headers), Bytes: 1 << 10, Site: Site{Home: "/old"}}
	if edit != nil {
		edit(&m)
	}
	manifest, err := json.Marshal(m)
	check(t, err)
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	check(t, archive.WriteHeader(&tar.Header{Name: manifestName, Size: int64(len(manifest))}))
	_, err = archive.Write(manifest)
	check(t, err)
	for _, header := range headers {
		check(t, archive.WriteHeader(&header))
		_, err = archive.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		check(t, err)
	}
	check(t, archive.Close())
	return out.Bytes()
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.NoCompression) // The level is valid, and a Buffer takes all.
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func aFolder(name string) tar.Header { return tar.Header{Typeflag: tar.TypeDir, Name: name + "/"} }

func aFile(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: 1, Mode: 0o6777}
}

func aLink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}
