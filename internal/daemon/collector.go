package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is how far the heap may grow between collections, unless minPercent of what is live is more.
	headroom   = 96 << 20
	minPercent = 125
	maxPercent = 800
)

// paceCollector keeps the garbage collector's target well above the live heap, until the context ends.
// Go's default, twice the live heap, collects too often while the heap is small, and a fixed high GOGC would multiply
// a large heap. docs/performance.md has the gain. It does nothing if GOGC is set.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	defer debug.SetGCPercent(100)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for current := 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		metrics.Read(live)
		percent := int(min(max(100*headroom/max(live[0].Value.Uint64(), 1), minPercent), maxPercent))
		if percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
}
