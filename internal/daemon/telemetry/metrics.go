package telemetry

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolbus/toolbus/executor"
)

const (
	// maxTools bounds the tools that get labels of their own, since workers may announce any number.
	maxTools = 500
	// No source or tool can have these names.
	otherLabel   = "(other)"
	unknownLabel = "(unknown)"
)

// Metrics are one daemon's counts, in a registry of their own.
type Metrics struct {
	registry      *prometheus.Registry
	batchDuration prometheus.Histogram
	calls         *prometheus.CounterVec
	callDuration  *prometheus.HistogramVec
	prompts       *prometheus.CounterVec
	promptWait    *prometheus.HistogramVec
	webhooks      *prometheus.CounterVec

	mu       sync.Mutex
	labelled map[toolLabels]bool
}

type toolLabels struct{ source, tool string }

func newMetrics(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGauge(prometheus.GaugeOpts{
		Name: "toolbus_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	working := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900}
	waiting := []float64{1, 5, 15, 30, 60, 120, 300, 900, 3600, 4 * 3600, 24 * 3600}
	return &Metrics{
		registry: registry, labelled: map[toolLabels]bool{},
		batchDuration: add.NewHistogram(prometheus.HistogramOpts{
			Name: "toolbus_batch_duration_seconds", Help: "Time from accepting a batch to completing it, prompts included.", Buckets: working,
		}),
		calls: add.NewCounterVec(prometheus.CounterOpts{
			Name: "toolbus_calls_total", Help: "Calls and jobs that have ended.",
		}, []string{"source", "tool", "status"}),
		callDuration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "toolbus_call_duration_seconds", Help: "Time from a call's first start to its result.", Buckets: working,
		}, []string{"source"}),
		prompts: add.NewCounterVec(prometheus.CounterOpts{
			Name: "toolbus_prompts_total", Help: "Prompts that have been decided.",
		}, []string{"decision", "by"}),
		promptWait: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "toolbus_prompt_wait_seconds", Help: "Time from asking to the decision.", Buckets: waiting,
		}, []string{"by"}),
		webhooks: add.NewCounterVec(prometheus.CounterOpts{
			Name: "toolbus_webhook_attempts_total", Help: "Requests to webhook receivers.",
		}, []string{"webhook", "outcome"}),
	}
}

// seconds returns how long something took. It is never negative, though the two times may come from different daemons' clocks.
func seconds(ending *executor.Ending) float64 { return max(ending.End.Sub(ending.Start).Seconds(), 0) }

func (m *Metrics) countBatch(batch *executor.BatchEnding) {
	m.batchDuration.Observe(seconds(&batch.Ending))
}

func (m *Metrics) countCall(call *executor.CallEnding) {
	labels := m.labelsOf(call)
	m.calls.WithLabelValues(labels.source, labels.tool, string(call.Status)).Inc()
	if call.Attempts > 0 {
		m.callDuration.WithLabelValues(labels.source).Observe(seconds(&call.Ending))
	}
}

func (m *Metrics) labelsOf(call *executor.CallEnding) toolLabels {
	if call.Source == "" {
		return toolLabels{unknownLabel, unknownLabel}
	}
	labels := toolLabels{call.Source, call.Tool}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.labelled[labels] {
		if len(m.labelled) == maxTools {
			return toolLabels{otherLabel, otherLabel}
		}
		m.labelled[labels] = true
	}
	return labels
}

func (m *Metrics) countPrompt(prompt *executor.PromptEnding) {
	m.prompts.WithLabelValues(string(prompt.Decision), string(prompt.By)).Inc()
	m.promptWait.WithLabelValues(string(prompt.By)).Observe(seconds(&prompt.Ending))
}

// WebhookAttempted counts one request to a receiver.
func (m *Metrics) WebhookAttempted(id, outcome string) { m.webhooks.WithLabelValues(id, outcome).Inc() }
