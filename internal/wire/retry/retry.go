// Package retry is the one way in which toolbus tries an operation again.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Policy says which failures are tried again, and how soon.
type Policy struct {
	// First is about how long the first pause lasts. Each further one doubles, up to Longest if that is more.
	// Pauses vary by a quarter, so that clients which failed together do not come back together.
	First, Longest time.Duration
	// If reports whether an error is worth another try. With none, every error is.
	If func(error) bool
}

// Do runs the operation until it succeeds, fails with an error that is not worth another try, or the context ends. It
// runs it at least once, and returns the operation's last error, so a caller that cares must look at the context.
func (p Policy) Do(ctx context.Context, operation func() error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: p.First, MaxInterval: max(p.First, p.Longest), Multiplier: 2, RandomizationFactor: 0.25}
	for {
		err := operation()
		if err == nil || p.If != nil && !p.If(err) {
			return err
		}
		if Sleep(ctx, pauses.NextBackOff()); ctx.Err() != nil {
			return err
		}
	}
}

// Sleep waits for the time to pass or the context to end.
func Sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
