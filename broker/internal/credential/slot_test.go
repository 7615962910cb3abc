package credential

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

const slotKey = "pretend-heron-counts-eleven-spoons"

func recorded() error { return nil }

func filledSlot(t testing.TB) (s Slot, path string, file []byte) {
	t.Helper()
	s = Slot{Dir: t.TempDir(), Provider: "mine", Destination: "https://one.invalid"}
	path = filepath.Join(s.Dir, "keys", "mine.key")
	err := s.Put([]byte(slotKey+"\n"), recorded)
	if err == nil {
		file, err = os.ReadFile(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s, path, file
}

func loaded(s Source) (string, error) {
	key, err := s.Load()
	header := http.Header{}
	key.Authorize(header, "Key", "")
	return header.Get("Key"), err
}

func TestStoredKeyOpensOnlyForItsProviderAndDestination(t *testing.T) {
	s, path, file := filledSlot(t)
	if got, err := loaded(Source{Stored: s}); got != slotKey || bytes.Contains(file, []byte(slotKey)) {
		t.Fatalf("got %q, %v from %q", got, err, file)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	moved, renamed := s, s
	moved.Destination, renamed.Provider = "https://two.invalid", "ours"
	for _, c := range []struct {
		Slot
		file []byte
	}{
		{moved, file},
		{moved, bytes.Replace(file, []byte("one."), []byte("two."), 1)},
		{renamed, bytes.Replace(file, []byte("mine"), []byte("ours"), 1)},
		{s, nil},
	} {
		if err := os.WriteFile(filepath.Join(s.Dir, "keys", c.Provider+".key"), c.file, 0o600); err != nil {
			t.Fatal(err)
		}
		// Even a provider that needs no key must not go on as if it had none.
		if got, err := loaded(Source{Stored: c.Slot, Optional: true}); err == nil {
			t.Errorf("%+v opened as %q", c, got)
		}
	}
}

func TestSlotChangesOnlyOnTheRecord(t *testing.T) {
	s, _, _ := filledSlot(t)
	unrecorded := func() error { return errors.New("the ledger cannot write") }
	if s.Put([]byte("another"), unrecorded) == nil || s.Clear(unrecorded) == nil {
		t.Error("a change was not recorded, and passed")
	}
	if got, err := loaded(Source{Stored: s}); got != slotKey {
		t.Errorf("got %q, %v", got, err)
	}
	for _, s.Provider = range []string{"", "../mine", "../keys/mine", "a/b", "Mine"} {
		if s.Put([]byte(slotKey), recorded) == nil || s.Clear(recorded) == nil || s.Filled() {
			t.Errorf("%q names a slot", s.Provider)
		}
	}
}

func FuzzSlotFile(f *testing.F) {
	s, path, file := filledSlot(f)
	f.Add(file)
	f.Add([]byte(s.label()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := loaded(Source{Stored: s}); (err == nil) != bytes.Equal(data, file) {
			t.Errorf("%q gave %q, %v", data, got, err)
		}
	})
}
