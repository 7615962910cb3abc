package orchestrator

import (
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/forge"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// The report and the exit code come from the evidence, but others will see only the receipt.
func TestEvidenceMustAgreeWithItsSignedStatement(t *testing.T) {
	key, commit, digest := forge.LogKey("example.com/log"), strings.Repeat("c", 40), strings.Repeat("d", 64)
	e := &evidence.Evidence{
		Format: evidence.Format, Time: time.Unix(1, 0), Verdict: receipt.Approve, Authorizes: true, Attempt: 1, Round: 1,
		Candidate: evidence.Candidate{Repository: "shop", Commit: commit, Tree: commit, Content: digest}, Packet: evidence.Packet{Digest: digest},
	}
	encoded, err := e.Encode()
	if err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*receipt.Statement){
		"":           func(*receipt.Statement) {},
		"authority":  func(s *receipt.Statement) { s.Authorizes = false },
		"verdict":    func(s *receipt.Statement) { s.Verdict, s.Basis = receipt.Revise, receipt.BasisOwner },
		"commit":     func(s *receipt.Statement) { s.Commit = strings.Repeat("a", 40) },
		"base":       func(s *receipt.Statement) { s.Base = strings.Repeat("a", 40) },
		"repository": func(s *receipt.Statement) { s.Repo = digest },
	} {
		s := e.Statement(encoded)
		change(&s)
		statement, err := s.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		job := &wire.Job{Repository: "shop", Commit: commit, Result: &wire.Result{}}
		_, err = askedFor{}.check(job, key.String(), []byte(forge.Prove(string(statement), 0, 1, key).String()), encoded)
		if disagree := err != nil && strings.Contains(err.Error(), "disagree"); disagree != (name != "") || err != nil && !disagree {
			t.Errorf("%q: %v", name, err)
		}
	}
}
