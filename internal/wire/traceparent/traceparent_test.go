package traceparent

import (
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

func FuzzContextReadsWhatOpenTelemetryReads(f *testing.F) {
	const good = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for _, seed := range []string{"", good, good[:54] + "0", good[:54], "ff" + good[2:], good[:36] + "0000000000000000-01", strings.Repeat("-", 55)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		got := trace.SpanContextFromContext(Context(t.Context(), header))
		if got.IsValid() && !strings.EqualFold(Of(got)[2:], header[2:]) {
			t.Fatalf("%q was read as %s", header, Of(got))
		}
		carrier := propagation.HeaderCarrier(http.Header{"Traceparent": {header}})
		want := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(t.Context(), carrier))
		if want.IsValid() && len(header) == len(good) && (got.SpanID() != want.SpanID() || got.IsSampled() != want.IsSampled()) {
			t.Fatalf("%q was read as %s, not %s", header, Of(got), Of(want))
		}
	})
}
