package service

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// metrics has no label whose value a submitter can choose: each is a word of ours.
type metrics struct {
	registry                                   *prometheus.Registry
	submitted, panics, tokens, money           prometheus.Counter
	refused, ended, verdicts, reasons, removed *prometheus.CounterVec
	waited, ran                                prometheus.Histogram
}

// Metrics returns the registry of the service's metrics, to which others may add.
func (s *Service) Metrics() *prometheus.Registry { return s.metrics.registry }

func newMetrics(s *Service) *metrics {
	registry := prometheus.NewRegistry()
	add := promauto.With(prometheus.WrapRegistererWithPrefix("sequester_", registry))
	counter := func(name, help string) prometheus.Counter {
		return add.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.Histogram {
		return add.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: []float64{.05, .25, 1, 5, 15, 60, 180, 600, 1800}})
	}
	gauge := func(name, help string, read func() int64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			s.mu.Lock()
			defer s.mu.Unlock()
			return float64(read())
		})
	}

	gauge("jobs_queued", "Jobs that wait.", func() int64 { return int64(s.lanes.queued) })
	gauge("jobs_running", "Jobs that run.", func() int64 { return int64(s.lanes.running) })
	gauge("queue_limit", "The most jobs that may wait.", func() int64 { return int64(s.options.Serve.Queue) })
	gauge("concurrency_limit", "The most jobs that may run.", func() int64 { return int64(s.options.Serve.Concurrency) })
	gauge("upload_bytes", "The size of the uploads that are kept.", func() int64 { return s.shelf.Bytes() })
	gauge("ready", "1 while jobs are taken.", func() int64 {
		if s.accepting() != nil {
			return 0
		}
		return 1
	})
	return &metrics{
		registry:  registry,
		submitted: counter("jobs_submitted_total", "Jobs that were queued."),
		refused:   counters("jobs_refused_total", "Submissions that were refused.", "cause"),
		ended:     counters("jobs_ended_total", "Jobs that ended.", "state"),
		verdicts:  counters("verdicts_total", "Verdicts that jobs were answered with.", "verdict", "authorizes"),
		reasons:   counters("reasons_total", "Reasons for which a verdict did not authorize.", "code"),
		panics:    counter("job_panics_total", "Jobs that met a bug."),
		tokens:    counter("charged_tokens_total", "Tokens charged to submitters."),
		money:     counter("charged_money_total", "Money charged to submitters, in the currency of the prices."),
		removed:   counters("retention_removed_total", "Jobs whose files retention removed.", "kind"),
		waited:    seconds("job_wait_seconds", "Time from a job's submission to its start."),
		ran:       seconds("job_run_seconds", "Time from a job's start to its end."),
	}
}

func (m *metrics) refuse(err error) {
	cause := "error"
	switch {
	case errors.Is(err, wire.ErrOverQuota):
		cause = "limit"
	case errors.Is(err, wire.ErrDraining):
		cause = "draining"
	case errors.Is(err, wire.ErrForbidden):
		cause = "forbidden"
	case problem.IsInput(err):
		cause = "input"
	}
	m.refused.WithLabelValues(cause).Inc()
}

func (m *metrics) finish(job wire.Job, spent config.Allowance) {
	m.ended.WithLabelValues(string(job.State)).Inc()
	m.tokens.Add(float64(spent.Tokens))
	m.money.Add(float64(spent.Money) / 1e6)
	if !job.Started.IsZero() {
		m.ran.Observe(job.Ended.Sub(job.Started).Seconds())
	}
	if job.Result == nil {
		return
	}
	authorizes := "no"
	if job.Result.Authorizes {
		authorizes = "yes"
	}
	m.verdicts.WithLabelValues(string(job.Result.Verdict), authorizes).Inc()
	for _, code := range job.Result.Reasons {
		m.reasons.WithLabelValues(code).Inc()
	}
}
