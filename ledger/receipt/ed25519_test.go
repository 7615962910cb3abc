package receipt_test

import (
	"errors"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/forge"
	"github.com/sequester/sequester/ledger/receipt"
)

func TestKeysThatLibsodiumRefusesAreRefused(t *testing.T) {
	p := fieldPrime()
	above := func(n int64) *big.Int { return new(big.Int).Add(p, big.NewInt(n)) }
	weak := []*big.Int{big.NewInt(0), big.NewInt(1), above(-1), p, above(1), above(3), above(18)}

	// Doubling a point of order 8 gives y = 0, so 121665 y^4 - 243332 y^2 + 121666 = 0.
	root := new(big.Int).ModSqrt(big.NewInt(121666), p)
	for _, square := range []*big.Int{new(big.Int).Add(big.NewInt(121666), root), new(big.Int).Sub(big.NewInt(121666), root)} {
		square.Mul(square, new(big.Int).ModInverse(big.NewInt(121665), p)).Mod(square, p)
		if y := new(big.Int).ModSqrt(square, p); y != nil {
			weak = append(weak, y, new(big.Int).Sub(p, y))
		}
	}
	if len(weak) != 9 {
		t.Fatalf("%d values of y", len(weak))
	}

	for _, y := range weak {
		for _, sign := range []byte{0, 0x80} {
			log, witness := forge.LogKey("log"), forge.WitnessKey("witness")
			log.Private = slices.Concat(make([]byte, 32), littleEndian(y))
			log.Private[63] |= sign
			witness.Private = log.Private
			for _, text := range []string{log.String(), "witness w " + witness.String() + "\nquorum w"} {
				if _, err := receipt.ParseTrust(text); !errors.Is(err, receipt.ErrBadKey) || !strings.Contains(err.Error(), "no key generator") {
					t.Errorf("%s: %v", text, err)
				}
			}
		}
	}
}
