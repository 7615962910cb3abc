//go:build firmware

package device

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/cverifier"
	"github.com/sequester/sequester/internal/testkit/forge"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// variants changes each byte of an entry in several ways, and each of its lines.
func variants(text string) (all []string) {
	for i := range len(text) {
		all = append(all, text[:i]+text[i+1:], text[:i]+"x")
		for _, token := range []string{"0", "A", " ", "\n", "\xe9"} {
			all = append(all, text[:i]+token+text[i+1:], text[:i+1]+token+text[i+1:])
		}
	}
	lines := strings.SplitAfter(text, "\n")
	for i, line := range lines[:len(lines)-1] {
		name, _, _ := strings.Cut(line, " ")
		all = append(all, strings.Replace(text, line, line+line, 1), strings.Replace(text, line+lines[i+1], lines[i+1]+line, 1))
		for _, value := range []string{"", "none", "no", "0", "-1", "+1", "a.B-_", "a/b", strings.Repeat("9", 18), strings.Repeat("9", 19), strings.Repeat("w", 128), strings.Repeat("w", 129)} {
			all = append(all, strings.Replace(text, line, name+" "+value+"\n", 1))
		}
	}
	return all
}

// readInGo returns the result that a device owes an entry, by the auditor's reading of it.
func readInGo(text string, asked actor.Request) (result, terms string) {
	parsed, _ := entry.Parse([]byte(text))
	e, ok := parsed.(*entry.OfAuthority)
	if !ok {
		return "bad-statement", "0 0 "
	}
	p := e.Record.(actor.PermitRecord)
	terms = fmt.Sprint(e.Time, p.Expires, " ", p.Reason)
	switch {
	case p.Key != asked.Key:
		return "wrong-device", "0 0 "
	case p.Nonce != asked.NonceDigest():
		return "wrong-nonce", "0 0 "
	case p.Request != asked.Digest():
		return "wrong-request", "0 0 "
	case !p.Allowed:
		return "denied", terms
	case p.Expires <= e.Time:
		return "expired", terms
	}
	return "ok", terms
}

func TestFirmwareReadsPermitsAsGoDoes(t *testing.T) {
	c := cverifier.Build("../../../firmware/build").Start(t, "sanitized")
	log, question := forge.LogKey("log.example"), cverifier.SomeQuestion().Asked()
	_, trust := cverifier.ParseTrust(t, log.String())
	asked := question.Request()
	written := entry.Marshal(&entry.OfAuthority{Head: entry.Head{Time: 1000}, Record: actor.PermitRecord{
		Key: asked.Key, Request: asked.Digest(), Nonce: asked.NonceDigest(), Allowed: true, Reason: actor.WithinDailyCap, Expires: 1030,
	}})

	seen := map[string]int{}
	for _, text := range append(variants(string(written)), string(written)) {
		answer := c.Call(t, cverifier.Request{
			Operation: cverifier.PermitAccept, Pins: cverifier.Pins{Trust: trust}, Permit: question, File: []byte(forge.Prove(text, 0, 1, log).String()),
		})
		got := fmt.Sprint(answer.Permit.Time, answer.Permit.Expires, " ", answer.Permit.Reason())
		if result, terms := readInGo(text, asked); answer.Result() != result || got != terms {
			t.Fatalf("C reads %s %q, and Go %s %q, in\n%q", answer.Result(), got, result, terms, text)
		}
		seen[answer.Result()]++
	}
	if len(seen) != 7 {
		t.Errorf("only these results were reached: %v", seen)
	}
}
