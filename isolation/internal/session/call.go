//go:build linux

package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/wire"
)

// Call runs a task in the init.
func (s *Session) Call(ctx context.Context, task string, input []byte) ([]byte, error) {
	output, err := s.call(ctx, task, input)
	if err != nil {
		return nil, fmt.Errorf("sandbox task %s: %w", task, err)
	}
	return output, nil
}

func (s *Session) call(ctx context.Context, task string, input []byte) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.life.Err() != nil {
		return nil, s.causeOfDeath()
	}
	// A task cannot be trusted to stop when asked.
	defer context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })()
	interrupted, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	s.interrupt.Store(&interrupt)
	s.log.Reset()
	before := s.events()

	output, failure, err := exchange(interrupted, s.channel, task, input, s.config.Output, s.announceTask)
	switch {
	case err == nil && failure == nil:
		return output, nil
	case err == nil:
		return nil, s.taskFailed(*failure, limitBetween(before, s.events()))
	case errors.Is(err, wire.ErrTooLarge):
		s.end(s.exceeded(wire.Output))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		s.end(errDied)
	default:
		s.end(fmt.Errorf("the sandbox broke its protocol: %w", err))
	}
	return nil, s.causeOfDeath()
}

// announceTask lets a terminal be opened, until over is called. That waits for whoever
// has borrowed s.task, so a terminal's frame never falls among those of the next call.
func (s *Session) announceTask() (over func()) {
	running, end := context.WithCancel(s.life)
	s.task <- running
	return func() {
		end()
		<-s.task
	}
}

// Interrupt asks the task of the current call to stop.
func (s *Session) Interrupt() {
	if interrupt := s.interrupt.Load(); interrupt != nil {
		(*interrupt)()
	}
}

// exchange sends a call and reads its reply, which may be anything.
func exchange(interrupted context.Context, channel io.ReadWriter, task string, input []byte, limit int64, announce func() (over func())) ([]byte, *wire.Failure, error) {
	if err := wire.Write(channel, wire.KindCall, []byte(task)); err != nil {
		return nil, nil, err
	}
	if err := wire.Write(channel, wire.KindInput, input); err != nil {
		return nil, nil, err
	}
	defer announce()()
	sent := make(chan struct{})
	stop := context.AfterFunc(interrupted, func() {
		defer close(sent)
		_ = wire.Write(channel, wire.KindInterrupt, nil) // the read fails too
	})
	kind, payload, err := wire.Read(channel, limit)
	if !stop() {
		<-sent // or it might reach the next call's task
	}
	switch {
	case err != nil:
		return nil, nil, err
	case kind == wire.KindResult:
		return payload, nil, nil
	case kind != wire.KindFailure:
		return nil, nil, fmt.Errorf("a reply of kind %d", kind)
	}
	var failure wire.Failure
	if err := json.Unmarshal(payload, &failure); err != nil {
		return nil, nil, err
	}
	failure.Message = strings.ToValidUTF8(failure.Message[:min(len(failure.Message), wire.MaxMessage)], "")
	return nil, &failure, nil
}
