package orchestrator

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/access"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

const tokensRoute = "/v1/tokens"

// TokenOptions describe a token for a daemon's API.
type TokenOptions struct {
	DaemonOptions
	// Name is its holder's, who keeps their jobs and budget under a later token of that name.
	Name string
	// Role is owner, releaser, operator or auditor.
	Role string
	// Lifetime is whole seconds. 0 is the default of 90 days.
	Lifetime time.Duration
	// Repositories, if there are any, are the only ones that it reaches. A clone URL
	// stands for its name.
	Repositories []string
	// Replace ends a live token of the same name, which is otherwise an error.
	Replace bool
}

// Token describes a token. If a daemon gave it, its texts are untrusted.
type Token struct {
	Name         string    `json:"name"`
	Role         string    `json:"role"`
	Repositories []string  `json:"repositories"`
	Created      time.Time `json:"created"`
	Expires      time.Time `json:"expires"`
	// Secret is set only by CreateToken.
	Secret string `json:"secret,omitempty"`
}

// CreateToken makes a token: in the daemon if there is one, else in the state folder.
func CreateToken(ctx context.Context, o TokenOptions) (*Token, error) {
	if o.Lifetime%time.Second != 0 {
		return nil, problem.Input("a token's lifetime is whole seconds, and %v is not", o.Lifetime).Hint("choose one such as 12h or 30d")
	}
	request := wire.TokenRequest{
		Name: o.Name, Role: wire.Role(strings.ToLower(o.Role)), Lifetime: int64(o.Lifetime / time.Second), Replace: o.Replace,
	}
	for _, name := range o.Repositories {
		if strings.Contains(name, "://") || strings.HasPrefix(name, "git@") {
			name = packets.RepositoryName(name)
		}
		request.Repositories = append(request.Repositories, name)
	}
	if err := access.CheckRequest(request); err != nil {
		return nil, err
	}
	made, err := onTokens(ctx, o.DaemonOptions, http.MethodPost, tokensRoute, request, func(t *access.Tokens) (*wire.NewToken, error) { return t.Create(request) })
	if err != nil {
		return nil, err
	}
	token := tokenOf(made.Token)
	token.Secret = made.Secret
	return &token, nil
}

// ListTokens returns the tokens that were not revoked, by name.
func ListTokens(ctx context.Context, o DaemonOptions) ([]Token, error) {
	list, err := onTokens(ctx, o, http.MethodGet, tokensRoute, nil, (*access.Tokens).List)
	if err != nil {
		return nil, err
	}
	tokens := []Token{}
	for _, token := range list.Tokens {
		tokens = append(tokens, tokenOf(token))
	}
	return tokens, nil
}

// RevokeToken ends a token, with its streams and sessions. Its jobs go on.
func RevokeToken(ctx context.Context, o DaemonOptions, name string) (*Token, error) {
	name, err := access.TokenName(name)
	if err != nil {
		return nil, err
	}
	revoked, err := onTokens(ctx, o, http.MethodDelete, tokensRoute+"/"+name, nil, func(t *access.Tokens) (*wire.Token, error) { return t.Revoke(name) })
	if err != nil {
		return nil, err
	}
	token := tokenOf(*revoked)
	return &token, nil
}

// ConsoleLink returns a URL that logs one browser in to the daemon's console, as the
// caller, until it expires.
func ConsoleLink(ctx context.Context, o DaemonOptions) (url string, expires time.Time, err error) {
	daemon, err := o.needDaemon(ctx)
	if err != nil {
		return "", time.Time{}, err
	}
	defer daemon.Close()
	link, err := client.Do[wire.LoginLink](ctx, daemon, http.MethodPost, "/v1/session/links", nil)
	if err != nil {
		return "", time.Time{}, err
	}
	// An address that works for this machine may not be the one that the daemon knows.
	if address := daemon.String(); strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
		link.URL = strings.TrimSuffix(address, "/") + "/#login=" + link.Code
	}
	return link.URL, link.Expires, nil
}

// onTokens asks the daemon, or with none does the same to the state folder.
func onTokens[Out any](ctx context.Context, o DaemonOptions, method, path string, in any, direct func(*access.Tokens) (*Out, error)) (*Out, error) {
	daemon, err := o.findDaemon(ctx)
	if err != nil {
		return nil, err
	}
	if daemon != nil {
		defer daemon.Close()
		return client.Do[Out](ctx, daemon, method, path, in)
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	return direct(access.OpenTokens(state))
}

func tokenOf(t wire.Token) Token {
	return Token{Name: t.Name, Role: string(t.Role), Repositories: append([]string{}, t.Repositories...), Created: t.Created, Expires: t.Expires}
}
