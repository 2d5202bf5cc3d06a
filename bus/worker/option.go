package worker

import (
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// Option changes how [Serve] works.
type Option func(*options)

type options struct {
	maxConcurrency int
	drainTimeout   time.Duration
	log            *slog.Logger
	onAnnounce     func(warnings []string, err error)
	tracer         trace.Tracer
}

// MaxConcurrency limits how many calls run at once. By default only the daemon's pool does.
func MaxConcurrency(calls int) Option { return func(o *options) { o.maxConcurrency = calls } }

// DrainTimeout is how long running calls may go on once Serve's context has ended: 30 s by default.
func DrainTimeout(timeout time.Duration) Option { return func(o *options) { o.drainTimeout = timeout } }

// Logger receives internal errors and the daemon's warnings, in place of [slog.Default].
func Logger(log *slog.Logger) Option { return func(o *options) { o.log = log } }

// TracerProvider records a span round each handler, below the daemon's span of the call. Nil, the default, records none.
func TracerProvider(provider trace.TracerProvider) Option {
	return func(o *options) {
		if o.tracer = nil; provider != nil {
			o.tracer = provider.Tracer("github.com/toolbus/toolbus/bus/worker")
		}
	}
}

// OnAnnounce calls a function with the daemon's answer to each of this instance's announcements: its warnings, or its
// refusal. The function must return promptly.
func OnAnnounce(heard func(warnings []string, err error)) Option {
	return func(o *options) { o.onAnnounce = heard }
}
