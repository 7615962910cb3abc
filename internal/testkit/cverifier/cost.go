package cverifier

import (
	"debug/elf"
	"fmt"
	"slices"
	"testing"

	"github.com/sequester/sequester/internal/testkit/forge"
)

// Cost is a count on rv32imc, with its budget.
type Cost struct {
	Name, Unit    string
	Count, Budget int
}

// StackBudget is the most bytes of stack that a call may take.
const StackBudget = 6000

// Costs measures the acceptance of an image by a receipt from a log of a million
// entries. Ed25519's work varies with the signature, so each count is the
// largest over several receipts.
func (b Build) Costs(t testing.TB) []Cost {
	t.Helper()
	const samples, size, hashes = 32, 1_000_000, 20
	log, witness := forge.LogKey("sequester/0123456789abcdef0123456789abcdef"), forge.WitnessKey("witness.example.org/sequester")
	pinsFor := func(trust string) Pins {
		_, tables := ParseTrust(t, trust)
		return Pins{Trust: tables, Repo: forge.Digest("repo"), Policies: [][32]byte{forge.Digest("policy")}, Follow: true}
	}
	alone, witnessed := pinsFor(log.String()), pinsFor(fmt.Sprintf("%s\nwitness w %s\nquorum w", log, witness))

	var requests []Request
	for i := range uint64(samples) {
		statement := forge.Statement(fmt.Sprint("time ", forge.Time+i), "x-earlier unknown")
		r := forge.Prove(statement, 500_000+i, size, log)
		if len(r.Proof) != hashes {
			t.Fatalf("the proof has %d hashes", len(r.Proof))
		}
		request := Request{Operation: AcceptImage, Pins: alone, Image: forge.Digest("artifact"), File: []byte(r.String())}
		requests = append(requests, request)
		request.Pins, request.File = witnessed, []byte(r.String()+witness.Sign(r.Body))
		requests = append(requests, request)
	}

	var stack, receipt, cosignature int
	for pair := range slices.Chunk(b.QEMU(t, requests...), 2) {
		without, with := pair[0], pair[1]
		if without.Result() != "ok" || with.Result() != "ok" {
			t.Fatalf("the results are %s and %s", without.Result(), with.Result())
		}
		stack = max(stack, int(without.StackBytes), int(with.StackBytes))
		receipt = max(receipt, int(without.Instructions))
		cosignature = max(cosignature, int(with.Instructions)-int(without.Instructions))
	}
	return []Cost{
		{"flash", "bytes", b.flash(t), 48_000},
		{"stack", "bytes", stack, StackBudget},
		{"receipt from a million entries", "instructions", receipt, 3_500_000},
		{"each cosignature", "instructions", cosignature, 2_500_000},
	}
}

// Footprint opens the library as linked with all that it needs, and nothing else.
func (b Build) Footprint(t testing.TB) *elf.File {
	t.Helper()
	file, err := elf.Open(b.path(t, "rv32/footprint.elf"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func (b Build) flash(t testing.TB) (size int) {
	for _, segment := range b.Footprint(t).Progs {
		if segment.Type == elf.PT_LOAD {
			size += int(segment.Filesz)
		}
	}
	return size
}
