package config

import (
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
)

// Policy returns the settings that bear on a verdict, in canonical form. It
// holds no secret and no local path.
func (s *Settings) Policy() evidence.Policy {
	policy := evidence.Policy{
		Format: evidence.PolicyFormat,
		Host:   s.Host,
		Filter: evidence.FilterPolicy{
			Rules: packets.Rules(), Include: s.Filter.Include, Exclude: s.Filter.Exclude,
			Excuse: s.Filter.Excuse, AllowSecrets: s.Filter.AllowSecrets,
		},
		Test:      s.Test.Policy(),
		Probes:    s.Require,
		Admission: s.admissionPolicy(),
		Panel:     s.Panel.policy(),
	}
	if m := s.Model; m != nil {
		policy.Model = &evidence.ModelPolicy{
			API: string(m.Upstream.API), Upstream: m.Upstream.BaseURL, Name: m.Upstream.Model,
			Gate:         evidence.Digest([]byte(m.GateRules)),
			Instructions: evidence.Digest([]byte(brief.Instructions(m.Instructions))),
			Caps: evidence.CapsPolicy{
				PerContent: m.Caps.PerContent, PerLineage: m.Caps.PerLineage, Faults: m.Caps.Faults,
				Requests: m.Budget.Requests, Bytes: m.Budget.Bytes, Tokens: m.Budget.Tokens, OutputTokens: m.Budget.OutputTokens,
				Milliseconds: m.Budget.Time.Milliseconds(), MoneyMillionths: int64(m.Budget.Money),
			},
		}
	}
	return policy
}
