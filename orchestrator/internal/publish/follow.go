package publish

import (
	"context"
	"time"
)

const (
	pollInterval = 200 * time.Millisecond
	// A failure is tried again after a pause that doubles from the first to the last.
	firstRetry, lastRetry = time.Second, time.Minute
)

// Follow calls work at once and then whenever version gives another value, until
// ctx ends. While work reports that it is not done, it is also called again after
// a growing pause.
func Follow[V comparable](ctx context.Context, version func() V, work func() (done bool)) {
	for retry := firstRetry; ctx.Err() == nil; {
		seen := version()
		var again <-chan time.Time
		if work() {
			retry = firstRetry
		} else {
			again = time.After(retry)
			retry = min(2*retry, lastRetry)
		}
		for waiting := true; waiting; {
			select {
			case <-ctx.Done():
				return
			case <-again:
				waiting = false
			case <-time.After(pollInterval):
				waiting = version() == seen
			}
		}
	}
}
