// Package telemetry turns what the executor stores into Prometheus metrics and OpenTelemetry spans.
package telemetry

import (
	"context"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolbus/toolbus/executor"
)

// Telemetry is one daemon's executor.Observer.
type Telemetry struct {
	*Metrics
	// traces is nil while tracing is off.
	traces *traces
}

// Open starts counting, and also tracing if the OTEL_ variables ask for it.
func Open(ctx context.Context, version string, log zerolog.Logger) *Telemetry {
	traces, err := tracesFromEnvironment(ctx, version, log)
	if err != nil {
		// These variables are often set for a whole machine, so they are no reason to refuse work.
		log.Error().Err(err).Msg("tracing is off")
	}
	return &Telemetry{Metrics: newMetrics(version), traces: traces}
}

// BatchEnded implements executor.Observer.
func (t *Telemetry) BatchEnded(batch executor.BatchEnding) {
	t.countBatch(&batch)
	if t.traces != nil {
		t.traces.batchEnded(batch)
	}
}

// CallEnded implements executor.Observer.
func (t *Telemetry) CallEnded(call executor.CallEnding) {
	t.countCall(&call)
	if t.traces != nil {
		t.traces.callEnded(call)
	}
}

// PromptEnded implements executor.Observer.
func (t *Telemetry) PromptEnded(prompt executor.PromptEnding) {
	t.countPrompt(&prompt)
	if t.traces != nil {
		t.traces.promptEnded(prompt)
	}
}

// Traceparent names the call's span. With tracing off, the agent's passes through.
func (t *Telemetry) Traceparent(batch executor.BatchIdentity, index int) string {
	if t.traces == nil {
		return batch.Traceparent
	}
	return t.traces.callTraceparent(batch, index)
}

// TracerProvider is for the daemon's own workers. It is nil while tracing is off.
func (t *Telemetry) TracerProvider() trace.TracerProvider {
	if t.traces == nil {
		return nil
	}
	return t.traces.provider
}

// Close sends the spans that are left, if that takes only a moment.
func (t *Telemetry) Close(ctx context.Context) {
	if t.traces != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		_ = t.traces.provider.Shutdown(ctx) // the exporter logs its failures
	}
}
