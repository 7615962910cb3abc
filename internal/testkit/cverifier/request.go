// Package cverifier drives builds of the C verifier, through the program in
// firmware/test/runner.
package cverifier

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
)

// Operation is a function of sequester.h or sequester_permit.h.
type Operation uint64

// The operations.
const (
	Verify Operation = iota
	VerifyConsistency
	AcceptImage
	Follow
	PermitPair
	PermitAsk
	PermitAccept
)

// Misuse is a mistake in a call's arguments.
type Misuse uint64

// The mistakes.
const (
	NullPins Misuse = iota + 1
	NullState
	NullFile
	NullImage
	NullOutput
	NullLogs
	NullWitnesses
	NullGroups
	NullPolicies
	ImageInOutput // the image's digest is the output's own artifact field
	NullIdentity
	DamagedIdentity
	NullScope
)

// Request is one call.
type Request struct {
	Operation Operation
	Misuse    Misuse
	Pins      Pins
	State     *State // nil for sequester_state_init
	Old       *Checkpoint
	Image     [32]byte
	File      []byte
	Permit    PermitCall
}

// Pins is sequester_pins.
type Pins struct {
	Trust
	Repo               [32]byte
	Policies           [][32]byte
	AllowOwner, Follow bool
}

// Trust is sequester_trust.
type Trust struct {
	Logs      []Log
	Witnesses []Witness
	Groups    []Group
	Quorum    Group
}

// Log is sequester_log.
type Log struct {
	Origin              string
	Key                 [32]byte
	Status, RetiredSize uint64
}

// Witness is sequester_witness.
type Witness struct {
	Name string
	Key  [32]byte
}

// Group is sequester_group.
type Group struct{ Threshold, Witnesses, Groups uint32 }

// State is sequester_state, byte for byte.
type State struct {
	Version                                 uint32
	HasInstalled, HasFollowed               uint16
	InstalledIndex, FollowedSize            uint64
	InstalledLog, FollowedLog, FollowedRoot [32]byte
}

// Checkpoint is what sequester_verify_consistency reads of a sequester_checkpoint.
type Checkpoint struct {
	Log, Size uint64
	Root      [32]byte
}

// ParseTrust returns a trust file for both verifiers.
func ParseTrust(t testing.TB, text string) (*receipt.Trust, Trust) {
	t.Helper()
	parsed, err := receipt.ParseTrust(text)
	if err != nil {
		t.Fatal(err)
	}
	split := func(vkey string) (string, [32]byte) {
		parts := strings.SplitN(vkey, "+", 3)
		typed, err := base64.StdEncoding.DecodeString(parts[2])
		if err != nil || len(typed) != 33 {
			t.Fatalf("%s is not an Ed25519 key", parts[0])
		}
		return parts[0], [32]byte(typed[1:])
	}

	var tables Trust
	for _, log := range parsed.Logs() {
		origin, key := split(log.Key)
		status := slices.Index([]receipt.Standing{receipt.Active, receipt.Retired, receipt.Distrusted}, log.Standing) + 1
		tables.Logs = append(tables.Logs, Log{origin, key, uint64(status), log.Size})
	}
	alone := map[string]Group{} // the group whose one member has this name
	for i, witness := range parsed.Witnesses() {
		name, key := split(witness.Key)
		tables.Witnesses = append(tables.Witnesses, Witness{name, key})
		alone[witness.Name] = Group{Threshold: 1, Witnesses: 1 << i}
	}
	for i, group := range parsed.Groups() {
		row := Group{Threshold: uint32(group.Threshold)}
		for _, member := range group.Members {
			row.Witnesses |= alone[member].Witnesses
			row.Groups |= alone[member].Groups
		}
		tables.Groups = append(tables.Groups, row)
		alone[group.Name] = Group{Threshold: 1, Groups: 1 << i}
	}
	tables.Quorum = alone[parsed.Quorum()]
	return parsed, tables
}

// Marshal returns what take_call in runner.c reads.
func (r Request) Marshal() []byte {
	var e encoder
	e.put(r.Operation, r.Misuse, len(r.Pins.Logs))
	for _, log := range r.Pins.Logs {
		e.put(len(log.Origin), []byte(log.Origin), log.Key, log.Status, log.RetiredSize)
	}
	e.put(len(r.Pins.Witnesses))
	for _, witness := range r.Pins.Witnesses {
		e.put(len(witness.Name), []byte(witness.Name), witness.Key)
	}
	e.put(len(r.Pins.Groups), r.Pins.Groups, r.Pins.Quorum)
	e.put(r.Pins.Repo, len(r.Pins.Policies), r.Pins.Policies, r.Pins.AllowOwner, r.Pins.Follow)
	e.put(r.State != nil, orZero(r.State), r.Old != nil, orZero(r.Old), r.Image, len(r.File), r.File)
	p := r.Permit
	e.put(p.Seed, p.Nonce, len(p.Scope), []byte(p.Scope), len(p.Params), []byte(p.Params))
	e.put(p.Capacity, p.WaiveQuorum, p.Pending, p.MonotonicMS, p.UnixSeconds)
	return e.Bytes()
}

type encoder struct{ bytes.Buffer }

// put writes values of a fixed size, and an int or a bool as 64 bits.
func (e *encoder) put(values ...any) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			value = uint64(v)
		case bool:
			value = [8]bool{v}
		}
		if err := binary.Write(e, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
