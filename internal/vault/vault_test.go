package vault

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func mustOpen(t *testing.T, dir, keyFile string) *Vault {
	t.Helper()
	v, err := Open(dir, keyFile)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestASealedValueOpensOnlyWholeAndInItsPlace(t *testing.T) {
	dir := t.TempDir()
	sealed := mustOpen(t, dir, "").Seal("here", []byte("a secret"))
	v := mustOpen(t, dir, "")
	if data, err := v.Unseal("here", sealed); string(data) != "a secret" || bytes.Contains(sealed, data) {
		t.Fatalf("got %q, %v", data, err)
	}
	refused := func(v *Vault, label string, sealed []byte) {
		t.Helper()
		if _, err := v.Unseal(label, sealed); !errors.Is(err, ErrUnreadable) {
			t.Errorf("%x under %q: %v", sealed, label, err)
		}
	}
	refused(v, "there", sealed)
	refused(mustOpen(t, t.TempDir(), ""), "here", sealed)
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		refused(v, "here", changed)
		refused(v, "here", sealed[:i])
	}
}

func TestFirstUsesAgreeOnOneKey(t *testing.T) {
	dir := t.TempDir()
	var ids [8]string
	var all sync.WaitGroup
	for i := range ids {
		all.Go(func() {
			if v, err := Open(dir, ""); err == nil {
				ids[i] = v.ID()
			}
		})
	}
	all.Wait()
	for _, id := range ids {
		if id != mustOpen(t, dir, "").ID() {
			t.Fatalf("got %q", ids)
		}
	}
}

func TestAKeyThatIsLostOrChangedIsNeverReplaced(t *testing.T) {
	dir, keyFile := t.TempDir(), filepath.Join(t.TempDir(), "key")
	v := mustOpen(t, dir, keyFile)
	saved, _ := os.ReadFile(keyFile)
	key := strings.TrimSpace(string(saved))
	if printed := fmt.Sprintf("%v %+v %#v", v, *v, *v); strings.Contains(printed, key[:8]) {
		t.Errorf("it prints as %s", printed)
	}
	for _, c := range []struct {
		text string
		mode os.FileMode
		want string
	}{
		{"", 0, "is missing"},
		{strings.Repeat("0", 64), 0o600, "is not the master key"},
		{key[2:], 0o600, "64 hex digits"},
		{key, 0o644, "other users"},
		{"\ufeff" + strings.ToUpper(key) + "\r\n", 0o440, ""},
	} {
		_ = os.Remove(keyFile)
		if c.text != "" {
			if err := errors.Join(os.WriteFile(keyFile, []byte(c.text), c.mode), os.Chmod(keyFile, c.mode)); err != nil {
				t.Fatal(err)
			}
		}
		again, err := Open(dir, keyFile)
		if c.want == "" && (err != nil || again.ID() != v.ID()) || c.want != "" && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}
