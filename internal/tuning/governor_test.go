package tuning

import (
	"context"
	"runtime"
	"testing"
)

// allProcessors skips the test if there is nothing to govern.
func allProcessors(t *testing.T) int {
	before := runtime.GOMAXPROCS(0)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	runtime.SetDefaultGOMAXPROCS()
	if runtime.GOMAXPROCS(0) == 1 {
		t.Skip("there is only one processor")
	}
	return runtime.GOMAXPROCS(0)
}

func wantProcessors(t *testing.T, when string, want int) {
	t.Helper()
	if got := runtime.GOMAXPROCS(0); got != want {
		t.Fatalf("%s, Go has %d processors, want %d", when, got, want)
	}
}

func TestAGovernorNarrowsOnlyWhileWorkIsLoneAndLight(t *testing.T) {
	all := allProcessors(t)
	var g Governor
	reviews := func(count int) {
		for range count {
			g.Enter()
			g.review(busyShare/2, maxLateness/2)
			g.Leave()
		}
	}
	reviews(calmReviews - 1)
	wantProcessors(t, "before a whole calm spell", all)
	reviews(1)
	wantProcessors(t, "after a calm spell", 1)

	g.review(1, 0)
	wantProcessors(t, "once one processor is busy", all)
	reviews(calmReviews)
	wantProcessors(t, "after another calm spell", 1)
	g.review(0, 2*maxLateness)
	wantProcessors(t, "once a review has had to wait", all)
	reviews(calmReviews)

	g.Enter()
	wantProcessors(t, "with one piece of work", 1)
	g.Enter()
	wantProcessors(t, "as soon as there are two", all)
	for range 2 * calmReviews {
		g.review(0, 0)
	}
	wantProcessors(t, "while both last", all)
	g.Leave()
	g.Leave()

	for range 2 * calmReviews {
		g.Enter()
		g.Enter()
		g.Leave()
		g.Leave()
		g.review(0, 0)
	}
	wantProcessors(t, "while pieces overlap between reviews", all)
}

func TestAGovernorThatEndsGivesBackAllProcessors(t *testing.T) {
	if _, known := processorTime(); !known {
		t.Skip("a governor does nothing on this system")
	}
	all := allProcessors(t)
	t.Setenv("GOMAXPROCS", "")
	var g Governor
	for range calmReviews {
		g.review(0, 0)
	}
	wantProcessors(t, "after a calm spell", 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g.Run(ctx)
	wantProcessors(t, "after its end", all)
}

func TestAGovernorYieldsToGOMAXPROCS(t *testing.T) {
	t.Setenv("GOMAXPROCS", "2")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	new(Governor).Run(ctx)
	if ctx.Err() != nil {
		t.Errorf("it governed for %v", patience)
	}
}
