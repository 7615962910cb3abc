package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
)

func TestDeviceHeaderPinsTheRepositoryThatReceiptsName(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("remote", "add", "origin", "https://example.com/acme/lamp.git")
	o := w.authorizes()
	proven, err := receipt.Verify([]byte(w.read(o.Receipt)), o.Key)
	w.must(err)
	header := func(more ...string) string {
		return w.run(0, append([]string{"device", "header", "--key", o.Key, "--policy", proven.Statement.Policy}, more...)...)
	}

	want := header("--repository", proven.Statement.Repo)
	for _, same := range [][]string{
		{"-C", "."},
		{"--repository", "example.com/acme/lamp"},
		{"--repository", strings.ToUpper(proven.Statement.Repo), "--policy", strings.ToUpper(proven.Statement.Policy)},
	} {
		if got := header(same...); got != want {
			t.Errorf("%v gave\n%s\nwant\n%s", same, got, want)
		}
	}
	if header("--repository", "example.com/acme/fan") == want {
		t.Error("another repository has the same pins")
	}
}

func TestDeviceCommandsRefuseBadInput(t *testing.T) {
	w := newWorld(t)
	vkey := w.run(0, "ledger", "key")
	key, policy := w.newFile(vkey), fmt.Sprintf("%x", sha256.Sum256(nil))
	header := []string{"device", "header", "--key", key, "--policy", policy}
	absent := filepath.Join(t.TempDir(), "absent")
	for want, args := range map[string][]string{
		"no key":                    {"device", "header", "--policy", policy, "--repository", "lamp"},
		"no policy":                 {"device", "header", "--key", key, "--repository", "lamp"},
		"not a SHA-256":             append(header, "--repository", "lamp", "--policy", ""),
		"must be given once":        header,
		"either --repository or -C": append(header, "--repository", "lamp", "-C", "."),
		"has not 64 digits":         append(header, "--repository", policy[1:]),
		"not a repository's":        append(header, "--repository", "https://example.com/acme/lamp"),
		"would replace":             append(header, "--repository", "lamp", "--out", key),
		"cannot write":              append(header, "--repository", "lamp", "--out", absent+"/pins.h"),
		`"port" not set`:            {"device", "status"},
		"not a serial port":         {"device", "status", "--port", key},
		"read receipt":              {"device", "send", absent, "--port", os.DevNull},
		"is empty":                  {"device", "send", w.newFile(""), "--port", os.DevNull},
		"read artifact":             {"device", "send", key, "--artifact", absent, "--port", os.DevNull},
		"read consistency":          {"device", "send", key, "--consistency", absent, "--port", os.DevNull},
		"too many for":              {"device", "send", w.newFile(strings.Repeat("x", 40_000)), "--port", os.DevNull},
	} {
		w.start(args...).refuses(2, want, "hint:")
	}
	for _, slip := range []string{"Example.com/acme/lamp", "example.com/acme/lamp/", "example.com:acme/lamp", "me@example.com:acme/lamp"} {
		w.start(append(header, "--repository", slip)...).refuses(2, "not a repository's")
	}
	w.run(0, append(header, "--repository", "My.Lamp")...)
	w.run(0, append(header, "--repository", "example.com:2222/Acme/lamp")...)
	if w.read(key) != vkey {
		t.Error("the key file was changed")
	}
}
