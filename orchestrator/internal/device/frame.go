// Package device is the host's side of a device that checks receipts: the C
// header of what it pins, and the serial protocol that docs/devices.md specifies.
package device

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

const (
	protocol = "sequester/1"
	// These count the bytes between a frame's first one and its line ending.
	maxRequest = 64 << 10
	maxAnswer  = 8 << 10
)

// Message is something that a device can be sent.
type Message interface {
	frame(id string) ([]byte, error)
	// takes reports whether an outcome is one that this message can have.
	takes(Outcome) bool
}

// Request asks whether a receipt authorizes an image or, with no receipt, only
// for the device's state.
type Request struct {
	Receipt     []byte
	Artifact    string // the image's SHA-256 in hex; without it the device remembers nothing
	Consistency []byte
}

// Outcome is the first word of an answer.
type Outcome string

// The outcomes.
const (
	Ready    Outcome = "ready"
	Accepted Outcome = "accepted"
	Refused  Outcome = "refused"
	Signed   Outcome = "signed"
	failed   Outcome = "error"
)

// Answer is what a device said. Its strings hold only letters, digits and - _ .
type Answer struct {
	Outcome   Outcome
	Reason    string
	Installed *uint64 // the index of the installed image's entry
	Followed  *uint64 // the size of the followed checkpoint

	// These are the permit program's.
	Message  []byte  // what it signed, for the authority; untrusted
	Decision string  // the authority's reason, from a permit that the device verified
	Entry    *uint64 // that permit's index
	Key      string
	Acts     *uint64 // how often it has acted since its reset
}

func (r Request) frame(id string) ([]byte, error) {
	words := "status"
	if r.Receipt != nil {
		words = fmt.Sprintf("check receipt=%x", r.Receipt)
	}
	if r.Artifact != "" {
		words += " artifact=" + r.Artifact
	}
	if r.Consistency != nil {
		words += fmt.Sprintf(" consistency=%x", r.Consistency)
	}
	return seal(id, words)
}

func seal(id, words string) ([]byte, error) {
	body := fmt.Appendf(nil, "%s %s %s", protocol, id, words)
	body = append(body, checksum(body)...)
	if len(body) > maxRequest {
		return nil, problem.Input("the files have about %d bytes, too many for the serial protocol", len(words)/2).
			Hint("a receipt and its consistency file must be under 32,000 bytes together")
	}
	return fmt.Appendf(nil, ">%s\n", body), nil
}

func (r Request) takes(outcome Outcome) bool {
	if r.Receipt == nil {
		return outcome == Ready
	}
	return outcome == Accepted || outcome == Refused
}

func checksum(body []byte) []byte { return fmt.Appendf(nil, " %08x", crc32.ChecksumIEEE(body)) }

// answerScanner finds the answers to one request among whatever else a port
// delivers, in bounded memory.
type answerScanner struct {
	id      string
	line    []byte
	started bool
}

func (s *answerScanner) feed(b byte) (Answer, bool) {
	switch {
	case b == '<':
		s.started, s.line = true, s.line[:0]
	case !s.started:
	case b == '\r' || b == '\n':
		s.started = false
		return parseAnswer(s.line, s.id)
	case len(s.line) == maxAnswer:
		s.started = false
	default:
		s.line = append(s.line, b)
	}
	return Answer{}, false
}

func parseAnswer(line []byte, id string) (Answer, bool) {
	end := bytes.LastIndexByte(line, ' ')
	if end < 0 || !bytes.Equal(line[end:], checksum(line[:end])) {
		return Answer{}, false
	}
	words := strings.Split(string(line[:end]), " ")
	if len(words) < 3 || words[0] != protocol || words[1] != id || !isWord(words[2]) {
		return Answer{}, false
	}
	answer := Answer{Outcome: Outcome(words[2])}
	for _, field := range words[3:] {
		ok := true // A later device may say more.
		switch name, value, _ := strings.Cut(field, "="); name {
		case "reason":
			answer.Reason, ok = value, isWord(value)
		case "installed":
			answer.Installed, ok = parseNumber(value)
		case "followed":
			answer.Followed, ok = parseNumber(value)
		case "message":
			answer.Message, ok = parseHex(value)
		case "decision":
			answer.Decision, ok = value, isDecision(value)
		case "entry":
			answer.Entry, ok = parseNumber(value)
		case "key":
			answer.Key, ok = value, len(value) == 64 && strings.Trim(value, "0123456789abcdef") == ""
		case "acts":
			answer.Acts, ok = parseNumber(value)
		}
		if !ok {
			return Answer{}, false
		}
	}
	return answer, true
}

func isWord(s string) bool {
	return s != "" && len(s) <= 40 && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func isDecision(s string) bool {
	return s != "" && len(s) <= 128 && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func parseHex(s string) ([]byte, bool) {
	data, err := hex.DecodeString(s)
	return data, err == nil
}

func parseNumber(s string) (*uint64, bool) {
	n, err := strconv.ParseUint(s, 10, 64)
	return &n, err == nil
}
