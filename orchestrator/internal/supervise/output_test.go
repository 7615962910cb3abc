package supervise

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func drain(o *Output) (lines []string) {
	o.Close()
	for line := range o.Lines() {
		lines = append(lines, line)
	}
	return lines
}

func TestLinesAreTheSameHoweverTheyAreWritten(t *testing.T) {
	long := strings.Repeat("x", maxLineBytes)
	text := "one\r\n\ntwo\n" + long + long + "\nno end"
	want := []string{"one", "", "two", long + "…", "no end"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		o := NewOutput()
		w := o.Writer("")
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 1<<random.IntN(14)))
			_, _ = io.WriteString(w, rest[:n])
			rest = rest[n:]
		}
		_ = w.Close()
		if got := drain(o); !slices.Equal(got, want) {
			t.Fatalf("%.40q", got)
		}
	}
}

func TestWithNoReaderLinesAreCountedAndLeftOut(t *testing.T) {
	o := NewOutput()
	for i := range maxQueued + 7 {
		o.Add(fmt.Sprint(i))
	}
	<-o.Lines()
	<-o.Lines()
	o.Add("there is room again")
	o.Add("and now there is none")
	got := drain(o)
	o.Add("too late")
	for i, want := range []string{fmt.Sprint(maxQueued - 1), "[7 lines were left out", "there is room again", "[1 lines were left out"} {
		if line := got[len(got)-4+i]; !strings.HasPrefix(line, want) {
			t.Errorf("%q, want %q", line, want)
		}
	}
}

func FuzzWriter(f *testing.F) {
	f.Add("a\r\nb", "c\n\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		o := NewOutput()
		w := o.Writer("> ")
		_, _ = io.WriteString(w, first)
		_, _ = io.WriteString(w, second)
		_ = w.Close()
		lines := drain(o)
		for _, line := range lines[:min(len(lines), maxQueued)] {
			if !strings.HasPrefix(line, "> ") || strings.Contains(line, "\n") || len(line) > maxLineBytes+len("…") {
				t.Errorf("%q", line)
			}
		}
	})
}
