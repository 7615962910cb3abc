package client

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/pty"
	"github.com/sequester/sequester/terminal/internal/link"
	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/tty"
)

func TestAPanicRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	_, path := pty.Open(t)
	file := get(os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0))
	modes := func() unix.Termios { return *get(unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)) }
	before := modes()
	before.Lflag |= unix.ECHO
	if err := unix.IoctlSetTermios(int(file.Fd()), unix.TCSETS, &before); err != nil {
		t.Fatal(err)
	}

	agent, owner, now := protocol.NewKey(), protocol.NewKey(), time.Now()
	scope := get(protocol.NewRoot(agent, owner.Public(), "ada", now)).Scope
	request := get(protocol.NewRequest(owner, scope, now.Add(time.Minute), now))
	events := make(chan nostr.Event, 1)
	// Having no channel to close when it is accepted, this stream panics.
	s := &stream{grant: get(protocol.NewGrant(owner, request, request.ExpiresAt, now)), claim: protocol.NewClaim(), events: events, tty: get(tty.Take(file, file))}
	events <- get(protocol.NewStatus(agent, protocol.Status{Stage: protocol.Accepted, Grant: s.grant, Claim: s.claim}, now)).Event
	s.link = get(link.New(link.Options{
		Key: owner, Peer: agent.Public(), Scope: scope, Grant: s.grant.Event.ID, Claim: s.claim, Send: func(context.Context, nostr.Event) error { return nil },
	}))
	defer s.link.Close()
	if err := s.run(t.Context()); !strings.Contains(err.Error(), "internal error") || modes() != before {
		t.Errorf("%v, with the modes %+v", err, modes())
	}
}
