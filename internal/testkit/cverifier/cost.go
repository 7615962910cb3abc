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
	return append([]Cost{
		{"flash", "bytes", flash(b.Footprint(t, ForUpdates)), 48_000},
		{"stack", "bytes", stack, StackBudget},
		{"receipt from a million entries", "instructions", receipt, 3_500_000},
		{"each cosignature", "instructions", cosignature, 2_500_000},
	}, b.permitCosts(t, log, alone)...)
}

// permitCosts measures asking for a permit, and accepting it from a log of a million entries.
func (b Build) permitCosts(t testing.TB, log forge.Key, pins Pins) []Cost {
	var requests []Request
	for i := range uint64(16) {
		question := SomeQuestion()
		question.Nonce = forge.Digest(fmt.Sprint(i))
		file := []byte(forge.Prove(question.Permit(), 500_000+i, 1_000_000, log).String())
		requests = append(requests, Request{Operation: PermitAsk, Permit: question}, Request{Operation: PermitAccept, Pins: pins, Permit: question.Asked(), File: file})
	}
	var stack, ask, accept int
	for pair := range slices.Chunk(b.QEMU(t, requests...), 2) {
		asked, accepted := pair[0], pair[1]
		if asked.Result() != "ok" || accepted.Result() != "ok" {
			t.Fatalf("the results are %s and %s", asked.Result(), accepted.Result())
		}
		stack = max(stack, int(asked.StackBytes), int(accepted.StackBytes))
		ask, accept = max(ask, int(asked.Instructions)), max(accept, int(accepted.Instructions))
	}
	return []Cost{
		{"flash for permits", "bytes", flash(b.Footprint(t, ForPermits)), 96_000},
		{"stack for permits", "bytes", stack, StackBudget},
		{"signing a request", "instructions", ask, 2_000_000},
		{"permit from a million entries", "instructions", accept, 3_500_000},
	}
}

// Part is the functions of one header.
type Part string

// The parts.
const (
	ForUpdates Part = "rv32/footprint.elf"
	ForPermits Part = "rv32/permit-footprint.elf"
)

// Footprint opens a part of the library as linked with all that it needs, and nothing else.
func (b Build) Footprint(t testing.TB, part Part) *elf.File {
	t.Helper()
	file, err := elf.Open(b.path(t, string(part)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func flash(linked *elf.File) (size int) {
	for _, segment := range linked.Progs {
		if segment.Type == elf.PT_LOAD {
			size += int(segment.Filesz)
		}
	}
	return size
}
