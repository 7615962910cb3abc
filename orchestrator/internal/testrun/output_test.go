package testrun

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

const madeUpToken = "ghp_" + "k3Jx9Qm2Lw8Zr5Tn" + "7Vb1Yc4Hd6Fg0Ps3Ae9U"

func TestNoCutSparesPartOfASecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	filler := func(n int) string { return strings.Repeat("é filler\n", n/10+1)[:n] }
	for _, total := range []int{70 << 10, 300 << 10, 900 << 10} {
		for _, cut := range []int{headBytes, windowBytes, total - windowBytes, total - tailBytes} {
			if cut < 0 || cut > total {
				continue
			}
			before := cut - 10 - random.IntN(20)
			printed := "first\n" + filler(before-6) + " " + madeUpToken + " " + filler(total-before-len(madeUpToken)-7) + "\nlast"
			var w window
			for rest := printed; rest != ""; {
				n, _ := w.Write([]byte(rest[:min(len(rest), 1+random.IntN(70_000))]))
				rest = rest[n:]
			}
			text, err := w.text(Options{})
			switch {
			case err != nil, w.Total != int64(total), len(text) > headBytes+tailBytes+len(gap)+utf8.UTFMax, !utf8.ValidString(text):
				t.Fatalf("%d bytes of %d, %v", len(text), w.Total, err)
			case !strings.HasPrefix(text, "first\n"), !strings.HasSuffix(text, "\nlast"), !strings.Contains(text, gap):
				t.Errorf("of %d bytes, an end or the gap is missing", total)
			case strings.Contains(text, madeUpToken[:8]), strings.Contains(text, madeUpToken[32:]):
				t.Errorf("part of a secret at %d of %d bytes is shown", before, total)
			}
		}
	}
}

func TestTaskRefusesToRunOnTheHost(t *testing.T) {
	if _, err := Task(t.Context(), []byte("not a request")); err == nil || !strings.Contains(err.Error(), "only in a sandbox") {
		t.Errorf("got %v", err)
	}
}
