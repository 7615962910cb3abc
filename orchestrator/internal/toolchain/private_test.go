package toolchain

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
)

func TestCacheIsLookedThrough(t *testing.T) {
	home := t.TempDir()
	key, state := filepath.Join(home, "key"), filepath.Join(home, "state")
	if err := os.WriteFile(key, nil, 0o600); err != nil || os.MkdirAll(filepath.Join(state, "jobs"), 0o700) != nil {
		t.Fatal("could not lay out the home folder", err)
	}
	private := Private{{What: "home", Path: home}, {What: "the key", Path: key}, {What: "the state", Path: state, Whole: true}, {What: "nothing"}}
	for _, c := range []struct {
		refusal string
		plant   func(cache string) error
	}{
		{"", func(cache string) error { return os.Symlink(key, cache+"/leads nowhere in a sandbox") }},
		{"holds the key as", func(cache string) error { return os.Link(key, cache+"/harmless") }},
		{"a pipe", func(cache string) error { return unix.Mkfifo(cache+"/pipe", 0o600) }},
		{"a socket", func(cache string) error { return unix.Mknod(cache+"/socket", unix.S_IFSOCK|0o600, 0) }},
		{"holds home", func(cache string) error { _ = os.Remove(cache); return os.Symlink(filepath.Dir(home), cache) }},
		{"is in the state", func(cache string) error { _ = os.Remove(cache); return os.Symlink(state+"/jobs", cache) }},
	} {
		cache, err := os.MkdirTemp(home, "state")
		if err == nil {
			err = c.plant(cache)
		}
		if err != nil {
			t.Fatal(err)
		}
		_, err = private.CheckCache(t.Context(), cache)
		if (c.refusal == "") != (err == nil) || err != nil && (!problem.IsInput(err) || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("got %v, want %q", err, c.refusal)
		}
	}
}
