package orchestrator

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/audit"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/intoto"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// AttestOptions say which receipt to export.
type AttestOptions struct {
	LedgerOptions
	// Receipt is the path of the receipt.
	Receipt string
	// Out, if set, is the path of a file that takes the envelope.
	Out string
}

// Attest returns a receipt as an in-toto statement in a DSSE envelope, signed by the
// ledger's key. It refuses a receipt that is not in this state folder's ledger, or
// that authorizes and is superseded.
func Attest(ctx context.Context, options AttestOptions) (envelope []byte, err error) {
	data, err := readReceipt(options.Receipt)
	if err != nil {
		return nil, err
	}
	if options.Out != "" {
		if err := checkReplaceable(options.Out, options.Receipt); err != nil {
			return nil, err
		}
	}
	done, err := attestReceipt().run(ctx, options.LedgerOptions, wire.Attest{Receipt: string(data)})
	if err != nil {
		return nil, err
	}
	envelope = []byte(done.Envelope)
	if options.Out != "" {
		if err := home.Replace(options.Out, envelope); err != nil {
			return nil, problem.Refused("write the attestation: %w", err)
		}
	}
	return envelope, nil
}

func attestReceipt() errand[wire.Attest, wire.Attestation] {
	return errand[wire.Attest, wire.Attestation]{
		path: "/v1/attestations", summary: "Sign a receipt as an in-toto statement", roles: []wire.Role{wire.Owner, wire.Releaser},
		do: keeper.attest, noLedger: attestWhereReviewed,
	}
}

func (k keeper) attest(ctx context.Context, caller wire.Caller, in wire.Attest) (*wire.Attestation, error) {
	data := []byte(in.Receipt)
	proven, err := standingReceipt(ctx, k.journal.Ledger(), data)
	if err != nil {
		return nil, err
	}
	if err := checkReach(caller, proven.Statement); err != nil {
		return nil, err
	}
	envelope, err := intoto.Envelope(k.journal.Ledger(), proven, data)
	return &wire.Attestation{Envelope: string(envelope)}, err
}

const attestWhereReviewed = "only the ledger that gave a receipt attests to it; run this where the review ran, with the same SEQUESTER_HOME"

// needLedger keeps a mistake from making a new ledger and key.
func needLedger(cure string) error {
	state, err := home.FindState()
	if err != nil {
		return err
	}
	if _, err := os.Stat(state.Ledger()); errors.Is(err, fs.ErrNotExist) {
		return problem.Refused("there is no ledger in %s", state.Ledger()).Hint("%s", cure)
	}
	return nil
}

// standingReceipt verifies a receipt against the store, not only its key: a
// restored or copied ledger may lack what the key once signed.
func standingReceipt(ctx context.Context, own *ledger.Ledger, data []byte) (*receipt.Receipt, error) {
	trust, err := receipt.ParseTrust(own.Key())
	if err != nil {
		return nil, err
	}
	proven, err := trust.Verify(data)
	if err != nil {
		return nil, problem.Refused("%w", err).Hint(attestWhereReviewed)
	}
	reader, err := tiles.NewReader(ctx, own, trust)
	if err != nil {
		return nil, err
	}
	var why string
	if proven.Statement.Authorizes {
		why, err = audit.Superseded(ctx, reader, proven)
	} else {
		err = reader.Extends(ctx, proven.Checkpoint)
	}
	switch {
	case errors.Is(err, tiles.ErrConflict):
		return nil, notVerified("it is signed by this ledger's key, but is not in this ledger: %w", err).Hint(attestWhereReviewed)
	case err != nil:
		return nil, err
	case why != "":
		return nil, supersededBy(why)
	}
	return proven, nil
}

// LedgerKeyPEM is LedgerKey as a PEM "PUBLIC KEY", the form in which other tools
// take the key of an attestation.
func LedgerKeyPEM(ctx context.Context, options LedgerOptions) ([]byte, error) {
	vkey, err := LedgerKey(ctx, options)
	if err != nil {
		return nil, err
	}
	parts := strings.SplitN(vkey, "+", 3) // name, id, and a type byte with the key
	typed, err := base64.StdEncoding.DecodeString(parts[len(parts)-1])
	if err != nil || len(typed) != 1+ed25519.PublicKeySize {
		return nil, errors.New("the ledger's key is not an Ed25519 key")
	}
	der, err := x509.MarshalPKIXPublicKey(ed25519.PublicKey(typed[1:]))
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), nil
}
