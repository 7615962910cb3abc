package access

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func always(name string) Credential {
	return func() (wire.Caller, error) { return wire.Caller{Name: name, Role: wire.Auditor}, nil }
}

func start(t *testing.T, s *Sessions, origin Credential) Credential {
	t.Helper()
	session, cookie, err := s.Start(origin)
	must(t, err)
	return s.Credential(cookie, session.Secret)
}

func TestSessionNeedsBothOfItsOwnSecrets(t *testing.T) {
	var s Sessions
	mine, cookie, err := s.Start(always("a"))
	must(t, err)
	other, otherCookie, err := s.Start(always("a"))
	must(t, err)
	for _, pair := range [][2]string{
		{"", ""}, {cookie, ""}, {"", mine.Secret}, {cookie, cookie}, {mine.Secret, cookie},
		{cookie + mine.Secret, ""}, {cookie, other.Secret}, {otherCookie, mine.Secret},
	} {
		wantNobody(t, s.Credential(pair[0], pair[1]), "ended")
		s.End(pair[0], pair[1])
	}
	held := s.Credential(cookie, mine.Secret)
	wantCaller(t, held, "a")
	s.End(cookie, mine.Secret)
	wantNobody(t, held, "ended")
	wantCaller(t, s.Credential(otherCookie, other.Secret), "a")
}

func TestSessionEndsWithItsTimeOrItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Sessions
		tokens := newTokens(t)
		lasting := start(t, &s, always("a"))
		brief := start(t, &s, create(t, tokens, wire.TokenRequest{Name: "brief", Role: wire.Owner, Lifetime: 60}))
		renewed := start(t, &s, create(t, tokens, wire.TokenRequest{Name: "renewed", Role: wire.Auditor}))
		create(t, tokens, wire.TokenRequest{Name: "renewed", Role: wire.Owner, Replace: true})
		wantNobody(t, renewed, "revoked")
		wantCaller(t, brief, "token:brief")
		time.Sleep(12*time.Hour - 1)
		wantNobody(t, brief, "expired")
		wantCaller(t, lasting, "a")
		time.Sleep(time.Nanosecond)
		wantNobody(t, lasting, "ended")
	})
}

func TestCodeWorksOnceAndBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Sessions
		used, _, err := s.NewCode(always("a"))
		must(t, err)
		late, _, err := s.NewCode(always("a"))
		must(t, err)
		time.Sleep(2*time.Minute - 1)
		origin, err := s.Redeem(used)
		must(t, err)
		wantCaller(t, origin, "a")
		_, errUsed := s.Redeem(used)
		time.Sleep(time.Nanosecond)
		if _, errLate := s.Redeem(late); !errors.Is(errUsed, wire.ErrUnauthenticated) || !errors.Is(errLate, wire.ErrUnauthenticated) {
			t.Errorf("used: %v; late: %v", errUsed, errLate)
		}
	})
}

func TestManyLoginsPushOutOnlyTheirOwnOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Sessions
		other := start(t, &s, always("other"))
		var own []Credential
		for range grantsPerCaller + 1 {
			time.Sleep(time.Second)
			own = append(own, start(t, &s, always("busy")))
		}
		wantNobody(t, own[0], "ended")
		wantCaller(t, own[1], "busy")
		wantCaller(t, other, "other")
	})
}
