package broker

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/broker/internal/transport"
	"github.com/sequester/sequester/internal/actor"
)

// Limits on an actor's calls. The day's tokens are for the authority to limit.
const (
	// MaxVisitBytes bounds a request's body.
	MaxVisitBytes    = 32 << 20
	maxActorParallel = 32 // of one actor; more wait
	maxActorCallTime = time.Hour

	// So many failed calls are logged, of all actors together.
	warningBurst, warningEvery = 100, 10 * time.Second
)

// Actor is an everyday agent on a connection, as its authority knows it. An error from
// a method means that nothing was allowed.
type Actor interface {
	Name() string
	// Begin decides a request and sets aside the most tokens that it can take. If it
	// allows, end is called once.
	Begin(ctx context.Context, provider, requestSHA256 string, mostTokens int64) (end func(outcome string, usedTokens int64) error, _ actor.Decision, _ error)
	// Decide judges a tool call, and may wait for the owner until ctx ends.
	Decide(context.Context, actor.Call) (actor.Decision, error)
	// Confirm says whether a call that Decide has allowed still has its scopes.
	Confirm(actor.Call) (actor.Decision, error)
}

// Visit is what the daemon knows of an actor's request, besides the request itself.
type Visit struct {
	Actor    Actor
	Provider string
	// Model, if set, is the only one that may be asked for.
	Model string
	// Route is the path from /v1 on.
	Route string
	// Find returns the provider as it is now. Its error reaches the actor.
	Find func() (Upstream, KeySource, error)
	// Briefing, if set, returns text to add to the request, which must then be of Chat.
	Briefing func() (string, error)
}

// Switchboard is the broker of everyday agents, for as long as the daemon lives. It
// speaks in internal types, so no other module can use it. Like a Broker, it needs a
// real http.Server.
type Switchboard struct {
	log      *slog.Logger
	warnings *rate.Limiter
	// life ends with Close. Its cause is a *failure.
	life   context.Context
	end    context.CancelCauseFunc
	active sync.WaitGroup

	mu         sync.Mutex
	transports map[way]*transport.Transport
	slots      map[string]chan struct{} // by actor
}

// way is what calls must have in common to share connections.
type way struct {
	proxy        string
	loopbackOnly bool
}

// NewSwitchboard contacts no provider and reads no key.
func NewSwitchboard(log *slog.Logger) *Switchboard {
	s := &Switchboard{
		log: log, warnings: rate.NewLimiter(rate.Every(warningEvery), warningBurst),
		transports: map[way]*transport.Transport{}, slots: map[string]chan struct{}{},
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// Serve takes one request.
func (s *Switchboard) Serve(w http.ResponseWriter, r *http.Request, v Visit) {
	c := &actorCall{board: s, visit: v}
	c.call = call{client: &client{w: w, format: apiOf(v.Route).format()}, judge: c.judgeReply, everyday: true}
	slots, open := s.enter(v.Actor.Name())
	if !open {
		c.client.fail(stopping())
		return
	}
	defer s.active.Done()

	ctx, stopClock := context.WithTimeoutCause(s.life, maxActorCallTime, badReply(Cancelled, "the call took longer than %v", maxActorCallTime))
	defer stopClock()
	defer c.client.interruptWrites(ctx)()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.Context(), func() { cancel(clientLeft()) })()

	var f *failure
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		f = c.run(ctx, r)
	case <-ctx.Done():
		f = interruption(ctx, nil)
	}
	if f != nil {
		c.fail(f)
	}
}

// Refuse turns away a request that never got to Serve, in the words of its route's API.
func (s *Switchboard) Refuse(w http.ResponseWriter, route string, status int, code, message string) {
	f := newFailure(BadRequest, status, "invalid_request_error", message)
	if f.body.Code = code; status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
		f = f.noRetry()
	}
	(&client{w: w, format: apiOf(route).format()}).fail(f)
}

// apiOf tells from a route in which API's words to refuse it.
func apiOf(route string) API {
	for _, api := range []API{Messages, Responses} {
		if strings.HasPrefix(route, api.format().Route) {
			return api
		}
	}
	return Chat
}

// Close ends the calls in flight and waits until they are recorded.
func (s *Switchboard) Close() {
	s.mu.Lock()
	s.end(stopping())
	s.mu.Unlock()
	s.active.Wait()
	for _, t := range s.transports {
		t.Close()
	}
}

// stopping is worth a retry, as the daemon may be back soon.
func stopping() *failure {
	return newFailure(Cancelled, http.StatusServiceUnavailable, "api_error", "the daemon is stopping; start it with `sequester serve`")
}

func (s *Switchboard) enter(name string) (slots chan struct{}, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, false
	}
	s.active.Add(1)
	if s.slots[name] == nil {
		s.slots[name] = make(chan struct{}, maxActorParallel)
	}
	return s.slots[name], true
}

func (s *Switchboard) transportTo(u Upstream, base, proxy *url.URL) *transport.Transport {
	options := u.reach(base, proxy)
	options.Lasting = true
	key := way{u.Proxy, options.LoopbackOnly}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.transports[key] == nil {
		s.transports[key] = transport.New(options)
	}
	return s.transports[key]
}
