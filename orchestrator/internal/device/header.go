package device

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
)

// maxNameBytes is SEQUESTER_MAX_NAME_SIZE in firmware/include/sequester.h.
const maxNameBytes = 255

// The kinds of verifier key that a device can check. A witness's may be of either.
const (
	ed25519Key     = 0x01
	cosignatureKey = 0x04
)

// Pins is what a device demands of a receipt.
type Pins struct {
	Trust *receipt.Trust
	// These are for updates, which a device without Policies does not take.
	Repo     [32]byte
	Policies [][32]byte
	Follow   bool
	// Permits makes it take permits, and WaiveQuorum takes those without cosignatures.
	Permits, WaiveQuorum bool
}

// Header returns C that defines sequester_pinned, sequester_pinned_permits or both.
// Names from the trust file appear in it only as escaped strings, never in a comment.
func (p Pins) Header() ([]byte, error) {
	logs, err := logRows(p.Trust.Logs())
	if err != nil {
		return nil, err
	}
	witnesses, err := witnessRows(p.Trust.Witnesses())
	if err != nil {
		return nil, err
	}
	groups, quorum := groupRows(p.Trust)
	if err := p.checkPermits(); err != nil {
		return nil, err
	}

	var h header
	h.WriteString(`/* Written by "sequester device header". To change it, run that again. */
#ifndef SEQUESTER_PINS_H
#define SEQUESTER_PINS_H

#include "sequester.h"
`)
	if p.Permits {
		h.WriteString("#include \"sequester_permit.h\"\n")
	}
	h.WriteString("\n")
	trust := fmt.Sprintf(`{
        .logs = %s, .log_count = %d,
        .witnesses = %s, .witness_count = %d,
        .groups = %s, .group_count = %d,
        .quorum = %s,
    }`, h.table("sequester_log", "logs", "", logs), len(logs), h.table("sequester_witness", "witnesses", "", witnesses), len(witnesses),
		h.table("sequester_group", "groups", "", groups), len(groups), quorum)
	if len(p.Policies) > 0 {
		p.writeUpdatePins(&h, trust)
	}
	if p.Permits {
		fmt.Fprintf(&h, `static const sequester_permit_pins sequester_pinned_permits = {
    .trust = %s,
    .waive_quorum = %t,
};

`, trust, p.WaiveQuorum)
	}
	h.WriteString("#endif\n")
	return []byte(h.String()), nil
}

func (p Pins) writeUpdatePins(h *header, trust string) {
	var policies []string
	for _, policy := range p.Policies {
		policies = append(policies, cBytes(policy[:]))
	}
	policyTable := h.table("uint8_t", "policies", "[SEQUESTER_HASH_SIZE]", policies)
	fmt.Fprintf(h, `static const sequester_pins sequester_pinned = {
    .trust = %s,
    .repo = %s,
    .policies = %s, .policy_count = %d,
    .allow_owner = false,
    .follow = %t,
};

`, trust, cBytes(p.Repo[:]), policyTable, len(policies), p.Follow)
}

// checkPermits refuses pins under which a device would never act.
func (p Pins) checkPermits() error {
	switch {
	case !p.Permits:
	case !slices.ContainsFunc(p.Trust.Logs(), func(log receipt.Log) bool { return log.Standing == receipt.Active }):
		return problem.Input("no log is active, so the device would take no permit").Hint("add the key of the log in use")
	case p.Trust.Quorum() != "" && !p.WaiveQuorum:
		return problem.Input("the trust file has a quorum, and a permit is issued before any witness has seen it").
			Hint("pass --unwitnessed-permits to take permits on the ledger's signature alone; updates still need the quorum")
	}
	return nil
}

type header struct{ strings.Builder }

// table writes an array and returns the expression for it. C has no empty array.
func (h *header) table(element, name, dimension string, rows []string) string {
	if len(rows) == 0 {
		return "NULL"
	}
	name = "sequester_pinned_" + name
	fmt.Fprintf(h, "static const %s %s[]%s = {\n    %s,\n};\n\n", element, name, dimension, strings.Join(rows, ",\n    "))
	return name
}

// logRows puts the active logs last, as a device takes an entry of a later log
// for the newer one. A distrusted log authorizes nothing but keeps its row: a
// device whose image came from it could otherwise never be updated again.
func logRows(logs []receipt.Log) ([]string, error) {
	statuses := map[receipt.Standing]string{receipt.Active: "ACTIVE", receipt.Retired: "RETIRED", receipt.Distrusted: "DISTRUSTED"}
	if !slices.ContainsFunc(logs, func(log receipt.Log) bool { return log.Standing != receipt.Distrusted }) {
		return nil, problem.Input("every log is distrusted, so the device would accept nothing").Hint("add the key of the log in use")
	}
	var past, active []string
	for _, log := range logs {
		key, err := cKey("log", log.Key)
		if err != nil {
			return nil, err
		}
		row := fmt.Sprintf("{.origin = %s,\n     .status = SEQUESTER_LOG_%s, .retired_size = UINT64_C(%d)}", key, statuses[log.Standing], log.Size)
		if log.Standing == receipt.Active {
			active = append(active, row)
		} else {
			past = append(past, row)
		}
	}
	return append(past, active...), nil
}

func witnessRows(witnesses []receipt.Witness) ([]string, error) {
	var rows []string
	for _, witness := range witnesses {
		key, err := cKey("witness", witness.Key)
		if err != nil {
			return nil, err
		}
		rows = append(rows, "{.name = "+key+"}")
	}
	return rows, nil
}

// members has a bit for each witness and each group. A trust file has at most 32
// of either.
type members struct{ witnesses, groups uint32 }

func (m members) group(threshold int) string {
	return fmt.Sprintf("{.threshold = %d, .witnesses = %#x, .groups = %#x}", threshold, m.witnesses, m.groups)
}

func groupRows(trust *receipt.Trust) (rows []string, quorum string) {
	named := map[string]members{}
	for i, witness := range trust.Witnesses() {
		named[witness.Name] = members{witnesses: 1 << i}
	}
	for i, group := range trust.Groups() {
		var all members
		for _, name := range group.Members {
			all.witnesses |= named[name].witnesses
			all.groups |= named[name].groups
		}
		rows = append(rows, all.group(group.Threshold))
		named[group.Name] = members{groups: 1 << i}
	}
	if trust.Quorum() == "" {
		return rows, members{}.group(0)
	}
	return rows, named[trust.Quorum()].group(1)
}

// cKey returns the name in a verifier key, followed by the field .key.
func cKey(role, vkey string) (string, error) {
	name, rest, _ := strings.Cut(vkey, "+")
	_, encoded, _ := strings.Cut(rest, "+")
	key, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case len(name) > maxNameBytes:
		return "", problem.Input("a device cannot pin the %s %.40q..., whose name is over %d bytes", role, name, maxNameBytes).
			Hint("give it a trust file without that %s", role)
	case err != nil || len(key) != 1+ed25519.PublicKeySize || key[0] != ed25519Key && key[0] != cosignatureKey:
		return "", problem.Input("a device cannot check the %s %q, whose key is not Ed25519", role, name).
			Hint("give it a trust file without that %s", role)
	}
	return cString(name) + ",\n     .key = " + cBytes(key[1:]), nil
}

// cString uses octal escapes, which end after three digits whatever follows.
// Escaping "?" rules out trigraphs.
func cString(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./-_:"
	quoted := []byte{'"'}
	for _, b := range []byte(s) {
		if strings.IndexByte(plain, b) >= 0 {
			quoted = append(quoted, b)
		} else {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		}
	}
	return string(append(quoted, '"'))
}

func cBytes(data []byte) string {
	var lines []string
	for row := range slices.Chunk(data, 16) {
		lines = append(lines, strings.ReplaceAll(fmt.Sprintf("% #x", row), " ", ", "))
	}
	return "{\n        " + strings.Join(lines, ",\n        ") + "}"
}
