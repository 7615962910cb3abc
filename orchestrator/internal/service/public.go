package service

import (
	"errors"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

const maxErrorBytes = 2000

var errInternal = errors.New("the daemon met an internal error; the cause is in its log")

// public returns an error that a submitter may be shown. Whatever it leaves out is
// logged, with the given attributes.
func (s *Service) public(err error, attributes ...any) error {
	if err == nil {
		return nil
	}
	if _, worded := errors.AsType[*problem.Error](err); !worded || s.store.Err() != nil {
		s.log.Error("internal error", append(attributes, "error", safetext.Clip(err.Error(), maxErrorBytes))...)
		return errInternal
	}
	text := s.options.Conceal(err.Error())
	if text != err.Error() {
		s.log.Warn("a path was left out of an error", append(attributes, "error", safetext.Clip(err.Error(), maxErrorBytes))...)
	}
	word := problem.Refused
	if problem.IsInput(err) {
		word = problem.Input
	}
	shown := word("%w", concealed{safetext.Clip(text, maxErrorBytes), err})
	for _, hint := range problem.Hints(err) {
		shown = shown.Hint("%s", s.options.Conceal(hint))
	}
	return shown
}

// concealed still matches the sentinels of its cause, but cannot be unwrapped to it.
type concealed struct {
	text  string
	cause error
}

func (c concealed) Error() string { return c.text }

func (c concealed) Is(target error) bool { return errors.Is(c.cause, target) }
