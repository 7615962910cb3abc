package api

import (
	"time"

	"github.com/sequester/sequester/orchestrator/internal/edge"
)

const defaultMaxBody = 1 << 20

// limits are what one client can cost. Only tests use others than the defaults.
type limits struct {
	edge.Limits
	// heartbeat is the longest silence on a stream. recheck is how long a silent one
	// may outlast its credential.
	heartbeat, recheck                  time.Duration
	requestsPerCaller, streamsPerCaller int
}

func defaultLimits() limits {
	return limits{Limits: edge.DefaultLimits(), heartbeat: 15 * time.Second, recheck: time.Second, requestsPerCaller: 64, streamsPerCaller: 128}
}
