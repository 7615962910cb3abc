package client

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	secret = "made-up-token"
	jobID  = "00112233aabbccdd"
)

func TestMain(m *testing.M) {
	os.Clearenv()
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	said := fmt.Sprint(err, problem.Hints(err))
	if err == nil || !strings.Contains(said, phrase) || strings.Contains(said, secret) {
		t.Errorf("got %s, want %q and no token", said, phrase)
	}
}

func find(t *testing.T, o Options) *Client {
	t.Helper()
	c, err := Find(t.Context(), o)
	if err != nil || c == nil {
		t.Fatalf("found %v: %v", c, err)
	}
	t.Cleanup(c.Close)
	return c
}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv(TokenVariable, secret)
	return find(t, Options{Address: server.URL})
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tellsCredential gives the request's credential as its version.
func tellsCredential(w http.ResponseWriter, r *http.Request) {
	_ = json.NewEncoder(w).Encode(wire.Info{Version: r.Header.Get("Authorization")})
}

func wantCredential(t *testing.T, c *Client, want string) {
	t.Helper()
	if info, err := c.Info(t.Context()); err != nil || info.Version != want {
		t.Errorf("got %+v, %v; want the credential %q", info, err, want)
	}
}

// stateWithSocket makes a state folder whose path is too long for a socket's address.
func stateWithSocket(t *testing.T) (path string, listener *net.UnixListener) {
	state := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	check(t, os.Mkdir(state, 0o700))
	t.Setenv("SEQUESTER_HOME", state)
	t.Chdir(state)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "daemon.sock"})
	check(t, err)
	listener.SetUnlinkOnClose(false)
	server := &http.Server{Handler: http.HandlerFunc(tellsCredential), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return filepath.Join(state, "daemon.sock"), listener
}

func TestFindOnTheSocket(t *testing.T) {
	path, listener := stateWithSocket(t)
	t.Setenv(TokenVariable, secret)
	wantCredential(t, find(t, Options{}), "")
	wantCredential(t, find(t, Options{TokenFile: writeFile(t, "\ufeffother\r\n")}), "Bearer other")
	for _, address := range []string{path, "unix://" + path, "daemon.sock"} {
		wantCredential(t, find(t, Options{Address: address}), "Bearer "+secret)
	}

	check(t, listener.Close())
	for _, state := range []string{filepath.Dir(path), filepath.Join(t.TempDir(), "absent"), writeFile(t, "")} {
		t.Setenv("SEQUESTER_HOME", state)
		if c, err := Find(t.Context(), Options{}); c != nil || err != nil {
			t.Errorf("%s: found %v, %v", state, c, err)
		}
	}
	t.Setenv(AddressVariable, path)
	if _, err := find(t, Options{}).Info(t.Context()); !errors.Is(err, ErrUnreachable) {
		t.Errorf("a named daemon that is down gave %v", err)
	}
}

func TestStrangersSocketIsNotUsed(t *testing.T) {
	path, _ := stateWithSocket(t)
	c := onSocket(socket{path: path, trust: func(uid int) bool { return uid != os.Geteuid() }})
	_, err := c.Info(t.Context())
	if wantError(t, err, "name the socket with --daemon"); errors.Is(err, ErrUnreachable) {
		t.Error("it would be tried again")
	}
	if !ownOrRoot(0) || !ownOrRoot(os.Geteuid()) || ownOrRoot(os.Geteuid()+1) {
		t.Error("the wrong users are trusted")
	}
}

// Nothing is dialled here.
func TestBadOptionsAreRefusedAndRepeatNoSecret(t *testing.T) {
	const good = "https://daemon.invalid"
	for want, list := range map[string][]Options{
		"in the clear": {{Address: "http://daemon.invalid"}, {Address: "http://localhost.invalid"}, {Address: "HTTP://192.0.2.1"}},
		"malformed": {
			{Address: "daemon.invalid:8478"}, {Address: "ftp://daemon.invalid"}, {Address: "https://"},
			{Address: "https://user:" + secret + "@daemon.invalid"}, {Address: good + "/?token=" + secret},
		},
		"is empty":       {{Address: good, TokenFile: writeFile(t, "\n")}},
		"not one word":   {{Address: good, TokenFile: writeFile(t, secret+"\nX: y")}},
		"no certificate": {{Address: good, CAFile: writeFile(t, secret)}},
		"not a path":     {{Address: good, CAFile: "-----BEGIN PRIVATE KEY-----\n" + secret}},
	} {
		for _, o := range list {
			_, err := Find(t.Context(), o)
			if wantError(t, err, want); !problem.IsInput(err) {
				t.Errorf("%+v is not taken for bad input", o)
			}
		}
	}
	if onlyLoopback("tcp", "192.0.2.1:80", nil) == nil || onlyLoopback("tcp", "[::1]:80", nil) != nil {
		t.Error("the check on what localhost resolves to is wrong")
	}
}

func TestTLSNeedsItsCA(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(tellsCredential))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	t.Setenv(TokenVariable, secret)
	_, err := find(t, Options{Address: server.URL}).Info(t.Context())
	if wantError(t, err, CAVariable); errors.Is(err, ErrUnreachable) {
		t.Error("it would be tried again")
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	t.Setenv(CAVariable, writeFile(t, "\ufeff"+strings.ReplaceAll(string(certificate), "\n", "\r\n")))
	wantCredential(t, find(t, Options{Address: server.URL + "/"}), "Bearer "+secret)
}

func TestTokenGoesOnlyUnderTheDaemonsURL(t *testing.T) {
	t.Setenv(TokenVariable, secret)
	t.Setenv(AddressVariable, "https://ci.invalid/review/")
	for location, sent := range map[string]bool{
		"https://ci.invalid/review/log": true, "https://CI.invalid:443/review/log/": true,
		"http://ci.invalid/review/log": false, "https://ci.invalid:444/review/log": false, "https://ci.invalid.other.invalid/review/log": false,
		"https://ci.invalid/reviews/log": false, "https://ci.invalid/review/../log": false, "https://ci.invalid/review/%2e%2e/log": false,
		"https://ci.invalid@other.invalid/review/log": false, "https://ci.invalid": false, "/review/log": false,
	} {
		if token, err := TokenFor(location); err != nil || (token == secret) != sent {
			t.Errorf("%s: %q, %v", location, token, err)
		}
	}
	t.Setenv(AddressVariable, "")
	if token, _ := TokenFor("https://ci.invalid/review/log"); token != "" {
		t.Error("the token goes out with no daemon named")
	}
}

func TestRedirectOfADaemonIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	_, err := serve(t, http.RedirectHandler(elsewhere.prefix, http.StatusTemporaryRedirect).ServeHTTP).Info(t.Context())
	wantError(t, err, "redirects to")
}

func TestProblemsComeBack(t *testing.T) {
	var status int
	var body string
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	status, body = http.StatusNotFound, `{"detail": "no 100%s job", "hints": ["look %d again"], "input": true}`
	_, err := c.Info(t.Context())
	if err.Error() != "no 100%s job" || !slices.Equal(problem.Hints(err), []string{"look %d again"}) || !problem.IsInput(err) || !errors.Is(err, wire.ErrNotFound) {
		t.Errorf("got %v %q", err, problem.Hints(err))
	}
	if _, err := c.Log().ReadFile(t.Context(), "tile/0/000"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent tile gave %v", err)
	}

	status, body = http.StatusForbidden, "<html>"
	_, err = c.Info(t.Context())
	wantError(t, err, "403 Forbidden")
	status = http.StatusOK
	_, err = c.Info(t.Context())
	wantError(t, err, "a Sequester daemon's")
	status, body = http.StatusNoContent, ""
	_, err = Do[struct{}](t.Context(), c, http.MethodDelete, "/thing", nil)
	check(t, err)
}

func TestAnswersAreBounded(t *testing.T) {
	for _, piece := range []string{"data: " + strings.Repeat("x", 4000), "data: " + strings.Repeat("x", 4000) + "\n"} {
		c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, piece)
			}
		})
		_, err := c.Info(t.Context())
		wantError(t, err, "over the limit")
		_, err = c.Log().ReadFile(t.Context(), "tile/0/000")
		wantError(t, err, "limit of 8192 bytes")
		wantError(t, c.FollowAll(t.Context(), nil), "over the limit")
	}

	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	c.silence = 20 * time.Millisecond
	_, err := c.Info(t.Context())
	wantError(t, err, "silent for")
}

func TestIDsCannotLeadElsewhere(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/v1/jobs") || strings.Contains(r.URL.Path, "tokens") {
			t.Errorf("asked for %s", r.URL)
		}
		_, _ = io.WriteString(w, `{"job": "../tokens"}`)
	})
	for _, id := range []string{"", "../tokens", "ab/../../tokens", "ab?x=1", jobID} {
		if _, err := c.Cancel(t.Context(), id); err == nil {
			t.Errorf("%q was taken", id)
		}
	}
	_, err := c.Submit(t.Context(), wire.Submit{}, "key")
	wantError(t, err, "not the id of a job")
}

func TestSubmitRepeatsItsKeyThroughAnOutage(t *testing.T) {
	var tries atomic.Int64
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("Idempotency-Key") != "key" || string(body) != `{"repository":"r"}` {
			t.Errorf("got %v %s", r.Header, body)
		}
		switch tries.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.WriteHeader(http.StatusBadGateway)
		case 4:
			_ = json.NewEncoder(w).Encode(wire.Job{ID: jobID})
		default:
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	told := 0
	c.OnRetry = func(error) { told++ }
	if job, err := c.Submit(t.Context(), wire.Submit{Repository: "r"}, "key"); err != nil || job.ID != jobID || told != 1 {
		t.Errorf("got %v, %v, told %d times", job, err, told)
	}
	if _, err := c.Submit(t.Context(), wire.Submit{Repository: "r"}, "key"); !errors.Is(err, wire.ErrOverQuota) || tries.Load() != 5 {
		t.Errorf("a spent budget gave %v after %d tries", err, tries.Load())
	}
}

func event(id string, state wire.State) string {
	return fmt.Sprintf("event: job\ndata: {\"job\": %q,\ndata: \"state\": %q}\n\n", id, state)
}

func streams(t *testing.T, answers ...string) *Client {
	var next atomic.Int64
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, answers[min(int(next.Add(1)), len(answers))-1])
	})
}

func TestFollowReconnects(t *testing.T) {
	c := streams(t,
		":\n\nevent: later\ndata: ?\n\n"+event(jobID, wire.Queued)+"event: problem\ndata: {\"status\": 503}\n\n",
		strings.ReplaceAll(event(jobID, wire.Running), "\n", "\r\n")+strings.TrimSuffix(event(jobID, wire.Failed), "\n"),
		event(jobID, wire.Done))
	var seen []wire.State
	job, err := c.Follow(t.Context(), jobID, func(job wire.Job) error {
		seen = append(seen, job.State)
		return nil
	})
	if err != nil || job.State != wire.Done || !slices.Equal(seen, []wire.State{wire.Queued, wire.Running, wire.Done}) {
		t.Errorf("got %v, %v after %v", job, err, seen)
	}
}

func TestFollowEnds(t *testing.T) {
	ignore := func(wire.Job) error { return nil }
	for want, answer := range map[string]string{
		"it is about job": event("ffff", wire.Done),
		"revoked":         "event: problem\ndata: {\"status\": 401, \"detail\": \"revoked\"}\n\n",
		"does not answer": event(jobID, wire.Running),
	} {
		c := streams(t, answer)
		c.patience = 100 * time.Millisecond
		_, err := c.Follow(t.Context(), jobID, ignore)
		wantError(t, err, want)
	}

	ctx, cancel := context.WithCancel(t.Context())
	err := streams(t, event(jobID, wire.Running)).FollowAll(ctx, func(wire.Job) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// FuzzEvents wants the same events however the bytes are split, and an error at the end.
func FuzzEvents(f *testing.F) {
	f.Add(event(jobID, wire.Done)+":\n\n"+event("", ""), 7)
	f.Add("event:problem\r\ndata:{\"detail\":\"%s\",\"hints\":[\"x\"]}\r\n\r\n", 20)
	c := newClient("daemon", "")
	read := func(body io.Reader) (seen string) {
		err := c.readEvents(body, func(kind string, data []byte) error {
			return dispatch(c, "job", kind, data, func(job wire.Job) error {
				seen += fmt.Sprintf("%q %q\n", job.ID, job.State)
				return nil
			})
		})
		return seen + err.Error()
	}
	f.Fuzz(func(t *testing.T, text string, cut int) {
		cut = min(max(cut, 0), len(text))
		whole, split := read(strings.NewReader(text)), read(io.MultiReader(strings.NewReader(text[:cut]), strings.NewReader(text[cut:])))
		if whole != split {
			t.Errorf("%q, but split: %q", whole, split)
		}
	})
}
