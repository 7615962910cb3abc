package api

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// withWork adds a stream that does as its path says, and tells when it has ended.
func (b *bench) withWork() (ended chan struct{}) {
	ended = make(chan struct{}, 1)
	b.options.Routes = append(b.options.Routes, func(r *Router) {
		op := Op{Method: http.MethodPost, Path: "/v1/work/{how}", Roles: []wire.Role{wire.Operator}}
		Stream(r, op, func(ctx context.Context, _ wire.Caller, in *struct {
			How string `path:"how"`
		}, send func(string) error,
		) error {
			defer func() { ended <- struct{}{} }()
			if in.How == "refused" {
				return problem.Input("not so").Hint("ask otherwise")
			}
			if err := send("begun"); err != nil || in.How == "quick" {
				return err
			}
			<-ctx.Done()
			return ctx.Err()
		})
	})
	return ended
}

func TestWorkLastsAsLongAsItsRequest(t *testing.T) {
	t.Parallel()
	for how, c := range map[string]struct {
		then func(*bench, *peer)
		last string
	}{
		"quick":   {func(*bench, *peer) {}, "event: end\n"},
		"left":    {func(_ *bench, p *peer) { _ = p.Close() }, ""},
		"revoked": {func(b *bench, _ *peer) { b.revoke("worker") }, `"status":401`},
		"stopped": {func(b *bench, _ *peer) { b.stop() }, `"status":503`},
	} {
		b := newBench(t)
		b.limits.recheck, b.options.Serve.Drain = time.Millisecond, time.Minute
		ended := b.withWork()
		p := b.start().tcp()
		next := p.ask("POST /v1/work/"+how, "", bearer(b.token("worker", wire.Operator))).events()
		b.wantIn(next(), "event: update\ndata: \"begun\"\n")
		c.then(b, p)
		if <-ended; c.last != "" {
			b.wantIn(next(), c.last)
		}
	}

	b := newBench(t)
	b.withWork()
	b.start().tcp().ask("POST /v1/work/refused", "", bearer(b.operator)).wants(http.StatusBadRequest, "not so")
}
