package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func newTokens(t testing.TB) *Tokens { return OpenTokens(home.State(t.TempDir())) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t testing.TB, tokens *Tokens, request wire.TokenRequest) Credential {
	t.Helper()
	made, err := tokens.Create(request)
	must(t, err)
	return tokens.Credential(made.Secret)
}

func wantCaller(t *testing.T, credential Credential, name string) {
	t.Helper()
	if caller, err := credential(); err != nil || caller.Name != name {
		t.Errorf("got %+v, %v; want %s", caller, err, name)
	}
}

func wantNobody(t *testing.T, credential Credential, why string) {
	t.Helper()
	caller, err := credential()
	if !errors.Is(err, wire.ErrUnauthenticated) || !strings.Contains(err.Error(), why) || len(problem.Hints(err)) == 0 || caller.Role != "" {
		t.Errorf("got %+v, %v; want a refusal that says %q", caller, err, why)
	}
}

func TestTokenIsStoredOnlyAsItsHash(t *testing.T) {
	tokens := newTokens(t)
	made, err := tokens.Create(wire.TokenRequest{Name: "CI", Role: wire.Operator, Repositories: []string{"b", "a", "b"}})
	must(t, err)
	caller, err := tokens.Credential(made.Secret)()
	if want := (wire.Caller{Name: "token:ci", Role: wire.Operator, Repositories: []string{"a", "b"}}); err != nil || !reflect.DeepEqual(caller, want) {
		t.Errorf("%+v, %v", caller, err)
	}

	stored, err := os.ReadFile(tokens.file.path())
	must(t, err)
	random, prefixed := strings.CutPrefix(made.Secret, TokenPrefix)
	if !prefixed || len(random) < 26 || strings.Contains(string(stored), random) || !strings.Contains(string(stored), digest(made.Secret)) {
		t.Errorf("%s is stored as\n%s", made.Secret, stored)
	}
	if folder, err := os.Stat(tokens.file.state.Access()); err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("the folder: %v, %v", folder, err)
	}
	for _, wrong := range []string{"", TokenPrefix, random, made.Secret + "A", strings.ToLower(made.Secret), digest(made.Secret)} {
		wantNobody(t, tokens.Credential(wrong), "unknown")
	}
}

func TestTokensExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens := newTokens(t)
		brief := create(t, tokens, wire.TokenRequest{Name: "brief", Role: wire.Owner, Lifetime: 60})
		usual := create(t, tokens, wire.TokenRequest{Name: "usual", Role: wire.Owner})
		time.Sleep(time.Minute - 1)
		wantCaller(t, brief, "token:brief")
		time.Sleep(time.Nanosecond)
		wantNobody(t, brief, "expired")
		time.Sleep(90*day - time.Minute - 1)
		wantCaller(t, usual, "token:usual")
		time.Sleep(time.Nanosecond)
		wantNobody(t, usual, "expired")

		wantCaller(t, create(t, tokens, wire.TokenRequest{Name: "usual", Role: wire.Owner}), "token:usual")
		wantNobody(t, usual, "unknown")
	})
}

func TestRenewalAndRevocationByAnotherProcessCountAtOnce(t *testing.T) {
	daemon := newTokens(t)
	command := OpenTokens(daemon.file.state)
	request := wire.TokenRequest{Name: "ci", Role: wire.Operator}
	held := create(t, daemon, request)
	if _, err := command.Create(request); !problem.IsInput(err) {
		t.Errorf("a live name was taken again: %v", err)
	}
	request.Replace = true
	for range 20 { // Each file has the size of the last, and often its time and inode.
		wantCaller(t, held, "token:ci")
		renewed, err := command.Create(request)
		must(t, err)
		wantNobody(t, held, "revoked")
		held = daemon.Credential(renewed.Secret)
	}
	_, err := command.Revoke("CI")
	must(t, err)
	wantNobody(t, held, "revoked")
	if _, err := command.Revoke("ci"); !errors.Is(err, wire.ErrNotFound) {
		t.Errorf("revoked twice: %v", err)
	}
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	tokens := newTokens(t)
	doomed := create(t, tokens, wire.TokenRequest{Name: "doomed", Role: wire.Owner})
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			own := OpenTokens(tokens.file.state)
			_, err := own.Create(wire.TokenRequest{Name: fmt.Sprint("t", i), Role: wire.Auditor})
			if err == nil && i == 8 {
				_, err = own.Revoke("doomed")
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if list, err := tokens.List(); err != nil || len(list.Tokens) != 16 {
		t.Errorf("%+v, %v", list, err)
	}
	wantNobody(t, doomed, "revoked")
}

func TestBadTokenRequestsChangeNothing(t *testing.T) {
	tokens := newTokens(t)
	tooMany := make([]string, maxRepositories+1)
	for i := range tooMany {
		tooMany[i] = fmt.Sprint(i)
	}
	requests := []wire.TokenRequest{
		{Name: "a"}, {Name: "a", Role: "root"},
		{Name: "a", Role: wire.Owner, Lifetime: -1}, {Name: "a", Role: wire.Owner, Lifetime: 732 * 86400}, {Name: "a", Role: wire.Owner, Lifetime: 1 << 62},
		{Name: "a", Role: wire.Owner, Repositories: []string{"r"}}, {Name: "a", Role: wire.Auditor, Repositories: []string{"r"}},
		{Name: "a", Role: wire.Operator, Repositories: tooMany},
	}
	for _, name := range []string{"", ".", "..", "-a", "a/b", "a b", "a\n", "a:b", "\u212a", "é", strings.Repeat("a", maxName+1), TokenPrefix + "SECRET"} {
		requests = append(requests, wire.TokenRequest{Name: name, Role: wire.Owner})
	}
	for _, repository := range []string{"", " a", "a\x1bb", "\xff", strings.Repeat("a", maxRepositoryName+1)} {
		requests = append(requests, wire.TokenRequest{Name: "a", Role: wire.Operator, Repositories: []string{repository}})
	}
	for _, request := range requests {
		if _, err := tokens.Create(request); !problem.IsInput(err) || len(problem.Hints(err)) == 0 || strings.Contains(strings.ToUpper(err.Error()), "SECRET") {
			t.Errorf("%+v: %v", request, err)
		}
	}
	if files, err := os.ReadDir(string(tokens.file.state)); err != nil || len(files) > 0 {
		t.Errorf("%v, %v", files, err)
	}
}

func TestRootLeavesNoFilesInAnothersStateFolder(t *testing.T) {
	tokens := newTokens(t)
	anothers := os.Chown(string(tokens.file.state), 4242, 4242) == nil // Only root can.
	_, err := tokens.Create(wire.TokenRequest{Name: "a", Role: wire.Owner})
	if files, _ := os.ReadDir(string(tokens.file.state)); (err != nil) != anothers || (len(files) == 0) != anothers {
		t.Errorf("%v, %v", err, files)
	}
}

func TestTokensAreBounded(t *testing.T) {
	tokens := newTokens(t)
	must(t, tokens.file.change(func(records []record) ([]record, error) {
		for i := range maxTokens {
			records = append(records, record{wire.Token{Name: fmt.Sprintf("t%04d", i), Role: wire.Auditor}, digest(fmt.Sprint(i))})
		}
		return records, nil
	}))
	if _, err := tokens.Create(wire.TokenRequest{Name: "more", Role: wire.Auditor}); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
	wantCaller(t, create(t, tokens, wire.TokenRequest{Name: "t0001", Role: wire.Auditor}), "token:t0001")
}

func TestDamagedFileAdmitsNobodyAndIsKept(t *testing.T) {
	tokens := newTokens(t)
	held := create(t, tokens, wire.TokenRequest{Name: "a", Role: wire.Operator})
	create(t, tokens, wire.TokenRequest{Name: "b", Role: wire.Auditor})
	data, err := os.ReadFile(tokens.file.path())
	must(t, err)
	good := string(data)
	for _, damaged := range []string{
		"", good[:len(good)/2], good + "{}",
		strings.Replace(good, "/v1", "/v0", 1),
		strings.Replace(good, `"b"`, `"a"`, 1),
		strings.Replace(good, `"b"`, `"b/"`, 1),
		strings.Replace(good, `"auditor"`, `"root"`, 1),
		strings.Replace(good, `"sha256": "`, `"sha256": "00`, 1),
		strings.Replace(good, `"role"`, `"only_from": "10.0.0.1", "role"`, 1),
		strings.Replace(good, `"role"`, `"role": "owner", "role"`, 1),
	} {
		must(t, os.WriteFile(tokens.file.path(), data, 0o600))
		wantCaller(t, held, "token:a")
		must(t, os.WriteFile(tokens.file.path(), []byte(damaged), 0o600))
		_, errCreate := tokens.Create(wire.TokenRequest{Name: "c", Role: wire.Owner})
		after, _ := os.ReadFile(tokens.file.path())
		if _, err := held(); err == nil || !strings.Contains(err.Error(), "damaged") || errCreate == nil || string(after) != damaged {
			t.Errorf("%v, %v for\n%s", err, errCreate, damaged)
		}
	}
}

func FuzzTokenFile(f *testing.F) {
	f.Add([]byte(`{"format":"sequester/tokens/v1","tokens":[{"name":"ci","role":"operator","repositories":["r"],` +
		`"created":"2030-01-01T00:00:00Z","expires":"2030-02-01T00:00:00Z","sha256":"` + digest("") + `"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		records, err := parseTokens(data)
		if err != nil {
			return
		}
		for i, r := range records {
			if named(records, r.Name) != i || CheckRequest(wire.TokenRequest{Name: r.Name, Role: r.Role, Repositories: r.Repositories}) != nil {
				t.Errorf("no request could have made %+v", r)
			}
		}
		if again, err := json.Marshal(document{tokenFormat, records}); err == nil {
			if reread, err := parseTokens(again); err != nil || len(reread) != len(records) {
				t.Errorf("%s: %v", again, err)
			}
		}
	})
}
