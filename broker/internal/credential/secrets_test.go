package credential

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
)

const (
	forgeToken, password = "made/up+token?of-the-forge", "correct horse\nbattery"
	forgeOrigin          = "https://forge.example:443"
)

func onRecord() error { return nil }

func storedSecrets(t *testing.T) *Secrets {
	t.Helper()
	s := &Secrets{Dir: t.TempDir()}
	if err := errors.Join(
		s.Put("ada", "forge", []string{forgeOrigin}, []byte(forgeToken+"\r\n"), onRecord),
		s.Put("ada", "db", []string{ServerDestination("notes")}, []byte(password), onRecord),
	); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestASecretOpensOnlyForItsOwnerAndDestination(t *testing.T) {
	s := storedSecrets(t)
	key, err := s.Key("ada", "forge", forgeOrigin)
	r := &http.Request{URL: &url.URL{Path: "/{secret}/a", RawPath: "/{secret}/a"}}
	if key.Sign(r, "", "{secret}"); err != nil || r.URL.RequestURI() != "/made%2Fup+token%3Fof-the-forge/a" {
		t.Errorf("signed %s, %v", r.URL.RequestURI(), err)
	}
	if value, err := s.Reveal("ada", "DB", "notes"); value != password {
		t.Errorf("revealed %q, %v", value, err)
	}

	path, _ := s.path("ada", "forge")
	file, err := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || bytes.Contains(file, []byte(forgeToken)) || info.Mode().Perm() != 0o600 {
		t.Fatalf("the file is %q, %v", file, err)
	}
	// Files that were edited or moved.
	plant := func(owner, name, old, edited string) {
		path, _ := s.path(owner, name)
		if err := errors.Join(s.Put(owner, name, nil, []byte("x"), onRecord), os.WriteFile(path, bytes.Replace(file, []byte(old), []byte(edited), 1), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	plant("bob", "forge", "\nada\n", "\nbob\n")
	plant("ada", "renamed", "\nforge\n", "\nrenamed\n")
	for _, c := range []struct{ owner, name, destination, want string }{
		{"ada", "forge", "https://evil.example:443", "was stored for"},
		{"ada", "forge", ServerDestination("notes"), "was stored for"},
		{"ada", "db", ServerDestination("other"), "was stored for"},
		{"", "forge", forgeOrigin, "not stored"},
		{"", "../bots/ada/forge", forgeOrigin, "not the name"},
		{"x/../ada", "forge", forgeOrigin, "cannot be"},
		{"bob", "forge", forgeOrigin, "was changed"},
		{"ada", "renamed", forgeOrigin, "was changed"},
	} {
		if err := s.Check(c.owner, c.name, c.destination); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if value, err := s.Reveal("ada", "forge", "notes"); err == nil || value != "" {
		t.Error("a service's secret was revealed")
	}
	plant("ada", "forge", "forge.example", "evil.example")
	if _, err := s.Key("ada", "forge", "https://evil.example:443"); err == nil {
		t.Error("the secret followed an edit of its file")
	}
}

func TestASecretChangesOnlyWhenSoundAndOnRecord(t *testing.T) {
	s := storedSecrets(t)
	for value, want := range map[string]string{"\r\n": "blank", "short": "12 characters", "Bearer " + forgeToken: "space", "a\x00": "not text", strings.Repeat("a", 9000): "longer"} {
		if err := s.Put("ada", "forge", []string{forgeOrigin}, []byte(value), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v", value, err)
		}
	}
	down := func() error { return errors.New("the disk is full") }
	if s.Put("ada", "forge", nil, []byte("other"), down) == nil || s.Remove("ada", "forge", down) == nil || s.Check("ada", "forge", forgeOrigin) != nil {
		t.Error("a secret changed off the record")
	}
	if s.Remove("ada", "forge", onRecord) != nil || s.Remove("ada", "forge", nil) == nil {
		t.Error("a secret is not removed just once")
	}
}

func TestAFinderKnowsOneSecretOrIsNil(t *testing.T) {
	s := storedSecrets(t)
	forge, db := s.Finder("ada", "forge"), s.Finder("ada", "db")
	for data, want := range map[string]string{
		"TOKEN=" + forgeToken: "forge", url.QueryEscape(forgeToken): "forge", base64.StdEncoding.EncodeToString([]byte("u:" + password)): "db", forgeToken[:20]: "",
	} {
		if forge([]byte(data)) != (want == "forge") || db([]byte(data)) != (want == "db") {
			t.Errorf("in %q: want only %q", data, want)
		}
	}
	if err := s.Put("ada", "pin", []string{ServerDestination("db")}, []byte("1234"), onRecord); err != nil {
		t.Fatal(err)
	}
	if s.Finder("bob", "forge") != nil || s.Finder("ada", "pin") != nil {
		t.Error("a secret that is missing or short would pass for looked for")
	}
	t.Setenv("MADE_UP_KEY", forgeToken)
	t.Setenv("PLACEHOLDER", "ollama")
	if find := (Source{Env: "MADE_UP_KEY"}).Finder(); !find([]byte("key: "+forgeToken)) || (Source{Env: "PLACEHOLDER"}).Finder() != nil || (Source{}).Finder() != nil {
		t.Error("a provider's key is not found, or a placeholder would pass for one")
	}
}
