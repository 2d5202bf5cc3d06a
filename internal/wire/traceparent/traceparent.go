// Package traceparent reads and writes the W3C header of that name. It needs only OpenTelemetry's trace API, so that
// clients can link it.
package traceparent

import (
	"context"
	"encoding/hex"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// Context makes the header's span the context's remote parent. A missing or bad header changes nothing.
func Context(ctx context.Context, header string) context.Context {
	if len(header) != len("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01") {
		return ctx
	}
	fields := strings.Split(header, "-")
	if len(fields) != 4 || fields[0] == "ff" {
		return ctx
	}
	traceID, traceErr := trace.TraceIDFromHex(fields[1])
	spanID, spanErr := trace.SpanIDFromHex(fields[2])
	flags, _ := hex.DecodeString(fields[3])
	if traceErr != nil || spanErr != nil || len(flags) != 1 {
		return ctx
	}
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: traceID, SpanID: spanID, TraceFlags: trace.TraceFlags(flags[0]),
	}))
}

// Of is the header that names a span.
func Of(span trace.SpanContext) string {
	return "00-" + span.TraceID().String() + "-" + span.SpanID().String() + "-" + span.TraceFlags().String()
}
