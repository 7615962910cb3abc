package access

import (
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	sessionLifetime = 12 * time.Hour
	codeLifetime    = 2 * time.Minute
	// grantsPerCaller bounds a caller's sessions, and its codes. The oldest gives way.
	grantsPerCaller = 16
)

// Sessions are the browsers' logins, which end with the process. A session is
// worth no more than the credential that began it, and ends when that does.
//
// A browser sends a host's cookies to all of its ports, and a page can leak what
// its scripts hold. So a session has two secrets: a cookie, and one for the page.
type Sessions struct {
	sessions, codes grants
}

// Start begins a session, and returns its cookie too.
func (s *Sessions) Start(origin Credential) (session wire.Session, cookie string, err error) {
	caller, err := origin()
	if err != nil {
		return wire.Session{}, "", err
	}
	cookie, secret := rand.Text(), rand.Text()
	expires := s.sessions.add(sessionKey(cookie, secret), caller.Name, origin, sessionLifetime)
	return wire.Session{Secret: secret, Caller: caller, Expires: expires}, cookie, nil
}

// Credential stands for the holder of both of a session's secrets.
func (s *Sessions) Credential(cookie, secret string) Credential {
	key := sessionKey(cookie, secret)
	return func() (wire.Caller, error) {
		origin := s.sessions.get(key)
		if origin == nil {
			return wire.Caller{}, unauthenticated("the session has ended").Hint("log in again")
		}
		return origin()
	}
}

// End ends a session.
func (s *Sessions) End(cookie, secret string) { s.sessions.take(sessionKey(cookie, secret)) }

// NewCode returns a code that Redeem turns back into origin, once and soon.
func (s *Sessions) NewCode(origin Credential) (code string, expires time.Time, err error) {
	caller, err := origin()
	if err != nil {
		return "", time.Time{}, err
	}
	code = rand.Text()
	return code, s.codes.add(digest(code), caller.Name, origin, codeLifetime), nil
}

// Redeem uses a code up.
func (s *Sessions) Redeem(code string) (Credential, error) {
	origin := s.codes.take(digest(code))
	if origin == nil {
		return nil, unauthenticated("the login link was used, or has expired").Hint("get another with `sequester console`")
	}
	return origin, nil
}

func sessionKey(cookie, secret string) string { return digest(cookie) + digest(secret) }

// grants are credentials that are lent for a time.
type grants struct {
	mu    sync.Mutex
	byKey map[string]grant
}

type grant struct {
	holder  string
	origin  Credential
	expires time.Time
}

func (g *grants) add(key, holder string, origin Credential, lifetime time.Duration) (expires time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byKey == nil {
		g.byKey = map[string]grant{}
	}
	maps.DeleteFunc(g.byKey, func(_ string, old grant) bool { return passed(old.expires) })
	held, oldest := 0, ""
	for k, old := range g.byKey {
		if old.holder != holder {
			continue
		}
		if held++; held == 1 || old.expires.Before(g.byKey[oldest].expires) {
			oldest = k
		}
	}
	if held >= grantsPerCaller {
		delete(g.byKey, oldest)
	}
	// By the wall clock, which goes on while a laptop sleeps.
	expires = time.Now().UTC().Add(lifetime).Round(0)
	g.byKey[key] = grant{holder, origin, expires}
	return expires
}

func (g *grants) get(key string) Credential {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byKey[key].ifLive()
}

func (g *grants) take(key string) Credential {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer delete(g.byKey, key)
	return g.byKey[key].ifLive()
}

func (g grant) ifLive() Credential {
	if passed(g.expires) {
		return nil
	}
	return g.origin
}
