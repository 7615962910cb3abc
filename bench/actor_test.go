package bench

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/ledger"
)

// BenchmarkPermissionCheck times the MCP tool on the real daemon's socket, from the request
// until the answer, which comes once its entry is durable. The peer is such an entry alone.
func BenchmarkPermissionCheck(b *testing.B) {
	d := startDaemon(b, b.TempDir(), "authority: {spending: [{scope: payments, tools: [pay]}]}\n")
	defer d.stop()
	log := openLedger(b, b.TempDir())
	defer closeLedger(b, log)
	bareAppend := func() time.Duration {
		start := time.Now()
		_, err := log.Append(ledger.Batch{Entries: [][]byte{randomLedgerEntry()}})
		mustPass(b, err)
		return time.Since(start)
	}

	for _, grants := range []int{4, 10_000} {
		agent := d.agentWith(grants)
		took := medians(2001,
			checks(b, agent, `{"scope":"pattern0_read","params":{"path":"notes.md"}}`, actor.Granted),
			checks(b, agent, `{"scope":"pay","params":{"amount":"0.25","currency":"USD"}}`, actor.WithinDailyCap),
			bareAppend)
		for i, kind := range []string{"plain", "spending"} {
			row(fmt.Sprintf("permission_check, %s, %s grants; a synced append", kind, exact(grants)), milliseconds(took[i]), milliseconds(took[2]), " ms", took[i].Seconds()*1000, 2)
		}
	}
}

// agentWith pairs an agent that may pay. Half of its other grants are patterns.
func (d *daemon) agentWith(grants int) *actorclient.Client {
	grant := []string{"--daily-cap", "1000000 USD", "tool:pay", "spend:payments"}
	for i := range grants/2 - 1 {
		grant = append(grant, fmt.Sprintf("tool:exact%d", i), fmt.Sprintf("tool:pattern%d_*", i))
	}
	agent := d.pair(fmt.Sprint("agent", grants), grant...)
	if self, err := agent.WhoAmI(d.b.Context()); err != nil || len(self.Grants) != grants {
		d.b.Fatalf("%d grants, %v", len(self.Grants), err)
	}
	return agent
}

// pair makes an agent, and passes the rest to `sequester grant`.
func (d *daemon) pair(name string, grant ...string) *actorclient.Client {
	b := d.b
	identity, err := actorclient.New(name)
	mustPass(b, err)
	identity.Socket = filepath.Join(d.state, "actors.sock")
	agent, err := identity.Client()
	mustPass(b, err)
	pairing, err := agent.Pair(b.Context())
	mustPass(b, err)
	owner := []string{"env", "SEQUESTER_HOME=" + d.state, *sequester}
	run(b, d.state, append(owner, "actors", "approve", pairing.Code)...)
	run(b, d.state, slices.Concat(owner, []string{"grant", name}, grant)...)
	return agent
}

func checks(b *testing.B, agent *actorclient.Client, arguments string, want actor.Reason) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		result, _, err := agent.CallTool(b.Context(), "permission_check", []byte(arguments))
		took := time.Since(start)
		var decision actor.Decision
		if err != nil || json.Unmarshal(result, &decision) != nil || decision.Reason != want {
			b.Fatalf("%s, %v", result, err)
		}
		return took
	}
}
