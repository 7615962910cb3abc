// Package door is the outside of a sandbox's one way out. It joins the broker
// to the gate and the ledger, and serves read_diff and submit_review.
//
// The Task Host is not believed. Tool calls and verdicts are taken from the
// provider's replies, and a page counts as shown only when a request that held
// it was answered.
package door

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Limits on what one attempt can add to the ledger and its evidence.
const (
	maxDecisions   = 2000
	maxSubmissions = 10
	maxInputBytes  = 2 << 10
	maxNameBytes   = 200
)

// session is one attempt as the door sees it. It is the broker's Gate and
// Recorder.
type session struct {
	attempt  Attempt
	gate     *authority.Gate
	actor    string
	dialect  review.Dialect // nil for the builtin host, which has no hook
	brief    *brief.Brief
	anchor   func([]review.Finding) []evidence.Finding
	progress func(string)
	endTrial func() // nil but for a qualification

	mu      sync.Mutex
	decided map[callKey]bool
	// hooked has the id of each decided call, and whether a hook then asked about it.
	hooked map[string]bool
	// numbers has the decisions on each call id, which a provider may use again, and
	// returned those whose result is on record.
	numbers    map[string][]int
	returned   map[int]bool
	checkedIn  bool
	trialEnded bool
	hooks      int
	decisions  int
	submitted  int
	shown      []bool        // by page
	carried    map[int][]int // by provider call, the pages that its answer will make shown
	pending    map[int][]int // by provider call, the places of the submissions in its reply
	// lastFault is the latest call that failed, if none was answered since.
	lastFault *broker.Event
	// broken is why the gate shut. It stays shut.
	broken error
}

// callKey finds a call again after a Task Host has encoded its input anew.
type callKey struct{ name, input string }

func keyOf(call review.ToolCall) callKey {
	input := []byte(cmp.Or(call.Input, "{}"))
	var members map[string]any
	if json.Unmarshal(input, &members) == nil {
		input, _ = json.Marshal(members) // What was decoded encodes.
	}
	return callKey{call.Name, evidence.Digest(input)}
}

// ourName returns the name that the gate knows a call's tool by.
func (s *session) ourName(call broker.ToolCall) string {
	if s.dialect == nil {
		return call.Name
	}
	return cmp.Or(s.dialect.ReviewTool(call.Namespace, call.Name), review.ForeignTool(strings.TrimPrefix(call.Namespace+"/"+call.Name, "/")))
}

// ToolCall decides a call in the provider's reply, before the Task Host has it.
// An outside host never gets a denied call, so its hook need not work.
func (s *session) ToolCall(_ context.Context, seen broker.ToolCall) (*broker.Substitute, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := review.ToolCall{ID: seen.ID, Name: s.ourName(seen), Input: string(seen.Input)}
	decision := s.decide(call)
	// An objection is recorded even when the gate has shut.
	if err := s.takeSubmission(seen, decision.Allowed && call.Name == review.SubmitReview); err != nil {
		return nil, s.shut(err)
	}
	if err := s.record(call, decision); err != nil {
		return nil, err
	}
	s.decided[keyOf(call)], s.hooked[call.ID] = true, false
	if decision.Allowed || s.dialect == nil {
		return nil, nil
	}
	substitute := &broker.Substitute{}
	substitute.Namespace, substitute.Name = s.dialect.DeniedTool()
	var err error
	substitute.Input, err = json.Marshal(map[string]string{"reason": decision.Reason})
	return substitute, err
}

func (s *session) record(call review.ToolCall, decision authority.Decision) error {
	if s.broken != nil {
		return s.broken
	}
	if s.decisions++; s.decisions > maxDecisions {
		return s.shut(fmt.Errorf("the reviewer made more than %d tool calls", maxDecisions))
	}
	number, err := s.attempt.RecordDecision(evidence.Decision{
		Tool: safetext.Clip(call.Name, maxNameBytes), Input: safetext.Clip(call.Input, maxInputBytes),
		InputSHA256: evidence.Digest([]byte(call.Input)),
		Allowed:     decision.Allowed, Rule: decision.Rule, Reason: decision.Reason,
	})
	if err != nil {
		return s.shut(err)
	}
	s.numbers[call.ID] = append(s.numbers[call.ID], number)
	s.progress(fmt.Sprintf("reviewing: %s", evidence.Count(s.decisions, "tool call")))
	return nil
}

// takeSubmission records a call if the model meant it as its answer, under
// whichever spelling. One that is not valid can object, and can never approve.
func (s *session) takeSubmission(seen broker.ToolCall, valid bool) error {
	if s.endTrial != nil || !strings.HasSuffix(strings.ToLower(seen.Name), review.SubmitReview) {
		return nil
	}
	parsed, flaw := review.ParseSubmission(seen.Input)
	if !valid && flaw == nil {
		flaw = errors.New("its call was denied or did not come whole")
	}
	// Past the limit one more objection is still heard, and then the gate shuts.
	if s.submitted++; s.submitted > maxSubmissions && (!parsed.Objects() || s.broken != nil) {
		return errTooManySubmissions
	}
	submission := evidence.Submission{
		InputSHA256: evidence.Digest(seen.Input),
		Verdict:     parsed.Verdict, Blocker: parsed.Blocker, Summary: parsed.Summary, Findings: s.anchor(parsed.Findings),
	}
	if flaw != nil {
		submission.Flaw = flaw.Error()
	}
	place, err := s.attempt.RecordSubmission(submission)
	if err != nil {
		return err
	}
	s.pending[seen.Call] = append(s.pending[seen.Call], place)
	if s.submitted > maxSubmissions {
		return errTooManySubmissions
	}
	return nil
}

var errTooManySubmissions = fmt.Errorf("the reviewer submitted more than %d reviews", maxSubmissions)

// ToolResults shuts the gate on a request that comes before the hook's check-in,
// or has a result whose call went past either gate.
func (s *session) ToolResults(_ context.Context, results []broker.ToolResult) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dialect != nil && !s.checkedIn {
		return s.shut(errNoCheckIn)
	}
	for _, result := range results {
		switch hooked, decided := s.hooked[result.ID]; {
		case !decided:
			return s.shut(errors.New("the Task Host sent a tool result whose call has no decision"))
		case !hooked && s.dialect != nil:
			return s.shut(errors.New("the Task Host sent a tool result without its hook having asked about the call"))
		}
	}
	if s.broken == nil {
		s.expectResults(results)
	}
	return s.broken
}

// expectResults has the first result of each decision recorded.
func (s *session) expectResults(results []broker.ToolResult) {
	seen := map[string]int{}
	for _, result := range results {
		numbers := s.numbers[result.ID]
		number := numbers[min(seen[result.ID], len(numbers)-1)]
		if seen[result.ID]++; !s.returned[number] {
			s.returned[number] = true
			s.attempt.ExpectResult(evidence.Result{Decision: number, TextSHA256: evidence.Digest([]byte(result.Text))})
		}
	}
}

// Record puts a provider call in the ledger and notes what it showed the model.
func (s *session) Record(_ context.Context, event broker.Event) error {
	err := s.attempt.RecordCall(evidence.Call{
		Number: event.Call, Stage: string(event.Stage), Outcome: string(event.Outcome), Detail: event.Detail,
		Status: event.Status, RequestSHA256: event.RequestSHA256, ResponseSHA256: event.ResponseSHA256,
		InputTokens: event.Usage.Input, OutputTokens: event.Usage.Output, Output: event.Output,
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	late := s.trialEnded
	if s.endTrial != nil && event.Stage == broker.Settled {
		s.trialEnded = true
		s.endTrial()
	}
	switch {
	case err != nil:
		return s.shut(err)
	case late: // The Task Host asked again before it could be stopped, and was refused.
	case event.Stage == broker.Sent:
		s.carried[event.Call] = s.newPagesIn(event.Texts)
	case event.Outcome == broker.NoRoute, event.Outcome == broker.Cancelled:
	case event.Outcome == broker.Answered:
		s.lastFault = nil
		for _, page := range s.carried[event.Call] {
			s.shown[page] = true
		}
		for _, place := range s.pending[event.Call] {
			unread := s.unread()
			s.attempt.Confirm(place, evidence.Coverage{Pages: len(s.shown), UnreadPages: unread, UnreadFiles: s.brief.FilesOn(unread)})
		}
	default:
		s.lastFault = &event
	}
	for _, call := range event.Ungated {
		if err := s.takeSubmission(call, false); err != nil {
			return s.shut(err)
		}
	}
	return nil
}

func (s *session) shut(cause error) error {
	if s.broken == nil {
		s.broken = cause
	}
	return s.broken
}
