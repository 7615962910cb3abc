// Package supervise runs a bot's services where no service manager does, and has what
// they need under either: child processes that end whole, and output that cannot block.
package supervise

import (
	"context"
	"errors"
	"fmt"
)

// Service is something that runs until it is told to stop.
type Service struct {
	Name string
	// Run calls ready at most once, with the process that does the work. When ctx ends it
	// stops gently and returns nil. Its error is a refusal, which no restart would cure,
	// unless it is a crash.
	Run func(ctx context.Context, ready func(pid int)) error
}

// ErrCrashed marks the end of a service that is worth starting again.
var ErrCrashed = errors.New("crashed")

type crash struct{ error }

func (c crash) Unwrap() error { return c.error }

func (crash) Is(target error) bool { return target == ErrCrashed }

// Crash is fmt.Errorf for an error that is ErrCrashed.
func Crash(format string, args ...any) error { return crash{fmt.Errorf(format, args...)} }
