package api

import (
	"sync"
	"time"
)

const (
	maxHeader      = 16 << 10
	defaultMaxBody = 1 << 20
	// minRate is the bytes a second that a body must keep up once patience is spent.
	minRate = 16 << 10
)

// limits are what one client can cost. Only tests use others than the defaults.
type limits struct {
	// patience is how long a client may take over its headers, or pause in sending
	// or reading a body.
	patience time.Duration
	idle     time.Duration
	// heartbeat is the longest silence on a stream. recheck is how long a silent one
	// may outlast its credential.
	heartbeat, recheck time.Duration
	// linger is how long a stopping server waits for one more request.
	linger time.Duration

	// connections are counted for each listener, and for each address or user.
	connections, connectionsPerPeer int
	// excess is how many connections over those limits are told so at a time.
	excess                              int
	requestsPerCaller, streamsPerCaller int
}

func defaultLimits() limits {
	return limits{
		patience: 10 * time.Second, idle: time.Minute, heartbeat: 15 * time.Second, recheck: time.Second, linger: time.Second,
		connections: 1024, connectionsPerPeer: 256, excess: 64, requestsPerCaller: 64, streamsPerCaller: 128,
	}
}

// tally counts what each holder has open.
type tally struct {
	mu    sync.Mutex
	held  map[string]int
	total int
}

// take counts one more, unless the holder has `each` or all together have `all`.
// release may be called more than once.
func (t *tally) take(holder string, each, all int) (release func(), ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held[holder] >= each || t.total >= all {
		return nil, false
	}
	if t.held == nil {
		t.held = map[string]int{}
	}
	t.held[holder]++
	t.total++
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.total--
		if t.held[holder]--; t.held[holder] == 0 {
			delete(t.held, holder)
		}
	}), true
}
