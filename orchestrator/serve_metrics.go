package orchestrator

import (
	"math"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics adds the process and the ledger to the service's metrics, and serves them all.
func (d *daemon) metrics() http.Handler {
	registry := d.service.Metrics()
	gauge := func(name, help string, read func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "sequester", Name: name, Help: help}, read))
	}
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge("ledger_entries", "Entries in the ledger.", func() float64 { return float64(d.journal.Ledger().Size()) })
	registry.MustRegister(d.office.decisions)
	gauge("actor_calls_held", "Calls that wait for the owner.", func() float64 { return float64(len(d.office.Held())) })
	if d.crew != nil {
		gauge("workers_ready", "Workers that take jobs.", func() float64 { return float64(d.crew.countReady()) })
		gauge("jobs_awaiting_worker", "Running jobs that no worker holds.", func() float64 { return float64(d.crew.roll().Waiting) })
	}
	if d.terminals != nil {
		registry.MustRegister(d.terminals)
	}
	if d.published.HasWitnesses() {
		gauge("ledger_witnessed_entries", "Entries that the quorum of witnesses has cosigned.", func() float64 {
			status, err := d.witnessStatus()
			if err != nil {
				return math.NaN()
			}
			return float64(status.WitnessedSize)
		})
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
