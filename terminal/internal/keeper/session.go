package keeper

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/link"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// maxStart bounds the ledger's write and the start of a shell.
	maxStart = 10 * time.Second
	// maxSilence is how long a requester may send nothing. A client repeats its size meanwhile.
	maxSilence = 30 * time.Second
)

// A session is one attach under a grant, from its first frame on.
type session struct {
	grant  protocol.Grant
	thread *thread
	claim  string
	end    context.CancelCauseFunc
	link   atomic.Pointer[link.Link]

	done    chan struct{} // closed once its shell, if it had one, has been closed
	unclean error         // of that closing

	// These are set once, under the keeper's lock.
	shell  Shell
	opened time.Time
}

func (s *session) deliver(event nostr.Event) error {
	l := s.link.Load()
	if l == nil {
		return protocol.Repeated // Only the first frame is sent until it is acknowledged.
	}
	l.Deliver(event)
	return nil
}

// attend sees a session through, and tells its requester how it ended.
func (k *Keeper) attend(ctx context.Context, p *pass, s *session, first knock) {
	log := k.options.Log.With("session", s.grant.Session, "sandbox", s.thread.Name, "requester", s.grant.Requester.Npub())
	ctx, cancel := context.WithDeadlineCause(ctx, s.grant.ExpiresAt, protocol.Expired)
	defer cancel()
	defer s.end(closed)

	shell, why := k.open(ctx, s, first)
	k.mu.Lock()
	s.shell, s.opened, p.spent = shell, time.Now(), shell != nil || errors.Is(why, used)
	k.mu.Unlock()
	if shell != nil {
		log.Info("terminal opened")
		why = k.serve(ctx, s, first)
		if s.unclean = shell.Close(wordFor(why)); s.unclean != nil {
			log.Error("a terminal did not close cleanly", "error", s.unclean)
		}
	}

	k.mu.Lock()
	p.session = nil
	p.noteRefusal(s.claim, why)
	if l := s.link.Load(); l != nil {
		k.drops.addAll(l.Drops())
	}
	k.mu.Unlock()
	close(s.done)

	if shell == nil {
		log.Info("terminal refused", "reason", wordFor(why), "detail", why)
		k.refuse(ctx, first, why)
		return
	}
	in, out := shell.Bytes()
	log.Info("terminal ended", "reason", wordFor(why), "detail", why, "bytes_in", in, "bytes_out", out)
	ended := protocol.Status{Stage: protocol.Ended, Grant: s.grant, BytesIn: uint64(in), BytesOut: uint64(out), Reason: wordFor(why)}
	if status, err := protocol.NewStatus(k.options.Key, ended, time.Now()); err == nil {
		k.sayLast(ctx, status.Event)
	}
}

// open returns a shell, or why not.
func (k *Keeper) open(ctx context.Context, s *session, first knock) (Shell, error) {
	if _, err := k.readFresh(ctx, s.thread.root.Scope, s.grant); err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeout(ctx, maxStart)
	defer cancel()
	use := Use{Grant: s.grant.Event.ID, Requester: string(s.grant.Requester), Owner: s.grant.Event.PubKey}
	shell, err := s.thread.Open(starting, use, uint16(first.rows), uint16(first.cols))
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	return shell, nil
}

// serve joins a shell to its requester, and returns why it no longer does.
func (k *Keeper) serve(ctx context.Context, s *session, first knock) error {
	// The shell's start may have outlasted the first read's lease.
	asked := time.Now()
	request, err := k.readFresh(ctx, s.thread.root.Scope, s.grant)
	if err != nil {
		return err
	}
	l, err := link.New(link.Options{
		Key: k.options.Key, Peer: s.grant.Requester, Scope: s.grant.Scope, Grant: s.grant.Event.ID, Claim: s.claim, Send: k.options.Relay.Publish,
	})
	if err != nil {
		return err
	}
	k.work.Go(func() { s.end(k.watch(ctx, s, request, asked)) })

	var pumps sync.WaitGroup
	var hasExited atomic.Bool
	pumps.Go(func() {
		if err := k.accept(ctx, s); err != nil {
			s.end(err)
			return
		}
		l.Deliver(first.event)
		s.link.Store(l)
		pumps.Go(func() { s.end(s.pumpIn(ctx, l)) })
		s.end(s.pumpOut(ctx, l, &hasExited))
	})
	select {
	case <-ctx.Done():
	case <-s.thread.Done:
		s.end(sandboxEnded)
	case <-l.Done():
		s.end(lost)
	}
	<-ctx.Done()
	why := context.Cause(ctx)
	if hasExited.Load() && errors.Is(why, closed) {
		why = exited
	}
	pumps.Go(l.Close) // Output that has not left yet never does.
	_ = s.shell.Close(wordFor(why))
	pumps.Wait()
	return why
}

func (k *Keeper) accept(ctx context.Context, s *session) error {
	status, err := protocol.NewStatus(k.options.Key, protocol.Status{Stage: protocol.Accepted, Grant: s.grant, Claim: s.claim}, time.Now())
	if err != nil {
		return err
	}
	if err := k.options.Relay.Publish(ctx, status.Event); err != nil {
		return fmt.Errorf("%w: %w", unread, err)
	}
	return nil
}

func (s *session) pumpIn(ctx context.Context, l *link.Link) error {
	// This also runs out while a program reads none of its input.
	silence := time.AfterFunc(maxSilence, func() { s.end(lost) })
	defer silence.Stop()
	for {
		packet, err := l.Receive(ctx)
		if err != nil || ctx.Err() != nil {
			return lost
		}
		silence.Reset(maxSilence)
		// A shell that takes nothing more has exited, which pumpOut finds after its last output.
		switch packet.Type {
		case protocol.Data:
			_, _ = s.shell.Write(packet.Data)
		case protocol.Resize:
			_ = s.shell.Resize(uint16(packet.Rows), uint16(packet.Cols))
		case protocol.Close:
			return closed
		case protocol.Open, protocol.Ack:
		}
	}
}

func (s *session) pumpOut(ctx context.Context, l *link.Link, hasExited *atomic.Bool) error {
	buffer := make([]byte, protocol.MaxData)
	for {
		n, err := s.shell.Read(buffer)
		if n > 0 && l.Send(ctx, protocol.Packet{Type: protocol.Data, Data: buffer[:n]}) != nil {
			return lost
		}
		if err != nil {
			break
		}
	}
	if ctx.Err() != nil || s.thread.ended() {
		return sandboxEnded
	}
	hasExited.Store(true)
	_ = s.shell.Close(string(exited)) // attend gets the same error.
	if l.Send(ctx, protocol.Packet{Type: protocol.Close, Reason: string(exited)}) == nil {
		_ = l.Flush(ctx) // The status follows either way.
	}
	return exited
}
