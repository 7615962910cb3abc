package wire

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWordsAreCountedAsFieldsCountsThem(t *testing.T) {
	pieces := []string{" ", "\t", "\n", "\v", "\f", "\r", "\u0085", "\u00a0", "\u3000", "\x00", "\xc2", "a", "é", "語"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if got, want := countWords(text.String()), len(strings.Fields(text.String())); got != int64(want) {
			t.Fatalf("%q has %d words, want %d", &text, got, want)
		}
	}
}
