package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const flushTimeout = 2 * time.Second

// tracingWanted reads the variables that the SDK leaves to its user.
func tracingWanted() (bool, error) {
	exporters := strings.ToLower(strings.ReplaceAll(os.Getenv("OTEL_TRACES_EXPORTER"), " ", ""))
	endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporters == "none", exporters == "" && endpoint == "":
		return false, nil
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, got %q", exporters)
	case protocol != "" && !strings.HasPrefix(protocol, "http/"):
		return false, fmt.Errorf("spans are sent over HTTP only: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/protobuf, not %q", protocol)
	}
	return true, nil
}

// tracesFromEnvironment returns nil if tracing is off.
func tracesFromEnvironment(ctx context.Context, version string, log zerolog.Logger) (*traces, error) {
	if wanted, err := tracingWanted(); !wanted {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "toolbus"), attribute.String("service.version", version)),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	log.Info().Msg("tracing is on")
	return newTraces(sdktrace.WithResource(service), sdktrace.WithBatcher(&loggingExporter{SpanExporter: exporter, log: log})), nil
}

// loggingExporter puts the first of a run of failures in the daemon's log. The SDK would print each one, outside it.
type loggingExporter struct {
	sdktrace.SpanExporter
	log     zerolog.Logger
	failing atomic.Bool
}

func (e *loggingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if wasFailing := e.failing.Swap(err != nil); err != nil && !wasFailing {
		e.log.Warn().Err(err).Msg("cannot send spans; they are dropped until the collector takes them")
	}
	return nil
}
