// Package wiredhook is the program that a wired host runs before each tool, and when a
// conversation starts. Only a decision that allows lets the tool run.
package wiredhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// Authority is the actors' door.
type Authority interface {
	Hook(ctx context.Context, tool string, input []byte, id string) (actor.Decision, error)
	Recall(context.Context) (actor.Recollection, error)
}

// maxEvent is more than the door takes of a call, since some hosts send the whole
// conversation along.
const maxEvent = 64 << 20

// Answer reads an event and asks about it. It returns by the time that ctx ends, even if
// its input never does.
func Answer(ctx context.Context, dialect wiring.Dialect, stdin io.Reader, open func() (Authority, error)) wiring.Answer {
	ctx, cancel := context.WithTimeoutCause(ctx, wiring.Patience, errors.New("no answer came in time"))
	defer cancel()
	answered := make(chan wiring.Answer, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				answered <- Failure(dialect, fmt.Errorf("the hook failed: %v", cause))
			}
		}()
		answered <- answer(ctx, dialect, stdin, open)
	}()
	select {
	case a := <-answered:
		return a
	case <-ctx.Done():
		return Failure(dialect, context.Cause(ctx))
	}
}

func answer(ctx context.Context, dialect wiring.Dialect, stdin io.Reader, open func() (Authority, error)) wiring.Answer {
	event, err := read(dialect, stdin)
	if err != nil {
		return Failure(dialect, fmt.Errorf("the host's event cannot be read: %w", err))
	}
	authority, err := open()
	if event.Tool == "" {
		var recalled actor.Recollection
		if err == nil {
			recalled, err = authority.Recall(ctx)
		}
		if err != nil { // Nothing is about to run, so the conversation goes on, and is told.
			return dialect.Brief(event, "Sequester has given no memory, and may deny every tool: "+withCure(err))
		}
		if host, limited := dialect.(wiring.Limited); limited {
			recalled.Context = actor.BriefingWithin(recalled.Memories, host.MaxBrief())
		}
		return dialect.Brief(event, recalled.Context)
	}

	var decision actor.Decision
	if err == nil {
		decision, err = authority.Hook(ctx, event.Tool, event.Input, event.ID)
	}
	switch {
	case err != nil:
		return Failure(dialect, err)
	case !decision.Allowed:
		return dialect.Deny(safetext.Line(decision.Denial()))
	}
	return dialect.Allow()
}

func read(dialect wiring.Dialect, stdin io.Reader) (wiring.Event, error) {
	input, err := io.ReadAll(io.LimitReader(stdin, maxEvent+1))
	if err != nil {
		return wiring.Event{}, err
	}
	if len(input) > maxEvent {
		return wiring.Event{}, fmt.Errorf("it is larger than %d MiB", maxEvent>>20)
	}
	return dialect.ReadEvent(input)
}

// Failure is the denial for want of a decision.
func Failure(dialect wiring.Dialect, err error) wiring.Answer {
	return dialect.Deny("Sequester denied this, as it has no decision: " + withCure(err))
}

func withCure(err error) string {
	return safetext.Line(strings.Join(append([]string{err.Error()}, problem.Hints(err)...), "; "))
}
