package tuning

import (
	"sync"
	"testing"
	"testing/synctest"
)

// A bubble fails its test if goroutines are left in it, or if all of them are blocked.
func TestACrewRunsEveryJobAtOnceAndKeepsFewGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var crew Crew
		const jobs = 2 * maxIdle
		for range 3 {
			var started sync.WaitGroup
			started.Add(jobs)
			for range jobs {
				crew.Go(func() {
					started.Done()
					started.Wait()
				})
			}
			started.Wait()
			synctest.Wait()
			if len(crew.idle) != maxIdle {
				t.Errorf("%d goroutines are idle, want %d", len(crew.idle), maxIdle)
			}
		}
		crew.Dismiss()
	})
}

func TestADismissedCrewFinishesItsJobsAndLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var crew Crew
		done := make(chan struct{})
		crew.Go(func() { done <- struct{}{} })
		crew.Dismiss()
		crew.Go(func() { done <- struct{}{} })
		<-done
		<-done
	})
}
