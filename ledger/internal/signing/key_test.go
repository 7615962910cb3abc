package signing

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"golang.org/x/mod/sumdb/note"
)

func TestCreateNeverReplacesAKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	first, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Create(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second Create gave %v", err)
	}
	if loaded, err := Load(path); err != nil || loaded.Public() != first.Public() {
		t.Errorf("Load gave %v, or another key", err)
	}
}

func FuzzParse(f *testing.F) {
	private, _, err := note.GenerateKey(nil, "sequester/test")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(private)
	f.Add(private[:len(private)-4])
	f.Fuzz(func(t *testing.T, text string) {
		key, err := parse(text)
		if err != nil {
			if err.Error() != ErrMalformed.Error() {
				t.Errorf("the error %q may quote the key", err)
			}
			return
		}
		root := [32]byte{0: 7, 31: 7}
		signed, err := key.Sign(5, root)
		if err != nil {
			t.Fatal(err)
		}
		if size, got, err := key.Open(signed); size != 5 || got != root || err != nil {
			t.Errorf("its own checkpoint opens as %d, %x, %v", size, got, err)
		}
	})
}
