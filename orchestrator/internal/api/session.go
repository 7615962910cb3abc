package api

import (
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/access"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const maxLogin = 1 << 10

func (s *Server) sessionRoutes(r *Router) {
	register(r, Op{Method: http.MethodPost, Path: "/v1/session", Summary: "Log a browser in, with a token or a code", public: true, MaxBody: maxLogin}, s.logIn)
	register(r, Op{Method: http.MethodDelete, Path: "/v1/session", Summary: "Log out", Roles: wire.Roles()}, s.logOut)
	register(r, Op{Method: http.MethodPost, Path: "/v1/session/links", Summary: "Make a link that logs a browser in once", Roles: wire.Roles(), NoSession: true}, s.loginLink)
}

type loginInput struct{ Body wire.Login }

func (s *Server) logIn(c *call, in *loginInput) (*answer[wire.Session], error) {
	origin, err := s.loginCredential(in.Body)
	if err != nil {
		return nil, err
	}
	session, cookie, err := s.sessions.Start(origin)
	if err != nil && statusOf(err) != http.StatusUnauthorized {
		return nil, c.fault(err)
	}
	if err != nil {
		return nil, err
	}
	c.caller = session.Caller
	c.setSessionCookie(cookie, int(time.Until(session.Expires).Seconds()))
	return &answer[wire.Session]{session}, nil
}

func (s *Server) loginCredential(login wire.Login) (access.Credential, error) {
	switch {
	case (login.Token == "") == (login.Code == ""):
		return nil, problem.Input("a login has either a token or a code").Hint("get a link with `sequester console`")
	case login.Code != "":
		return s.sessions.Redeem(login.Code)
	}
	return s.tokens.Credential(strings.TrimSpace(login.Token)), nil
}

func (s *Server) logOut(c *call, _ *struct{}) (*struct{}, error) {
	s.sessions.End(c.sessionCookie(), c.R.Header.Get(wire.SessionHeader))
	c.setSessionCookie("", -1)
	return &struct{}{}, nil
}

func (s *Server) loginLink(c *call, _ *struct{}) (*answer[wire.LoginLink], error) {
	if s.url == "" {
		return nil, problem.Refused("the daemon listens only on its socket, which a browser cannot reach").
			Hint("set serve.listen to 127.0.0.1:8478 in the config, and start the daemon again")
	}
	code, expires, err := s.sessions.NewCode(c.credential)
	return &answer[wire.LoginLink]{wire.LoginLink{URL: s.url + "/#login=" + code, Code: code, Expires: expires}}, err
}

func (c *call) hasSession() bool { return len(c.R.Header.Values(wire.SessionHeader)) > 0 }

// cookieName has the port, so that two daemons on a host do not log each other out.
// Its prefix under TLS keeps a neighbouring domain from setting it.
func (c *call) cookieName() string {
	name := "sequester-session"
	if local, ok := c.Conn.LocalAddr().(*net.TCPAddr); ok {
		name += "-" + strconv.Itoa(local.Port)
	}
	if c.Conn.Secure {
		return "__Host-" + name
	}
	return name
}

func (c *call) sessionCookie() string {
	cookie, err := c.R.Cookie(c.cookieName())
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (c *call) setSessionCookie(value string, seconds int) {
	behindTLSProxy := strings.HasPrefix(c.R.Header.Get("Origin"), "https://")
	http.SetCookie(c.W, &http.Cookie{
		Name: c.cookieName(), Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: c.Conn.Secure || behindTLSProxy,
	})
}
