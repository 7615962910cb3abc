package broker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func (p pacer) enterAfter(ctx context.Context, t *testing.T, want time.Duration) (leave func()) {
	t.Helper()
	start := time.Now()
	if leave = p.enter(ctx); time.Since(start) != want {
		t.Fatalf("waited %v, want %v", time.Since(start), want)
	}
	return leave
}

func TestPacerHoldsBackABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacer{places: make(chan struct{}, 1), lease: time.Second}
		leave := p.enterAfter(t.Context(), t, 0)
		time.AfterFunc(time.Millisecond, leave)
		p.enterAfter(t.Context(), t, time.Millisecond)

		// Neither a second leave nor that of a call without a place frees another's.
		leave()
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		p.enterAfter(hurried, t, time.Millisecond)()
		p.enterAfter(t.Context(), t, time.Second-time.Millisecond)()
	})
}

func TestStalledCallsDelayTheOthersOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacer{places: make(chan struct{}, 1), lease: time.Second}
		leaveLate := p.enterAfter(t.Context(), t, 0)
		p.enterAfter(t.Context(), t, time.Second)()
		p.enterAfter(t.Context(), t, 0)

		leaveLate() // Its place is another's by now.
		p.enterAfter(t.Context(), t, time.Second)()
	})
}
