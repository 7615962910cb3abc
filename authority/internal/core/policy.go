package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/authority/internal/rules"
	"github.com/sequester/sequester/internal/actor"
)

// policy is the owner's, ready for use.
type policy struct {
	*actor.Policy
	rules *rules.Rules
	// digest is keyed, since a policy is short enough to guess.
	digest string
}

// CheckRules says what is wrong with the text of the owner's rules.
func CheckRules(text string) error {
	_, err := rules.Parse(text)
	return err
}

func (a *Authority) policy() (*policy, error) {
	source, err := a.options.Policy()
	if err != nil {
		return nil, err
	}
	if p := a.compiled.Load(); p != nil && p.Policy == source {
		return p, nil
	}
	p := &policy{Policy: source}
	if p.rules, err = rules.Parse(source.Rules); err != nil {
		return nil, err
	}
	p.digest = a.options.Vault.Name("policy", p.zone().String(), fmt.Sprintf("%+v", source.Spending), source.Rules, p.holdTimeout().String())
	a.compiled.Store(p)
	return p, nil
}

func (p *policy) zone() *time.Location { return cmp.Or(p.Zone, time.Local) }

func (p *policy) day(t time.Time) string { return t.In(p.zone()).Format(time.DateOnly) }

func (p *policy) holdTimeout() time.Duration {
	return min(cmp.Or(p.HoldTimeout, actor.DefaultHold), actor.MaxHold)
}

// spending says whether a call in scope spends, and where its amount is.
func (p *policy) spending(scope actor.Scope) (actor.Spending, bool) {
	if scope.Area() == actor.Spend {
		return actor.Spending{Scope: scope, AmountAt: "amount", CurrencyAt: "currency"}, true
	}
	for _, rule := range p.Spending {
		if slices.ContainsFunc(rule.Tools, func(tool actor.Scope) bool { return tool.Covers(scope) }) {
			return rule, true
		}
	}
	return actor.Spending{}, false
}
