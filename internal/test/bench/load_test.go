package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	manyClients  = 64
	payloadBytes = 256
)

// payload is a call's arguments, and its result.
type payload struct {
	Serial int64  `json:"serial"`
	Text   string `json:"text"`
}

var (
	// Serials start where each has ten digits, so that every payload is as long as the next.
	serials atomic.Int64
	filler  = strings.Repeat("x", payloadBytes-len(`{"serial":1000000000,"text":""}`))
)

func newCalls(count int) []payload {
	calls := make([]payload, count)
	for i := range calls {
		calls[i] = payload{Serial: 1e9 + serials.Add(1), Text: filler}
	}
	return calls
}

// system runs one batch for the numbered client, and returns its results.
type system func(ctx context.Context, client int, calls []payload) ([]payload, error)

type sample struct {
	callsPerSecond float64
	// latency is the median, in milliseconds.
	latency float64
}

// drive has each client send one batch after another while there are more, and checks every answer.
func drive(b *testing.B, run system, clients, size int, more func() bool) sample {
	b.Helper()
	latencies := make([][]float64, clients)
	group, ctx := errgroup.WithContext(b.Context())
	began := time.Now()
	for client := range clients {
		group.Go(func() error {
			for more() {
				calls, sent := newCalls(size), time.Now()
				results, err := run(ctx, client, calls)
				if err != nil {
					return err
				}
				if !slices.Equal(results, calls) {
					return fmt.Errorf("sent %v, and got %v", calls, results)
				}
				latencies[client] = append(latencies[client], time.Since(sent).Seconds()*1000)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	elapsed, all := time.Since(began), slices.Concat(latencies...)
	return sample{float64(len(all)*size) / elapsed.Seconds(), median(all)}
}

func during(duration time.Duration) func() bool {
	end := time.Now().Add(duration)
	return func() bool { return time.Now().Before(end) }
}

func times(count int) func() bool {
	var started atomic.Int64
	return func() bool { return started.Add(1) <= int64(count) }
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread writes a median with the least and the most.
func spread(format string, values []float64) string {
	return fmt.Sprintf(format+" ("+format+"–"+format+")", median(values), slices.Min(values), slices.Max(values))
}

// inParallel runs a batch's calls together, for the systems that have no batches of their own.
func inParallel(calls []payload, call func(payload) (payload, error)) ([]payload, error) {
	results := make([]payload, len(calls))
	var group errgroup.Group
	for i := range calls[1:] {
		group.Go(func() (err error) {
			results[i+1], err = call(calls[i+1])
			return err
		})
	}
	var err error
	if results[0], err = call(calls[0]); err != nil {
		return nil, err
	}
	return results, group.Wait()
}
