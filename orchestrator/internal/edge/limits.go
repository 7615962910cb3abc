package edge

import (
	"sync"
	"time"
)

const (
	// MaxHeader bounds a request's headers, in bytes.
	MaxHeader = 16 << 10
	// MinRate is the bytes a second that a body must keep up once patience is spent.
	MinRate = 16 << 10
)

// Limits are what one client can cost before anyone knows who it is.
type Limits struct {
	// Patience is how long a client may take over its headers, or pause in sending
	// or reading a body.
	Patience time.Duration
	Idle     time.Duration
	// Linger is how long a stopping server waits for one more request.
	Linger time.Duration

	// Connections are counted for each listener, and for each address or user.
	Connections, ConnectionsPerPeer int
	// Excess is how many connections over those limits are told so at a time.
	Excess int
}

// DefaultLimits are those of the owner's API.
func DefaultLimits() Limits {
	return Limits{Patience: 10 * time.Second, Idle: time.Minute, Linger: time.Second, Connections: 1024, ConnectionsPerPeer: 256, Excess: 64}
}

// Tally counts what each holder has open.
type Tally struct {
	mu    sync.Mutex
	held  map[string]int
	total int
}

// Take counts one more, unless the holder has `each` or all together have `all`.
// release may be called more than once.
func (t *Tally) Take(holder string, each, all int) (release func(), ok bool) {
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
