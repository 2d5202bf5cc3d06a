package tuning

import (
	"context"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	reviewEvery = 100 * time.Millisecond
	// calmReviews must pass in a row before the process goes back to one processor.
	calmReviews = 10
	// busyShare is how much of one processor's time a calm process stays under.
	busyShare = 0.8
	// maxLateness is how long a review may wait for its turn in a calm process. On a crowded machine, a process that has
	// work piled up may still get only a small share.
	maxLateness = 5 * time.Millisecond
)

// Governor keeps Go to one processor while work comes one piece at a time. A lone call passes through a dozen goroutines,
// and with more processors many of those steps wake a thread that then finds nothing to do. It gives back all processors
// as soon as two pieces overlap, or one keeps its processor busy. The zero value is ready to use.
type Governor struct {
	inside atomic.Int64
	// crowded says that pieces have overlapped since the last review.
	crowded atomic.Bool

	mu     sync.Mutex
	calm   int
	narrow bool
}

// Enter begins a piece of work.
func (g *Governor) Enter() {
	if g.inside.Add(1) > 1 && !g.crowded.Swap(true) {
		g.widen()
	}
}

// Leave ends one.
func (g *Governor) Leave() { g.inside.Add(-1) }

// Run governs until the context ends. It does nothing if GOMAXPROCS is set.
func (g *Governor) Run(ctx context.Context) {
	usedBefore, known := processorTime()
	if !known || os.Getenv("GOMAXPROCS") != "" {
		return
	}
	defer g.widen()
	tick := time.NewTicker(reviewEvery)
	defer tick.Stop()
	for before := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case due := <-tick.C:
			used, _ := processorTime()
			now := time.Now()
			g.review(float64(used-usedBefore)/float64(now.Sub(before)), now.Sub(due))
			usedBefore, before = used, now
		}
	}
}

func (g *Governor) review(share float64, late time.Duration) {
	if g.crowded.Swap(false) || g.inside.Load() > 1 || share > busyShare || late > maxLateness {
		g.widen()
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calm++; g.calm == calmReviews {
		g.narrow = true
		runtime.GOMAXPROCS(1)
	}
}

func (g *Governor) widen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.narrow {
		runtime.SetDefaultGOMAXPROCS()
	}
	g.calm, g.narrow = 0, false
}
