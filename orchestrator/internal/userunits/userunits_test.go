package userunits

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyWhatWasWrittenIsRemoved(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, "units", name) }
	path := filepath.Join(dir, "installed.json")
	r, err := ReadRecord(path)
	must(t, err)
	for _, name := range []string{"kept", "edited", "linked", "deleted"} {
		must(t, r.Put(at(name), []byte("old")))
		must(t, r.Put(at(name), []byte("ours")))
	}
	must(t, os.WriteFile(at("edited"), []byte("old"), 0o600))
	must(t, os.WriteFile(at("twin"), []byte("ours"), 0o600))
	must(t, os.Remove(at("deleted")))
	must(t, os.Remove(at("linked")))
	must(t, os.Symlink("twin", at("linked")))

	r, err = ReadRecord(path)
	must(t, err)
	foreign := map[string]bool{"kept": false, "deleted": false, "edited": true, "linked": true, "twin": true}
	for name, want := range foreign {
		if r.Foreign(at(name)) != want {
			t.Errorf("%s: want foreign to be %v", name, want)
		}
	}
	for _, file := range r.Paths() {
		must(t, r.Drop(file))
	}
	for name, stays := range foreign {
		if _, err := os.Lstat(at(name)); (err == nil) != stays {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("an empty record is left")
	}
}

func TestDamagedRecordIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "installed.json")
	for _, text := range []string{"", `{"version":2,"files":{}}`, `{"version":1,"files":null}`} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := ReadRecord(path); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}

const shown = `MainPID=41
Result=success
StatusText=
ActiveState=active
SubState=running
FragmentPath=/units/a=b.service

MainPID=0
Result=exit-code
StatusText=
ActiveState=activating
SubState=auto-restart

MainPID=0
Result=exit-code
StatusText=port 7 is taken
ActiveState=failed
SubState=failed

ActiveState=inactive
SubState=dead
`

func TestUnitsAreReadInOrder(t *testing.T) {
	got, err := parseUnits(shown, []string{"a", "b", "c", "d"})
	want := []Unit{
		{"a", "/units/a=b.service", "running", 41, ""},
		{"b", "", "waiting", 0, "its result was exit-code"},
		{"c", "", "failed", 0, "port 7 is taken"},
		{"d", "", "stopped", 0, ""},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Error(got, err)
	}
}

func FuzzParseUnits(f *testing.F) {
	f.Add(shown)
	f.Fuzz(func(t *testing.T, text string) {
		if units, err := parseUnits(text, []string{"a", "b"}); err == nil && (len(units) != 2 || units[1].State == "") {
			t.Error(units)
		}
	})
}
