package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	intoto "github.com/in-toto/attestation/go/v1"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"
	"google.golang.org/protobuf/encoding/protojson"
)

// openEnvelope reads an attestation with DSSE's and in-toto's own libraries.
func (w *world) openEnvelope(text, keyPEM string) (*intoto.Statement, error) {
	w.Helper()
	key, err := signerverifier.LoadKey([]byte(keyPEM))
	w.must(err)
	public, err := signerverifier.NewED25519SignerVerifierFromSSLibKey(key)
	w.must(err)
	verifier, err := dsse.NewEnvelopeVerifier(public)
	w.must(err)
	var envelope dsse.Envelope
	w.must(json.Unmarshal([]byte(text), &envelope))
	if _, err := verifier.Verify(w.Context(), &envelope); err != nil {
		return nil, err
	}
	if envelope.PayloadType != "application/vnd.in-toto+json" {
		w.Errorf("the payload's type is %q", envelope.PayloadType)
	}
	payload, err := envelope.DecodeB64Payload()
	w.must(err)
	var statement intoto.Statement
	w.must(protojson.Unmarshal(payload, &statement))
	return &statement, statement.Validate()
}

func TestAttestationIsReadByOutsideLibraries(t *testing.T) {
	w := newWorld(t)
	o, build := w.authorizes(), w.newFile("image")
	w.run(0, "release", o.Receipt, "--artifact", build)
	key := w.run(0, "ledger", "key", "--pem")
	subjects := map[string]string{"gitCommit": o.Commit, "gitTree": w.repo.Git("rev-parse", "HEAD^{tree}")}
	released := maps.Clone(subjects)
	released["sha256"] = fmt.Sprintf("%x", sha256.Sum256([]byte("image")))

	for path, want := range map[string]map[string]string{o.Receipt: subjects, build + ".tlog-proof": released} {
		envelope, out := w.run(0, "receipt", "attest", path), filepath.Join(t.TempDir(), "review.intoto.jsonl")
		if printed := w.run(0, "receipt", "attest", path, "--out", out); printed != "" || w.read(out) != envelope || strings.Count(envelope, "\n") != 1 {
			t.Errorf("--out printed %q and wrote\n%s", printed, w.read(out))
		}
		statement, err := w.openEnvelope(envelope, key)
		w.must(err)
		got := map[string]string{}
		for _, subject := range statement.GetSubject() {
			maps.Copy(got, subject.GetDigest())
		}
		if !maps.Equal(got, want) || !strings.HasSuffix(statement.GetPredicateType(), "/verdict/v1") {
			t.Errorf("got %v of %s, want %v", got, statement.GetPredicateType(), want)
		}

		// The predicate says what `verify` says of the receipt inside it.
		predicate := statement.GetPredicate().AsMap()
		inside, err := base64.StdEncoding.DecodeString(predicate["receipt"].(string))
		if err != nil || string(inside) != w.read(path) {
			t.Errorf("the receipt inside is\n%s", inside)
		}
		var verified map[string]any
		w.must(json.Unmarshal([]byte(w.run(0, "verify", path, "--key", o.Key, "--json")), &verified))
		verified["index"] = verified["entry"] // The predicate has the word of the proof inside it.
		for name := range strings.FieldsSeq("repo commit tree base content packet policy evidence artifact attempt round basis verdict authorizes time origin index") {
			if absent := predicate[name] == nil && verified[name] == ""; !absent && predicate[name] != verified[name] {
				t.Errorf("%s is %v, want %v", name, predicate[name], verified[name])
			}
		}

		if _, err := w.openEnvelope(strings.Replace(envelope, "in-toto+json", "in-toto+yaml", 1), key); err == nil {
			t.Error("the signature does not cover the payload's type")
		}
	}
}

func TestOnlyAStandingReceiptOfThisLedgerIsAttested(t *testing.T) {
	w := newWorld(t)
	o, out := w.authorizes(), filepath.Join(t.TempDir(), "out")
	attest := func(receipt string) *process { return w.start("receipt", "attest", receipt, "--out", out) }
	envelope, key := w.run(0, "receipt", "attest", o.Receipt), w.run(0, "ledger", "key", "--pem")
	w.start("receipt", "attest", o.Receipt, "--out", o.Receipt).refuses(2, "would replace")

	own, elsewhere := w.env, t.TempDir()
	w.env = append(slices.Clip(own), "SEQUESTER_HOME="+elsewhere)
	attest(o.Receipt).refuses(3, "no ledger", "where the review ran")
	if _, err := os.Stat(filepath.Join(elsewhere, "ledger")); err == nil {
		t.Error("a ledger was made")
	}
	if _, err := w.openEnvelope(envelope, w.run(0, "ledger", "key", "--pem")); err == nil {
		t.Error("another ledger's key opens the envelope")
	}
	attest(o.Receipt).refuses(3, "where the review ran")
	w.env = own

	w.model(submits(submission("reject")))
	rejected := w.startReview("--again").concludes(1, "reject", "not_approved")
	attest(o.Receipt).refuses(3, "superseded")
	if _, err := os.Stat(out); err == nil {
		t.Error("a refusal wrote a file")
	}

	w.startReview("--again").exits(1) // a rejection stays true, whatever follows it
	attest(rejected.Receipt).exits(0)
	statement, err := w.openEnvelope(w.read(out), key)
	w.must(err)
	if predicate := statement.GetPredicate().AsMap(); predicate["verdict"] != "reject" || predicate["authorizes"] != false {
		t.Errorf("got %v", predicate)
	}
}
