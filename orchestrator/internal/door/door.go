package door

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

const maxConnections = 16

// Attempt is a reserved attempt, in this process's ledger or in a daemon's. A record is
// durable once its method returns; journal.Attempt has the contracts.
type Attempt interface {
	Connect(broker.Upstream, journal.Account, journal.Keyholder) error
	ExpectResult(evidence.Result)
	RecordCall(evidence.Call) error
	RecordDecision(evidence.Decision) (number int, err error)
	RecordHook(evidence.Hook) error
	RecordSubmission(evidence.Submission) (place int, err error)
	Confirm(place int, coverage evidence.Coverage)
}

// Options are what a door needs. Taking an Attempt is what makes sure that the
// key is read only after the attempt is durable.
type Options struct {
	Attempt Attempt
	// Actor is the sandbox's identity: whoever knocks is that attempt.
	Actor string
	Model *config.Model
	// Dialect is an outside Task Host's, and nil for the builtin one.
	Dialect  review.Dialect
	Brief    *brief.Brief
	Anchor   func([]review.Finding) []evidence.Finding
	Progress func(string)
	// EndTrial is set for a qualification, in which no submission counts. It is called
	// once a call is answered, or has failed.
	EndTrial func()
}

// Door is an open door.
type Door struct {
	session *session
	broker  *broker.Broker
	server  *http.Server
}

// Open reads the provider key and starts to serve the listener.
func Open(listener net.Listener, options Options) (*Door, error) {
	gate, err := authority.NewGate(authority.GateOptions{Rules: options.Model.GateRules})
	if err != nil {
		return nil, err
	}
	s := &session{
		attempt: options.Attempt, gate: gate, actor: options.Actor, brief: options.Brief,
		dialect: options.Dialect, anchor: options.Anchor, progress: options.Progress, endTrial: options.EndTrial,
		decided: map[callKey]bool{}, hooked: map[string]bool{}, numbers: map[string][]int{}, returned: map[int]bool{},
		shown: make([]bool, len(options.Brief.Pages)), carried: map[int][]int{}, pending: map[int][]int{},
	}
	b, err := broker.New(broker.Options{
		Upstream: options.Model.Upstream, Key: options.Model.Key, Budget: options.Model.Budget, Gate: s, Recorder: s,
	})
	if err != nil {
		return nil, err
	}
	if err := options.Attempt.Connect(options.Model.Upstream, options.Model.Account(), b); err != nil {
		b.Close()
		return nil, err
	}

	routes := http.NewServeMux()
	routes.Handle("POST "+review.GateRoute, route(s.permission))
	routes.Handle("POST "+review.ToolRoute, route(s.runTool))
	if s.dialect != nil {
		routes.HandleFunc("POST "+review.HookRoute, s.serveHook)
	}
	routes.Handle("/", b)
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // Its lines would quote the sandbox to the terminal.
	}
	go server.Serve(netutil.LimitListener(listener, maxConnections)) //nolint:errcheck // It ends with Close.
	return &Door{session: s, broker: b, server: server}, nil
}

// Close shuts the door and settles the calls in flight. Then it adds to e what
// was spent and, if the review went wrong, the cause nearest its root. hostErr
// is how the Task Host ended. Nothing is recorded after Close returns.
func (d *Door) Close(ctx context.Context, e *evidence.Evidence, hostErr error) {
	_ = d.server.Close() // The listener may have gone with the sandbox.
	d.broker.Close()

	s := d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	spend := d.broker.Spend()
	e.Spend = &spend
	switch {
	case hostErr != nil && ctx.Err() != nil:
		e.Stop(ctx)
	case s.broken != nil:
		e.Fail(evidence.GateFailed, s.broken)
	case s.lastFault != nil:
		e.Fail(describeFault(*s.lastFault))
	case s.trialEnded: // We stopped the Task Host, and wanted no answer.
	case hostErr != nil:
		e.Fail(evidence.HostFailed, hostErr)
	case s.dialect != nil && !s.checkedIn:
		e.Fail(evidence.GateFailed, errNoCheckIn)
	case e.Answer() == nil:
		e.Fail(evidence.NoAnswer, problem.Refused("the model never called %s", review.SubmitReview).
			Hint("review again, or choose a model that can call tools"))
	}
	if unread := s.unread(); len(unread) > 0 && e.Answer() == nil && s.endTrial == nil {
		e.Fail(evidence.DiffUnread, fmt.Errorf("the model was not shown %d of %s, with changes to %s",
			len(unread), evidence.Count(len(s.shown), "diff page"), evidence.Name(s.brief.FilesOn(unread))))
	}
	s.broken = net.ErrClosed
}

func describeFault(event broker.Event) (evidence.Code, error) {
	switch {
	case event.Outcome == broker.OverBudget:
		return evidence.BudgetSpent, problem.Refused("%s", event.Detail).Hint("raise it under `budget` in config.yaml, or review a smaller change")
	case event.Stage == broker.Refused:
		return evidence.HostFailed, problem.Refused("the broker refused a request: %s", event.Detail)
	}
	if len(event.Ungated) > 0 && event.Outcome == broker.Truncated {
		return evidence.ProviderFault, problem.Refused("%s", event.Detail).Hint("if the output cap stopped it, raise budget.output_tokens in config.yaml")
	}
	return evidence.ProviderFault, problem.Refused("%s", event.Detail)
}
