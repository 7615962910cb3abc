//go:build firmware

// Package firmware_test tests the C verifier. Run it with `make test-firmware`.
package firmware_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/cverifier"
	"github.com/sequester/sequester/internal/testkit/forge"
	"github.com/sequester/sequester/ledger/receipt"
)

const (
	build     = cverifier.Build("../build")
	vectorDir = "../../ledger/receipt/testdata/vectors"
)

// everywhere returns the answers of the RISC-V build, which each host build must repeat.
func everywhere(t *testing.T, requests ...cverifier.Request) []cverifier.Answer {
	t.Helper()
	answers := build.QEMU(t, requests...)
	for _, name := range []string{"gcc", "clang", "sanitized"} {
		host := build.Start(t, name)
		for i, want := range answers {
			if want.StackBytes > cverifier.StackBudget {
				t.Errorf("request %d took %d bytes of stack", i, want.StackBytes)
			}
			want.Instructions, want.StackBytes = 0, 0
			if got := host.Call(t, requests[i]); got != want {
				t.Errorf("request %d: %s answers %s, and QEMU %s\n%+v\n%+v", i, name, got.Result(), want.Result(), got, want)
			}
		}
	}
	return answers
}

// A question is a request that Go can answer too.
type question struct {
	cverifier.Request
	trust *receipt.Trust
}

func newQuestion(t testing.TB, trust string, file []byte) question {
	parsed, tables := cverifier.ParseTrust(t, trust)
	return question{cverifier.Request{Pins: cverifier.Pins{Trust: tables}, File: file}, parsed}
}

func vectorQuestion(t testing.TB, v forge.Loaded) question {
	q := newQuestion(t, v.TrustText, v.Data)
	if v.Kind == forge.KindConsistency {
		q.Operation = cverifier.VerifyConsistency
	}
	if v.Old != nil {
		log := slices.IndexFunc(q.Pins.Logs, func(l cverifier.Log) bool { return l.Origin == v.Old.Origin })
		q.Old = &cverifier.Checkpoint{Log: uint64(log), Size: v.Old.Size, Root: v.OldRoot}
	}
	return q
}

// proof is all that a verifier reports of a good file.
type proof struct {
	Head      forge.Head
	Cosigners []string
	Index     uint64
	Statement receipt.Statement
}

func (q question) askGo() (p proof, err error) {
	var checkpoint *receipt.Checkpoint
	if q.Operation == cverifier.Verify {
		var r *receipt.Receipt
		if r, err = q.trust.Verify(q.File); err == nil {
			p.Index, p.Statement, checkpoint = r.Index, r.Statement, r.Checkpoint
			p.Statement.Extensions = nil
		}
	} else {
		var old *receipt.Checkpoint
		if q.Old != nil {
			old = &receipt.Checkpoint{Origin: q.Pins.Logs[q.Old.Log].Origin, Size: q.Old.Size, Root: q.Old.Root}
		}
		checkpoint, err = q.trust.Follow(old, q.File)
	}
	if err != nil {
		return proof{}, err
	}
	p.Head = *forge.NewHead(checkpoint.Origin, checkpoint.Size, checkpoint.Root)
	for _, c := range checkpoint.Cosignatures {
		p.Cosigners = append(p.Cosigners, c.Witness)
	}
	return p, nil
}

func (q question) read(a cverifier.Answer) proof {
	p := proof{Head: *forge.NewHead(q.Pins.Logs[a.Log].Origin, a.Size, a.Root), Index: a.Index}
	for i, w := range q.trust.Witnesses() {
		if a.Cosigners&(1<<i) != 0 {
			p.Cosigners = append(p.Cosigners, w.Name)
		}
	}
	if q.Operation != cverifier.Verify {
		return p
	}
	spell := func(digest [32]byte, size uint32) string { return hex.EncodeToString(digest[:size]) }
	p.Statement = receipt.Statement{
		Repo: spell(a.Repo, 32), Commit: spell(a.Commit, a.IDSize), Tree: spell(a.Tree, a.IDSize), Base: spell(a.Base, a.IDSize*a.HasBase),
		Content: spell(a.Content, 32), Packet: spell(a.Packet, 32), Policy: spell(a.Policy, 32), Evidence: spell(a.Evidence, 32),
		Artifact: spell(a.Artifact, 32*a.HasArtifact), Attempt: int(a.Attempt), Round: int(a.Round),
		Basis:      []receipt.Basis{1: receipt.BasisModel, receipt.BasisPanel, receipt.BasisOwner, receipt.BasisNone}[a.Basis],
		Verdict:    []receipt.Verdict{1: receipt.Approve, receipt.Revise, receipt.Reject, receipt.Incomplete, receipt.Checked}[a.Verdict],
		Authorizes: a.Authorizes == 1, Time: time.Unix(int64(a.Time), 0).UTC(),
	}
	return p
}

// disagreement compares an answer of C's with Go's, field by field.
func (q question) disagreement(a cverifier.Answer) error {
	want, err := q.askGo()
	switch accepted := a.Result() == "ok"; {
	case accepted && err != nil:
		return fmt.Errorf("only C accepts it: %w", err)
	case !accepted && err == nil:
		return fmt.Errorf("only Go accepts it: %s", a.Result())
	case accepted && !reflect.DeepEqual(q.read(a), want):
		return fmt.Errorf("the fields are %+v in C, and %+v in Go", q.read(a), want)
	}
	return nil
}

func TestGoHostAndQEMUAgreeOnThePublishedVectors(t *testing.T) {
	vectors := forge.Load(t, vectorDir)
	var requests []cverifier.Request
	for _, v := range vectors {
		requests = append(requests, vectorQuestion(t, v).Request)
	}
	for i, answer := range everywhere(t, requests...) {
		v := vectors[i]
		if answer.Result() != v.Result {
			t.Errorf("%s (%s): got %s, want %s", v.File, v.Reason, answer.Result(), v.Result)
		}
		if err := vectorQuestion(t, v).disagreement(answer); err != nil {
			t.Errorf("%s: %v", v.File, err)
		}
	}
}

func TestEveryResultIsExpectedByATest(t *testing.T) {
	expected := map[string]bool{"unset": true} // The runner aborts on it.
	for _, v := range forge.Load(t, vectorDir) {
		expected[v.Result] = true
	}
	for _, c := range deviceCases(t) {
		expected[c.want] = true
	}
	for _, c := range permitCases(t) {
		expected[c.want] = true
	}
	header, err := os.ReadFile("../include/sequester.h")
	if err != nil {
		t.Fatal(err)
	}
	results, _, _ := strings.Cut(string(header), "} sequester_result;")
	for _, match := range regexp.MustCompile(`SEQUESTER_(\w+) = `).FindAllStringSubmatch(results, -1) {
		name := strings.ReplaceAll(strings.ToLower(match[1]), "_", "-")
		if !expected[name] {
			t.Errorf("no test expects %s", name)
		}
		delete(expected, name)
	}
	if len(expected) > 0 {
		t.Errorf("the header lacks %v", expected)
	}
}
