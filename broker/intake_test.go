package broker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPacerHoldsBackABurstButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(2, time.Second)
		enterIn := func(ctx context.Context, want time.Duration) (leave func()) {
			t.Helper()
			start := time.Now()
			if leave = p.enter(ctx); time.Since(start) != want {
				t.Fatalf("waited %v, want %v", time.Since(start), want)
			}
			return leave
		}
		leave := enterIn(t.Context(), 0)
		enterIn(t.Context(), 0)

		time.AfterFunc(time.Millisecond, leave)
		enterIn(t.Context(), time.Millisecond)

		// Neither a second leave nor that of a call without a place frees another's.
		leave()
		enterIn(t.Context(), time.Second)()
		go p.enter(t.Context())
		synctest.Wait()
		enterIn(t.Context(), 2*time.Second)

		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		enterIn(hurried, time.Millisecond)
	})
}
