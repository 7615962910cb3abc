package jet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nkeys"

	"github.com/sequester/sequester/internal/problem"
)

// must(f())(t) is the result of an f that may not fail.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantProblem demands an error that names a cause and a cure.
func wantProblem(t testing.TB, err error, cause, cure string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(strings.Join(problem.Hints(err), "\n"), cure) {
		t.Errorf("got %v with the hints %q, want %q and %q", err, problem.Hints(err), cause, cure)
	}
}

func newIdentity(t testing.TB) *Identity {
	t.Helper()
	return must(LoadIdentity(filepath.Join(t.TempDir(), "key")))(t)
}

func TestRacingCallersMakeOneIdentity(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	var keys [8]string
	var all sync.WaitGroup
	for i := range keys {
		all.Go(func() {
			if id, err := LoadIdentity(path); err == nil {
				keys[i] = id.Key()
			}
		})
	}
	all.Wait()
	stored := must(LoadIdentity(path))(t).Key()
	for _, key := range keys {
		if key != stored {
			t.Errorf("a caller got %q, and the file holds %s", key, stored)
		}
	}
	if mode, files := must(os.Stat(path))(t).Mode(), must(os.ReadDir(filepath.Dir(path)))(t); mode != 0o600 || len(files) != 1 {
		t.Errorf("the mode is %v, and the folder holds %v", mode, files)
	}
}

func TestSeedIsNeverShown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	id := must(LoadIdentity(path))(t)
	seed := strings.TrimSpace(string(must(os.ReadFile(path))(t)))
	wantProblem(t, CheckKey(seed), "secret seed", "public key")
	shown := fmt.Sprintf("%v %+v %#v %v %v", id, *id, *id, CheckKey(seed), problem.Hints(CheckKey(seed)))
	for _, form := range []string{seed[2:20], strings.Trim(fmt.Sprintf("%d", []byte(seed[:12])), "[]")} {
		if strings.Contains(shown, form) {
			t.Errorf("the seed is in %s", shown)
		}
	}
}

func TestIdentityFileIsChecked(t *testing.T) {
	user, account := must(nkeys.CreateUser())(t), must(nkeys.CreateAccount())(t)
	seed, key := string(must(user.Seed())(t)), must(user.PublicKey())(t)
	load := func(text string, mode os.FileMode) (*Identity, error) {
		path := filepath.Join(t.TempDir(), "key")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		check(t, os.Chmod(path, mode))
		return LoadIdentity(path)
	}
	if got := must(load("\ufeff"+seed+"\r\n", 0o400))(t).Key(); got != key {
		t.Errorf("got %s, want %s", got, key)
	}
	for _, mode := range []os.FileMode{0o640, 0o604, 0o620} {
		_, err := load(seed, mode)
		wantProblem(t, err, "open to other users", "chmod 600")
	}
	for _, text := range []string{"", key, seed[:57], seed + "\n" + seed, string(must(account.Seed())(t))} {
		_, err := load(text, 0o600)
		wantProblem(t, err, "does not hold the seed", "begins with SU")
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	_, err := LoadIdentity(pipe)
	wantProblem(t, err, "not a file", "name a file")
}

func TestCheckKey(t *testing.T) {
	key := newIdentity(t).Key()
	check(t, CheckKey(key))
	account := must(must(nkeys.CreateAccount())(t).PublicKey())(t)
	mistyped := key[:20] + map[bool]string{true: "B", false: "A"}[key[20] == 'A'] + key[21:]
	for _, text := range []string{"", "*", key[:55], key + "\n", key[:9] + "\n" + key[9:], strings.ToLower(key), account, mistyped} {
		wantProblem(t, CheckKey(text), "not the public key", "begin with U")
	}
}

func TestCheckURL(t *testing.T) {
	for _, text := range []string{"nats://queue.example", "tls://127.0.0.1:4222", "NATS://[::1]:1/"} {
		check(t, CheckURL(text))
	}
	for _, text := range []string{
		"", "queue.example:4222", "ws://queue.example", "nats://", "nats://:4222", "nats://a:0", "nats://a:65536", "nats://a/b", "nats://a?b",
		"nats://a,b", "nats:a", "nats://hunter2@a", "nats://me:hunter2@a", "nats://me:hunter2%zz@a",
	} {
		if err := CheckURL(text); err == nil || strings.Contains(err.Error(), "hunter2") || len(problem.Hints(err)) == 0 {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestServerCannotHaveAFrameSigned(t *testing.T) {
	id := newIdentity(t)
	if nonce := []byte("kR-3x_9ZpQ0aB1c"); !verify(id.key, nonce, must(id.signNonce(nonce))(t)) {
		t.Error("a real nonce is not signed")
	}
	for _, text := range [][]byte{envelope{}.text(frame{}), envelope{request: new(digest)}.text(frame{}), []byte("a\nb"), nil} {
		if _, err := id.signNonce(text); err == nil {
			t.Errorf("signed %q", text)
		}
	}
}
