package service

import (
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// A day's stored usage is what was spent plus what running jobs hold. A job counts
// on the UTC day that it is queued, and its tokens and money on the day that it starts.

// CheckEnforceable refuses a budget of money that a reviewer's jobs could overrun.
func CheckEnforceable(budget, reservation config.Allowance) error {
	if budget.Money > 0 && reservation.Tokens > 0 && reservation.Money == 0 {
		return problem.Input("a daily budget of money cannot be enforced: nothing bounds the cost of one job").
			Hint("set budget.money and the model's prices in config.yaml")
	}
	return nil
}

// checkBudget refuses a job that could not run today even if every running job
// of its submitter were to spend nothing.
func (s *Service) checkBudget(e *entry) error {
	now, budget := s.now(), s.options.Serve.Budget(e.Submitter)
	used, err := s.store.Usage(e.Submitter, now)
	if err != nil {
		return err
	}
	if budget.Jobs > 0 && used.Jobs >= budget.Jobs {
		return overBudget(e.Submitter, "jobs")
	}
	if s.afford(e, used) == nil { // That spares a look at every running job.
		return nil
	}
	return s.afford(e, minus(used, s.held(e.Submitter, now)))
}

// afford refuses a job whose reservation does not fit on top of some usage.
func (s *Service) afford(e *entry, used config.Allowance) error {
	budget, need := s.options.Serve.Budget(e.Submitter), e.reservation
	switch {
	case budget.Tokens > 0 && need.Tokens > max(budget.Tokens-used.Tokens, 0):
		return overBudget(e.Submitter, "tokens").Hint("a job needs room for the %d tokens that it may spend", need.Tokens)
	case budget.Money > 0 && need.Money > max(budget.Money-used.Money, 0):
		return overBudget(e.Submitter, "money").Hint("a job needs room for the %g that it may spend", float64(need.Money)/1e6)
	}
	return nil
}

func overBudget(submitter, what string) *problem.Error {
	return problem.Refused("%w: %s has too little left of today's budget of %s", wire.ErrOverQuota, submitter, what).
		Hint("it is renewed at midnight UTC; the owner can raise it under serve.daily_for")
}

// held sums what a submitter's running jobs have reserved of one day.
func (s *Service) held(submitter string, day time.Time) (sum config.Allowance) {
	for _, e := range s.active {
		if e.Submitter == submitter && e.State == wire.Running && e.Started.Truncate(24*time.Hour).Equal(day.Truncate(24*time.Hour)) {
			sum = plus(sum, e.Held)
		}
	}
	return sum
}

// charge adds an amount, which may be negative, to a day's usage. A change takes
// only one charge.
func (s *Service) charge(change *queue.Change, submitter string, day time.Time, amount config.Allowance) error {
	used, err := s.store.Usage(submitter, day)
	change.SetUsage(submitter, day, plus(used, amount))
	return err
}

// cost is what a job with this outcome spent: all that it held, unless that is known.
func cost(o *Outcome, held config.Allowance) config.Allowance {
	switch {
	case o == nil || o.Report.Stored || o.Report.Attempt == 0:
		return config.Allowance{}
	case o.Report.Has(evidence.Interrupted) || len(o.Evidence) == 0:
		return held
	case o.Report.Spend != nil:
		spend := o.Report.Spend
		return config.Allowance{Tokens: spend.InputTokens + spend.OutputTokens, Money: spend.Money}
	case len(o.Report.Calls) > 0:
		return held
	}
	return config.Allowance{}
}

func plus(a, b config.Allowance) config.Allowance {
	return config.Allowance{Jobs: a.Jobs + b.Jobs, Tokens: a.Tokens + b.Tokens, Money: a.Money + b.Money}
}

func minus(a, b config.Allowance) config.Allowance {
	return config.Allowance{Jobs: a.Jobs - b.Jobs, Tokens: a.Tokens - b.Tokens, Money: a.Money - b.Money}
}
