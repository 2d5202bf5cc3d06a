package worker

import (
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolbus/toolbus/internal/wire/traceparent"
	"github.com/toolbus/toolbus/schemas"
)

// runTraced gives the handler a context that carries the call's remote span, or else the worker's own below it.
func (in *instance) runTraced(tool *binding, call *Call) (schemas.Answer, error) {
	ctx := traceparent.Context(call.ctx, call.Traceparent)
	if in.tracer == nil {
		return tool.run(ctx, call)
	}
	ctx, span := in.tracer.Start(ctx, "run "+tool.Name, trace.WithSpanKind(trace.SpanKindServer))
	succeeded := false
	// The span is ended from a closure, where it cannot see a panic's value. Like an error, that may quote arguments.
	defer func() {
		if !succeeded {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}()
	if span.SpanContext().IsValid() {
		call.Traceparent = traceparent.Of(span.SpanContext())
	}
	result, err := tool.run(ctx, call)
	succeeded = err == nil
	return result, err
}
