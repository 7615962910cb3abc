package supervise

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// stage is services that log what they do, and end with whatever is sent to them.
type stage struct {
	*testing.T
	*Chain
	fates map[string]chan error
	stop  context.CancelFunc
	ended chan error

	mu  sync.Mutex
	log []string
}

func newStage(t *testing.T) *stage {
	s := &stage{T: t, fates: map[string]chan error{}, ended: make(chan error, 1)}
	var services []Service
	for i, name := range []string{"a", "b", "gateway"} {
		s.fates[name] = make(chan error, 1)
		services = append(services, Service{name, func(ctx context.Context, ready func(int)) error {
			if len(s.fates[name]) > 0 {
				return <-s.fates[name]
			}
			s.did("+" + name)
			ready(100 + i)
			select {
			case err := <-s.fates[name]:
				return err
			case <-ctx.Done():
				s.did("-" + name)
				return nil
			}
		}})
	}
	s.Chain = NewChain(services, func(string, string) {})
	var ctx context.Context
	ctx, s.stop = context.WithCancel(t.Context())
	go func() { s.ended <- s.Chain.Run(ctx) }()
	return s
}

func (s *stage) did(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, what)
}

func (s *stage) want(log string) {
	s.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.log, " "); got != log {
		s.Errorf("%q, want %q", got, log)
	}
	s.log = nil
}

func TestServersStartBeforeTheGatewayAndStopAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		s.want("+a +b +gateway")
		if err := s.Restart([]string{"a"}); err != nil {
			t.Error(err)
		}
		s.want("-gateway -a +a +gateway")
		s.stop()
		s.want("-gateway -b -a")
		if err, late := <-s.ended, s.Restart([]string{"a"}); err != nil || late == nil {
			t.Error(err, late)
		}
	})
}

func TestPauseDoublesWithEachCrashUntilAServiceLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		s.want("+a +b +gateway")
		crash := func(pause time.Duration) {
			t.Helper()
			s.fates["a"] <- Crash("boom")
			time.Sleep(pause - time.Millisecond)
			s.want("-gateway")
			want := []wire.BotService{{Name: "a", State: "waiting", Detail: "boom"}, {Name: "b", State: "running", PID: 101}, {Name: "gateway", State: "stopped"}}
			if got := s.Services(); !slices.Equal(got, want) {
				t.Error(got)
			}
			time.Sleep(time.Millisecond)
			s.want("+a +gateway")
		}
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
			crash(seconds * time.Second)
		}
		time.Sleep(time.Minute)
		crash(time.Second)
	})
}

func TestRefusalEndsTheChain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		s.want("+a +b +gateway")
		refusal := problem.Refused("no")
		s.fates["b"] <- refusal
		s.want("-gateway -a")
		if err := <-s.ended; !errors.Is(err, refusal) {
			t.Error(err)
		}
	})
}

func TestRestartTellsOfAServiceThatDoesNotComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		s.want("+a +b +gateway")
		s.fates["b"] <- Crash("first")
		s.want("-gateway")
		s.fates["b"] <- Crash("second")
		if err := s.Restart([]string{"b"}); err == nil || err.Error() != "b: second" {
			t.Error(err)
		}
	})
}

func TestRemoteReachesTheChain(t *testing.T) {
	s := newStage(t)
	socket := Remote(filepath.Join(t.TempDir(), "up.sock"))
	stop, err := s.Listen(string(socket))
	if err != nil {
		t.Fatal(err)
	}
	if err := socket.Restart(t.Context(), []string{"gateway"}); err != nil {
		t.Error(err)
	}
	if got, err := socket.Services(t.Context()); err != nil || got[2] != (wire.BotService{Name: "gateway", State: "running", PID: 102}) {
		t.Error(got, err)
	}
	s.stop()
	if err := <-s.ended; err != nil {
		t.Error(err)
	}
	if err := socket.Restart(t.Context(), []string{"a"}); err == nil || !strings.Contains(problem.Hints(err)[0], "bot up") {
		t.Error(err)
	}
	stop()
	if _, err := socket.Services(t.Context()); !errors.Is(err, ErrNotUp) {
		t.Error(err)
	}
}
