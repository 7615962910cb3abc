package custody

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/probes"
)

// A worker is believed about what happened in its sandboxes, as nobody else was there. But
// the ledger lasts for ever, so it is not believed about the form or the order of an entry:
// whatever passes these rules also passes an audit.

// breach is a step that no worker of this version takes. Its text is ours.
type breach string

func (b breach) Error() string { return string(b) }

const (
	maxProbes  = 100
	maxReasons = 20
	maxCalls   = 1 << 30
)

// checkForm admits a report whose values can stand in entries.
func (j *docket) checkForm(r *report) error {
	if len(r.Seats) != len(seatsOf(j.Evidence)) || r.Test != nil && j.Evidence.Policy.Test == nil {
		return breach("it told of other sandboxes than the job has")
	}
	for _, a := range r.sandboxes() {
		switch {
		case a.Sandbox == nil && len(a.Probes) > 0, a.Sandbox != nil && (!entry.IsWord(a.Sandbox.Identity) || !entry.IsWord(a.Sandbox.Backend)):
			return breach("a sandbox was misnamed")
		case len(a.Probes) > maxProbes || slices.ContainsFunc(a.Probes, isMalformed):
			return breach("a probe was misnamed")
		}
	}
	return nil
}

func (r *report) sandboxes() []account {
	if r.Test == nil {
		return r.Seats
	}
	return append(slices.Clip(r.Seats), *r.Test)
}

func isMalformed(p probes.Result) bool {
	return !entry.IsWord(p.Name) || !slices.Contains([]probes.Outcome{probes.Pass, probes.Fail, probes.Vacuous, probes.Gap}, p.Outcome)
}

// checkProof admits a report on which an attempt may be reserved.
func (j *docket) checkProof(r *report) error {
	if err := j.checkForm(r); err != nil {
		return err
	}
	policy := j.Evidence.Policy
	if policy.Test != nil && r.Test == nil {
		return breach("it had no sandbox for the test")
	}
	identities := map[string]bool{}
	for _, a := range r.sandboxes() {
		if a.Sandbox == nil || identities[a.Sandbox.Identity] || probes.Admit(a.Probes, policy.Probes) != nil {
			return breach("it asked for an attempt in a sandbox that was not proven")
		}
		identities[a.Sandbox.Identity] = true
	}
	reviewers := r.Seats[len(r.Seats)-len(j.Terms.Models):]
	for i, model := range j.Terms.Models {
		host := reviewers[i].Host
		if host != nil && !runtimes.IsDigest(host.Runtime) || model.Runtime != "" && (host == nil || host.Runtime != model.Runtime) {
			return breach("it had another runtime than the one that is pinned")
		}
	}
	return nil
}

// check admits one record of a model's review.
func (s *seat) check(next step, job *evidence.Evidence) error {
	switch outcome := job.TestOutcome(); {
	case s.evidence.Policy.Model == nil:
		return breach("it recorded a model's step where there is no model")
	case job.Test != nil && outcome != evidence.Passed && outcome != evidence.Failed:
		return breach("it asked the model before the tests had finished")
	case s.records >= maxRecords:
		return breach("it recorded too many steps")
	case next.Call != nil:
		return s.checkCall(next.Call)
	case next.Decision != nil:
		return nil
	case next.Hook != nil:
		if moment := string(next.Hook.Moment); moment != "" && !entry.IsWord(moment) {
			return breach("a hook's event was misnamed")
		}
		return nil
	case !s.sent:
		return breach("it recorded an answer before any call")
	case len(s.evidence.Submissions) >= maxSubmissions:
		return breach("it recorded too many answers")
	case len(next.Submission.InputSHA256) > 2*sha256.Size:
		return breach("an answer was misnamed")
	case !slices.Contains([]receipt.Verdict{"", receipt.Approve, receipt.Revise, receipt.Reject}, next.Submission.Verdict):
		return breach("an answer had an unknown verdict")
	}
	return checkFindings(next.Submission.Findings)
}

func (s *seat) checkCall(c *call) error {
	stage, inFlight := broker.Stage(c.Stage), s.inFlight[c.Number]
	_, begun := s.inFlight[c.Number]
	switch {
	case !slices.Contains([]broker.Stage{broker.Refused, broker.Sent, broker.Settled}, stage), c.Number < 1 || c.Number > maxCalls:
		return breach("a call was misnamed")
	case stage == broker.Settled && !inFlight, stage != broker.Settled && begun:
		return breach("a call was out of order")
	case stage == broker.Sent && c.Outcome != "", stage != broker.Sent && !entry.IsWord(c.Outcome),
		stage != broker.Settled && (c.Output || c.Outcome == string(broker.Answered)):
		return breach("a call had an impossible outcome")
	}
	returned := map[int]bool{}
	for _, r := range c.Results {
		if r.Decision < 1 || r.Decision > len(s.evidence.Decisions) || s.returned[r.Decision] || returned[r.Decision] {
			return breach("a tool's result had no decision of its own")
		}
		returned[r.Decision] = true
	}
	return nil
}

func checkFindings(findings []evidence.Finding) error {
	for _, f := range findings {
		if !slices.Contains(review.Severities(), f.Severity) || f.Line < 0 || f.Member != "" || f.Rule != "" && !entry.IsWord(string(f.Rule)) {
			return breach("a finding was malformed")
		}
	}
	return nil
}

// checkFinish admits a worker's last word.
func (j *docket) checkFinish(r *report) error {
	if err := j.checkForm(r); err != nil {
		return err
	}
	if r.Checks != nil {
		if err := checkFindings(r.Checks.Findings); err != nil {
			return err
		}
	}
	told := &evidence.Evidence{Reasons: r.Seats[0].Reasons, Panel: &evidence.Panel{}}
	for i, e := range seatsOf(j.Evidence) {
		if err := j.checkAccount(r.Seats[i], e); err != nil {
			return err
		}
		if i > 0 {
			told.Panel.Members = append(told.Panel.Members, &evidence.Member{Evidence: &evidence.Evidence{Reasons: r.Seats[i].Reasons}})
		}
	}
	if !j.reserved() && !told.Failed() {
		return breach("it ended a job with no attempt and no reason")
	}
	for i, s := range j.hold.seats {
		switch {
		case slices.Contains(slices.Collect(maps.Values(s.inFlight)), true):
			return breach("it ended with a call in flight")
		case !s.answered && slices.ContainsFunc(r.Seats[i].Coverage, func(c *evidence.Coverage) bool { return c != nil }):
			return breach("it confirmed an answer that no call had brought")
		}
	}
	return nil
}

func (j *docket) checkAccount(a account, e *evidence.Evidence) error {
	allowed := []evidence.Code{
		evidence.TooLarge, evidence.SandboxFailed, evidence.ProbeFailed, evidence.HostFailed, evidence.GateFailed, evidence.TeardownFailed,
		evidence.ProviderFault, evidence.BudgetSpent, evidence.NoAnswer, evidence.DiffUnread, evidence.Interrupted,
	}
	if j.stop == cancel { // It can bar the content, so it is the submitter's to ask for.
		allowed = append(allowed, evidence.Cancelled)
	}
	if e.TestOutcome() == evidence.Unfinished {
		allowed = append(allowed, evidence.TestUnfinished)
	}
	switch spend := a.Spend; {
	case len(a.Reasons) > maxReasons || slices.ContainsFunc(a.Reasons, func(r evidence.Reason) bool { return !slices.Contains(allowed, r.Code) }):
		return breach("it gave a reason that is not a worker's to give")
	case len(a.Coverage) > len(e.Submissions):
		return breach("it confirmed an answer that was never recorded")
	case spend != nil && (min(spend.InputTokens, spend.OutputTokens, int64(spend.Money)) < 0 || max(spend.InputTokens, spend.OutputTokens, int64(spend.Money)) > 1<<50):
		return breach("it told of an impossible spend")
	}
	return nil
}
