package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/sequester/sequester/internal/problem"
)

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	digits := owner.secret()
	nsec := must(nip19.EncodePrivateKey(digits))
	for name, c := range map[string]struct {
		text    string
		mode    fs.FileMode
		refusal string
	}{
		"hex":           {digits, 0o600, ""},
		"capital hex":   {strings.ToUpper(digits) + "\n", 0o400, ""},
		"nsec":          {nsec + "\n", 0o600, ""},
		"from Notepad":  {"\ufeff" + nsec + "\r\n\r\n", 0o600, ""},
		"UTF-16":        {"\xff\xfe" + strings.Join(strings.Split(nsec+"\r\n", ""), "\x00") + "\x00", 0o600, ""},
		"capital nsec":  {" " + strings.ToUpper(nsec), 0o600, ""},
		"group's":       {nsec, 0o640, "open to other users"},
		"everyone's":    {nsec, 0o602, "open to other users"},
		"public":        {owner.public.Npub(), 0o600, "is a public key"},
		"empty":         {"", 0o600, "not a secret key"},
		"short":         {digits[:62], 0o600, "not a secret key"},
		"mistyped":      {nsec[:40] + "qq" + nsec[42:], 0o600, "not a secret key"},
		"two":           {nsec + "\n" + nsec, 0o600, "not a secret key"},
		"zero":          {strings.Repeat("0", 64), 0o600, "not a secret key"},
		"past the edge": {strings.Repeat("f", 64), 0o600, "not a secret key"},
		"long":          {nsec + strings.Repeat("\n", maxKeyFile), 0o600, "not a key file"},
	} {
		path := filepath.Join(t.TempDir(), "key")
		if err := errors.Join(os.WriteFile(path, []byte(c.text), 0o600), os.Chmod(path, c.mode)); err != nil {
			t.Fatal(err)
		}
		key, err := LoadKey(path)
		if c.refusal == "" {
			if err != nil || key.Public() != owner.Public() {
				t.Errorf("%s: got %v, %v", name, key, err)
			}
		} else if !problem.IsInput(err) || !strings.Contains(err.Error(), c.refusal) || leaks(err.Error(), owner) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

func TestWhatIsNoFileIsNoKey(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(dir+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, dir + "/pipe"} {
		if _, err := LoadKey(path); err == nil || !strings.Contains(err.Error(), "not a key file") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := LoadKey(owner.secret()); err == nil || leaks(err.Error(), owner) {
		t.Errorf("a key in place of its file: %v", err)
	}
	if _, err := LoadKey(dir + "/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file: %v", err)
	}
}

func TestCreateKeyIsPrivateAndOverwritesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "owner.key")
	made := must(CreateKey(path))
	if _, err := CreateKey(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second key: %v", err)
	}
	if loaded := must(LoadKey(path)); loaded.Public() != made.Public() {
		t.Errorf("made %v, and read %v", made, loaded)
	}
	if mode, files := must(os.Stat(path)).Mode(), must(os.ReadDir(filepath.Dir(path))); mode != 0o600 || len(files) != 1 {
		t.Errorf("mode %v, in a folder of %v", mode, files)
	}
}

func TestPublicKeys(t *testing.T) {
	for _, text := range []string{string(owner.public), strings.ToUpper(string(owner.public)), owner.public.Npub() + "\r\n"} {
		if got, err := ParsePublicKey(text); err != nil || got != owner.public {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "npub1", strings.Repeat("0", 64), must(nip19.EncodePrivateKey(owner.secret())), must(nip19.EncodeNote(string(owner.public)))} {
		if _, err := ParsePublicKey(text); !problem.IsInput(err) || leaks(err.Error(), owner) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func leaks(text string, key Key) bool {
	return strings.Contains(text, key.secret()[:16]) || strings.Contains(text, must(nip19.EncodePrivateKey(key.secret()))[:20])
}

func TestSecretsAndTerminalBytesDoNotPrint(t *testing.T) {
	var out bytes.Buffer
	conversation := must(NewConversation(owner, agent.public, scope, otherID, ""))
	packet := Packet{Type: Data, Data: []byte("hunter2")}
	for _, value := range []any{owner, &owner, struct{ key Key }{owner}, []Key{owner}, conversation} {
		fmt.Fprintf(&out, "%v %+v %#v %s %q %x %d\n", value, value, value, value, value, value, value)
		out.Write(must(json.Marshal(value)))
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
	}
	if leaks(out.String(), owner) || !strings.Contains(out.String(), string(owner.public)) {
		t.Errorf("printed %s", &out)
	}
	if got := fmt.Sprintf("%s %#v", packet, Frame{Packet: packet}); strings.Count(got, "data packet (7 bytes") != 2 {
		t.Errorf("printed %s", got)
	}
	if (Key{}).Sign(&nostr.Event{}) == nil {
		t.Error("the zero key signed")
	}
}

func FuzzParseKey(f *testing.F) {
	f.Add(owner.secret())
	f.Add(must(nip19.EncodePrivateKey(owner.secret())))
	f.Add(owner.public.Npub())
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := ParseKey(text); err == nil && tidy(text) != key.secret() && tidy(text) != must(nip19.EncodePrivateKey(key.secret())) {
			t.Errorf("%q is a third spelling", text)
		}
		if key, err := ParsePublicKey(text); err == nil && tidy(text) != string(key) && tidy(text) != key.Npub() {
			t.Errorf("%q is a third spelling", text)
		}
	})
}
