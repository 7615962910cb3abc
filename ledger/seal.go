package ledger

import (
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/store"
)

// Sealed reports whether the ledger is a backup, restored or retired, and so
// fails with ErrSealed where it would have to sign.
func (l *Ledger) Sealed() bool { return l.state.Load().Seal != store.Unsealed }

func (l *Ledger) maySign(state *store.State) error {
	switch state.Seal {
	case store.Unsealed:
		return nil
	case store.Sealed:
		return problem.Refused("%w: %s is a copy, and may be behind a checkpoint that someone holds", ErrSealed, l.dir).
			Hint("with a complete export of the log, run: sequester ledger catch-up EXPORT").
			Hint("without one, begin a new ledger and key: sequester ledger succeed")
	default:
		return errRetired(l.dir)
	}
}

func errRetired(dir folder) error {
	return problem.Refused("%w: %s is retired, and will never sign again", ErrSealed, dir).
		Hint("use its successor; if it has none, run: sequester ledger succeed")
}

// SignDSSE returns the Ed25519 signature of a DSSE envelope by the ledger's key.
// No such signature is valid for a checkpoint.
func (l *Ledger) SignDSSE(payloadType string, payload []byte) ([]byte, error) {
	if err := l.maySign(l.state.Load()); err != nil {
		return nil, err
	}
	return read(l, func(*store.Store) ([]byte, error) { return l.key.SignDSSE(payloadType, payload) })
}

// Secret returns 32 bytes that only a holder of the signing key can compute. They
// differ by purpose, and are the same after a restore.
func (l *Ledger) Secret(purpose string) []byte { return l.key.Secret(purpose) }
