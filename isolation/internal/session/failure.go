//go:build linux

package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/cgroup"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// taskFailed names the limit that the task's error points to, or else the one
// that the kernel enforced while it ran.
func (s *Session) taskFailed(failure wire.Failure, limit wire.Limit) error {
	switch failure.Limit {
	case wire.Disk, wire.Memory, wire.Processes:
		limit = failure.Limit
	}
	if limit == "" {
		return errors.New(failure.Message)
	}
	return fmt.Errorf("%w: %s", s.exceeded(limit), failure.Message)
}

// causeOfDeath waits until the sandbox is gone and says why it ended.
func (s *Session) causeOfDeath() error {
	<-s.gone
	if cause := context.Cause(s.life); !errors.Is(cause, errDied) {
		return cause
	}
	if limit := cmp.Or(limitBetween(cgroup.Events{}, s.finalEvents), limitInLastWords(s.log.String())); limit != "" {
		return s.exceeded(limit)
	}
	died := problem.Refused("%w (%s): %s", errDied, s.process.Status(), s.log.Summary("it printed nothing"))
	if s.group == nil {
		return died.Hint("it may have reached its memory limit of %s, which the kernel reports only to a cgroup", s.valueOf(wire.Memory))
	}
	return died
}

// limitInLastWords reads why Go's runtime gave up. The kernel keeps no count of
// the times that it enforced an rlimit.
func limitInLastWords(words string) wire.Limit {
	switch {
	case strings.Contains(words, "out of memory"), strings.Contains(words, "cannot allocate memory"):
		return wire.Memory
	case strings.Contains(words, "failed to create new OS thread"), strings.Contains(words, "pthread_create failed"):
		return wire.Processes
	}
	return ""
}

// LimitReached returns nil unless the cgroup has enforced a limit.
func (s *Session) LimitReached() error {
	if limit := limitBetween(cgroup.Events{}, s.events()); limit != "" {
		return s.exceeded(limit)
	}
	return nil
}

func (s *Session) events() cgroup.Events {
	if s.group == nil {
		return cgroup.Events{}
	}
	return s.group.Events()
}

func limitBetween(before, after cgroup.Events) wire.Limit {
	switch {
	case after.OOMKills > before.OOMKills:
		return wire.Memory
	case after.RefusedForks > before.RefusedForks:
		return wire.Processes
	}
	return ""
}

func (s *Session) exceeded(limit wire.Limit) error {
	return problem.Refused("the sandbox reached its %s limit of %s", limit, s.valueOf(limit)).
		Hint("if the review needs more, raise the sandbox's %s limit in the config", limit)
}

func (s *Session) valueOf(limit wire.Limit) string {
	resources := s.config.Plan.Spec.Linux.Resources
	switch limit {
	case wire.Time:
		return s.config.Time.String()
	case wire.Output:
		return byteSize(s.config.Output)
	case wire.Disk:
		return byteSize(s.config.Disk)
	case wire.Memory:
		return byteSize(*resources.Memory.Limit)
	}
	return strconv.FormatInt(*resources.Pids.Limit, 10)
}

func byteSize(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
