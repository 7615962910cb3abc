package berths

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// harbour is a registry on a real ledger, whose shells echo.
type harbour struct {
	*Registry
	t       *testing.T
	state   home.State
	journal *journal.Journal
	shells  atomic.Int32
	noShell error
}

type echo struct{ net.Conn }

func (echo) Resize(uint16, uint16) error { return nil }

func newHarbour(t *testing.T) *harbour {
	h := &harbour{Registry: New(), t: t, state: home.State(t.TempDir())}
	h.openLedger()
	t.Cleanup(func() { _ = h.journal.Close() })
	return h
}

func (h *harbour) openLedger() { h.journal = must(journal.Open(h.t.Context(), h.state, nil)) }

func (h *harbour) offer(name string) (*Berth, func()) {
	withdraw := h.Offer(Place{Name: name, Identity: name, Recorder: h.journal, Shell: func(context.Context, uint16, uint16) (PTY, error) {
		if h.noShell != nil {
			return nil, h.noShell
		}
		h.shells.Add(1)
		outer, inner := net.Pipe()
		go io.Copy(inner, inner) //nolint:errcheck // It ends with the pipe.
		return echo{outer}, nil
	}})
	return h.berths[name], withdraw
}

func (h *harbour) open(b *Berth, grant string) (*Attached, error) {
	return b.Open(h.t.Context(), Use{strings.Repeat(grant, 64), strings.Repeat("e", 64), strings.Repeat("f", 64)}, 24, 80)
}

func (h *harbour) refuses(b *Berth, grant string, want error) {
	h.t.Helper()
	if _, err := h.open(b, grant); !errors.Is(err, want) {
		h.t.Errorf("grant %s: got %v, want %v", grant, err, want)
	}
}

func (h *harbour) wantLastEntry(want string) {
	h.t.Helper()
	log := h.journal.Ledger()
	for e, err := range log.Entries(log.Size() - 1) {
		if err != nil || !strings.Contains(string(e.Data), want) {
			h.t.Errorf("the last entry is %q, %v; want %q", e.Data, err, want)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAGrantOpensOneShellAcrossARaceAndARestart(t *testing.T) {
	h := newHarbour(t)
	var racers sync.WaitGroup
	for _, name := range []string{"a", "b", "c", "d"} {
		b, _ := h.offer(name)
		for range 2 {
			racers.Go(func() {
				if _, err := h.open(b, "1"); err != nil && !errors.Is(err, ErrUsed) {
					t.Error(err)
				}
			})
		}
	}
	racers.Wait()
	must(0, h.journal.Close())
	h.openLedger()
	b, _ := h.offer("later")
	if h.refuses(b, "1", ErrUsed); h.shells.Load() != 1 {
		t.Errorf("%d shells started", h.shells.Load())
	}
}

func TestATerminalIsCountedAndEndsWithItsSandbox(t *testing.T) {
	h := newHarbour(t)
	_, changed := h.List()
	b, withdraw := h.offer("bot")
	<-changed
	first := must(h.open(b, "1"))
	h.refuses(b, "2", ErrBusy)
	must(first.Write([]byte("secret")))
	must(io.ReadFull(first, make([]byte, 4)))
	must(0, first.Close("revoked"))
	must(0, first.Close("closed"))
	h.wantLastEntry("reason revoked\nin 6\nout 4\n")

	second := must(h.open(b, "2"))
	withdraw()
	<-b.Done()
	h.wantLastEntry("reason " + SandboxEnded)
	h.refuses(b, "3", ErrGone)
	if _, err := second.Write([]byte("x")); err == nil {
		t.Error("it can still be typed into")
	}
	if listed, _ := h.List(); len(listed) != 0 {
		t.Errorf("%d berths are listed", len(listed))
	}
}

type ended struct {
	PTY
	how error
}

func (e ended) Read([]byte) (int, error) { return 0, e.how }

func TestAShellThatEndsWithItsAgentHasNotExited(t *testing.T) {
	h := newHarbour(t)
	b, _ := h.offer("bot")
	attached := must(h.open(b, "1"))
	for _, how := range []error{io.EOF, io.ErrUnexpectedEOF} {
		attached.pty = ended{attached.pty, how}
		if _, err := attached.Read(nil); (b.life.Err() == nil) != errors.Is(how, io.EOF) {
			t.Errorf("after %v, the berth's life has %v", err, b.life.Err())
		}
	}
}

func TestNoShellStartsOffTheRecord(t *testing.T) {
	h := newHarbour(t)
	b, _ := h.offer("bot")
	h.noShell = errors.New("no shell")
	h.refuses(b, "1", h.noShell)
	h.wantLastEntry("reason " + ShellFailed)
	h.noShell = nil
	h.refuses(b, "1", ErrUsed)

	_, malformed := h.open(b, "\n")
	must(0, h.journal.Close())
	if _, unrecorded := h.open(b, "2"); malformed == nil || unrecorded == nil || h.shells.Load() != 0 {
		t.Errorf("got %v and %v, and %d shells", malformed, unrecorded, h.shells.Load())
	}
}
