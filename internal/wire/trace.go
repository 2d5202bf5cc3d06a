package wire

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
)

// traceparentName is the name of the W3C header, and of the CloudEvents extension that carries it.
const traceparentName = "traceparent"

// ExtractTrace makes the span that a W3C traceparent names the context's remote parent. An empty or invalid
// traceparent leaves the context as it is.
func ExtractTrace(ctx context.Context, traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparentName: traceparent})
}

// Traceparent returns the W3C traceparent of the context's span, or "" if the context has none.
func Traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparentName]
}

// CleanTraceparent returns a client's traceparent as OpenTelemetry would pass it on, or "" if it is invalid. The
// result is safe to store and to put in a header, whatever the client sent.
func CleanTraceparent(traceparent string) string {
	if traceparent == "" {
		return ""
	}
	return Traceparent(ExtractTrace(context.Background(), traceparent))
}
