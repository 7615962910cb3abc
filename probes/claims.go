package probes

import (
	"context"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/claim"
)

// These speak in internal types, and so serve only the orchestrator.
type (
	// Claims are what a bot's declaration promises about its sandbox.
	Claims claim.Set
	// Place is a file or folder that is private.
	Place = claim.Place
	// Server is a port of the machine's loopback.
	Server = claim.Server
	// Secret is a credential to look for.
	Secret = claim.Secret
)

// Run probes the claims from inside. The door and the ports must be served, and no
// agent may have run yet. A name has one Result for each path, place or port, whose
// Detail may hold the machine's paths. An error means that the probes could not run.
func (c *Claims) Run(ctx context.Context, sandbox *isolation.Sandbox) ([]Result, error) {
	return runClaims(ctx, claim.Set(*c), sandbox)
}

// Admit is AdmitClaims, and also wants an answer on each path and port of c, and a
// pass on its secrets if any can be looked for.
func (c *Claims) Admit(results []Result) error {
	required := requiredClaims(results)
	if slices.ContainsFunc(c.Secrets, func(s Secret) bool { return s.In != nil }) {
		required = append(required, claim.Secrets)
	}
	reasons := unproven(results, required)
	for _, want := range []struct {
		name  string
		count int
	}{{claim.Path, len(c.Paths)}, {claim.Port, len(c.Ports)}, {claim.ForeignPort, len(c.Foreign)}} {
		if len(named(results, want.name)) < want.count {
			reasons = append(reasons, want.name+" did not run for each that is declared")
		}
	}
	return refuseClaims(reasons)
}

// AdmitClaims returns nil if no claim failed, and those that every bot makes are
// there and passed. It reads only names and outcomes, so an auditor can repeat it.
//
// A port may be VACUOUS. A declared one then has no server yet, which widens nothing.
// A foreign one was refused with nobody listening, and unlisted-port shows the same
// refusal against a live listener.
func AdmitClaims(results []Result) error {
	return refuseClaims(unproven(results, requiredClaims(results)))
}

func requiredClaims(results []Result) []string {
	required := []string{claim.WorkFolder, claim.Runtime, claim.Private, claim.UnlistedPort, claim.UnlistedHost}
	for _, ifRun := range []string{claim.Path, claim.Secrets} {
		if len(named(results, ifRun)) > 0 {
			required = append(required, ifRun)
		}
	}
	return required
}

func refuseClaims(reasons []string) error {
	if len(reasons) == 0 {
		return nil
	}
	return problem.Refused("the bot's boundary is not proven: %s", strings.Join(reasons, "; ")).
		Hint("mend the declaration, or the file or port that is named; `sequester bot verify` repeats the probes")
}
