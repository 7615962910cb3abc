package orchestrator

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sequester/sequester/internal/actor"
)

// forgetStories deletes those past their retention, now and then every hour.
func (d *daemon) forgetStories(ctx context.Context) {
	for retention := d.office.settings.Retention; retention > 0; {
		if err := d.office.ForgetStories(time.Now().Add(-retention)); err != nil {
			d.log.Warn("old stories were not deleted", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}

// countedLog counts the decisions that reach the ledger. Its labels are words that the
// ledger shows too, so whoever may read the metrics learns no more.
type countedLog struct {
	actor.Log
	decisions *prometheus.CounterVec
}

func newDecisionCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Namespace: "sequester", Name: "actor_decisions_total", Help: "Decisions on the calls of agents and devices.",
	}, []string{"allowed", "reason", "via"})
}

func (l countedLog) Append(batch actor.Batch) (uint64, error) {
	first, err := l.Log.Append(batch)
	for _, record := range batch.Records {
		if p, decided := record.(actor.PermissionRecord); decided && err == nil {
			l.decisions.WithLabelValues(strconv.FormatBool(p.Allowed), string(p.Reason), string(p.Via)).Inc()
		}
	}
	return first, err
}
