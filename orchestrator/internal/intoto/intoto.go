// Package intoto writes a receipt as an in-toto Statement v1 in a DSSE envelope:
// https://github.com/in-toto/attestation/tree/main/spec/v1.
package intoto

import (
	"encoding/json"
	"time"

	"github.com/sequester/sequester/ledger/receipt"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	// predicateType changes whenever a field goes or changes its meaning.
	predicateType = "https://github.com/sequester/sequester/verdict/v1"
)

type envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     []byte      `json:"payload"`
	Signatures  []signature `json:"signatures"`
}

type signature struct {
	// KeyID stays empty. Tools derive ids in different ways, and pass over a
	// signature whose id is not the one that they would derive.
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     predicate `json:"predicate"`
}

type subject struct {
	Name   string `json:"name"`
	Digest digest `json:"digest"`
}

type digest struct {
	GitCommit string `json:"gitCommit,omitempty"`
	GitTree   string `json:"gitTree,omitempty"`
	SHA256    string `json:"sha256,omitempty"`
}

type predicate struct {
	Repo       string            `json:"repo"`
	Commit     string            `json:"commit"`
	Tree       string            `json:"tree"`
	Base       string            `json:"base,omitempty"`
	Content    string            `json:"content"`
	Packet     string            `json:"packet"`
	Policy     string            `json:"policy"`
	Evidence   string            `json:"evidence"`
	Artifact   string            `json:"artifact,omitempty"`
	Attempt    int               `json:"attempt"`
	Round      int               `json:"round"`
	Basis      receipt.Basis     `json:"basis"`
	Verdict    receipt.Verdict   `json:"verdict"`
	Authorizes bool              `json:"authorizes"`
	Time       time.Time         `json:"time"`
	Extensions map[string]string `json:"extensions,omitempty"`
	Origin     string            `json:"origin"`
	Index      uint64            `json:"index"`
	Receipt    []byte            `json:"receipt"`
}

// A Signer signs DSSE's encoding of a typed payload.
type Signer interface {
	SignDSSE(payloadType string, payload []byte) ([]byte, error)
}

// Envelope returns one line of JSON that attests to proven, which is what the
// receipt in data proves. The same receipt and key give the same bytes.
func Envelope(signer Signer, proven *receipt.Receipt, data []byte) ([]byte, error) {
	payload, err := json.Marshal(describe(proven, data))
	if err != nil {
		return nil, err
	}
	sig, err := signer.SignDSSE(payloadType, payload)
	if err != nil {
		return nil, err
	}
	line, err := json.Marshal(envelope{PayloadType: payloadType, Payload: payload, Signatures: []signature{{Sig: sig}}})
	return append(line, '\n'), err
}

func describe(proven *receipt.Receipt, data []byte) statement {
	s := proven.Statement
	subjects := []subject{{"commit", digest{GitCommit: s.Commit}}, {"tree", digest{GitTree: s.Tree}}}
	if s.Artifact != "" {
		subjects = append(subjects, subject{"artifact", digest{SHA256: s.Artifact}})
	}
	extensions := map[string]string{}
	for _, x := range s.Extensions {
		extensions[x.Name] = x.Value
	}
	return statement{Type: statementType, Subject: subjects, PredicateType: predicateType, Predicate: predicate{
		Repo: s.Repo, Commit: s.Commit, Tree: s.Tree, Base: s.Base, Content: s.Content,
		Packet: s.Packet, Policy: s.Policy, Evidence: s.Evidence, Artifact: s.Artifact,
		Attempt: s.Attempt, Round: s.Round, Basis: s.Basis, Verdict: s.Verdict, Authorizes: s.Authorizes,
		Time: s.Time.UTC(), Extensions: extensions, Origin: proven.Origin, Index: proven.Index, Receipt: data,
	}}
}
