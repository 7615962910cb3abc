package api

import (
	"context"
	"net/http"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func (s *Server) tokenRoutes(r *Router) {
	owner := []wire.Role{wire.Owner}
	Handle(r, Op{Method: http.MethodGet, Path: "/v1/tokens", Summary: "List the tokens, without their secrets", Roles: owner},
		func(context.Context, wire.Caller, *struct{}) (*wire.Tokens, error) { return s.tokens.List() })

	type createInput struct{ Body wire.TokenRequest }
	Handle(r, Op{Method: http.MethodPost, Path: "/v1/tokens", Summary: "Make a token, and show it once", Roles: owner, MaxBody: maxSubmit, NoSession: true},
		func(_ context.Context, caller wire.Caller, in *createInput) (*wire.NewToken, error) {
			token, err := s.tokens.Create(in.Body)
			if err == nil {
				s.options.Logger.Info("token created", "name", token.Name, "role", token.Role, "repositories", token.Repositories, "expires", token.Expires, "by", caller.Name)
			}
			return token, err
		})

	type revokeInput struct {
		Name string `path:"name"`
	}
	Handle(r, Op{Method: http.MethodDelete, Path: "/v1/tokens/{name}", Summary: "Revoke a token, with its streams and sessions", Roles: owner},
		func(_ context.Context, caller wire.Caller, in *revokeInput) (*wire.Token, error) {
			token, err := s.tokens.Revoke(in.Name)
			if err == nil {
				s.options.Logger.Info("token revoked", "name", token.Name, "by", caller.Name)
			}
			return token, err
		})
}
