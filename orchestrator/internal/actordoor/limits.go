package actordoor

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/orchestrator/internal/edge"
)

const (
	requestsPerActor = 256
	defaultMaxBody   = 4 << 10

	// An actor's credentials that have ended get so many denials on the record.
	endedBurst, endedEvery = 32, time.Minute
	// A peer may ask to pair, or show a credential that is nobody's, so often.
	strangerBurst, strangerEvery = 64, time.Second

	maxMetered = 1024
)

// limits leave room for several actors at one address, each with all its requests open.
func limits() edge.Limits {
	l := edge.DefaultLimits()
	l.Connections, l.ConnectionsPerPeer = 8*requestsPerActor, 4*requestsPerActor
	return l
}

// meter holds each of many to a rate.
type meter struct {
	burst int
	every time.Duration

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
}

// allow counts one event. Past maxMetered holders, newcomers share one allowance.
func (m *meter) allow(holder string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.buckets == nil {
		m.buckets = map[string]*rate.Limiter{}
	}
	if m.buckets[holder] == nil && len(m.buckets) >= maxMetered {
		maps.DeleteFunc(m.buckets, func(_ string, bucket *rate.Limiter) bool { return bucket.Tokens() >= float64(m.burst) })
		if len(m.buckets) >= maxMetered {
			holder = ""
		}
	}
	if m.buckets[holder] == nil {
		m.buckets[holder] = rate.NewLimiter(rate.Every(m.every), m.burst)
	}
	return m.buckets[holder].Allow()
}
